"""Tells ordinary words from units, acronyms and symbols, which are the same in many languages."""

import re

from tsuyaku_export.vocabulary import Vocabulary

SHORT_LETTERS = 3  # a longer word in small letters is taken for an ordinary one

_WORD = re.compile(r"(?P<amount>[\d\ufffc] ?)?(?P<word>[^\W\d_]++)")
_LONG_OR_FOREIGN = re.compile(r"[A-Za-z]{3}|[^\W\d_A-Za-z]")


def needs_translation(text: str, vocabulary: Vocabulary) -> bool:
    """If not, as with "5 kg", "OK" and "Esc", a copy is no fault."""
    for match in _WORD.finditer(text):
        word = match["word"]
        if not word.isascii() or len(word) > SHORT_LETTERS + word.isupper():
            return True
        is_symbol = match["amount"] or (word.isupper() and len(word) <= SHORT_LETTERS)
        if not is_symbol and _is_known(word, vocabulary):
            return True
    return False


def is_garbled_symbol(source: str, target: str, ours: Vocabulary, theirs: Vocabulary) -> bool:
    """Whether letters that are no word, such as "px" or "Id", came back slightly changed."""
    if _LONG_OR_FOREIGN.search(source) or _LONG_OR_FOREIGN.search(target):
        return False
    given, written = (
        [each["word"].lower() for each in _WORD.finditer(text)] for text in (source, target)
    )
    return (
        given != written
        and len(given) == len(written)
        and all(set(first) & set(second) for first, second in zip(given, written, strict=True))
        and not any(_is_known(word, ours) for word in given)
        and not any(_is_known(word, theirs) for word in written)
    )


def _is_known(word: str, vocabulary: Vocabulary) -> bool:
    return len(word) > 1 and len(vocabulary.encode(word.lower())) == 1
