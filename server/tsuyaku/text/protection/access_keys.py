"""The marks of a menu's keyboard shortcuts, as in "&Open", "Clos&e" and "Save _As"."""

import re
from collections.abc import Container

from tsuyaku.text.passage import Passage, Role, Tag
from tsuyaku.text.protection.alphabet import Alphabet

_MARKED_WORD = re.compile(
    r"(?<![^\s(])(?P<first>[^\W\d_]{0,30}+)(?P<mark>[&_])(?P<second>[^\W\d_]{1,30}+)"
    r"(?=(?:[-'’][^\W\d_]+)?[.:…?!,)]*+(?!\S))"
)
_FULL_STOP = re.compile(r"\w\.$")
_LABEL = re.compile(r"^[^\S\n]*+(?=[&_]?[^\Wa-z])[^\n]{1,60}+$", re.MULTILINE)


def lift_access_keys(passage: Passage, alphabet: Alphabet) -> Passage:
    text = passage.text
    labels = (list(_MARKED_WORD.finditer(text, *line.span())) for line in _LABEL.finditer(text))
    marks = [
        words[0].span("mark") for words in labels if len(words) == 1 and _is_key(words[0], alphabet)
    ]
    tags = [Tag(*passage.source_range(*at), Role.ACCESS_KEY) for at in marks]
    return passage.replace([(*at, "") for at in marks], tags)


def _is_key(word: re.Match[str], alphabet: Alphabet) -> bool:
    """Tells it from "R&D", "rock&roll", "user_name" and "_private"."""
    first, mark, second = word.groups()
    if not first:
        is_sentence = _FULL_STOP.search(word.string, word.pos, word.endpos)
        return (
            mark == "&"
            or second.istitle()
            or second == "OK"
            or not (is_sentence or second.isupper())
        )
    if not second.islower() or (mark == "_" and not first.istitle()):
        return False
    if len(first) == 1 < len(second) and first.isupper():
        return True
    return alphabet.tokens_saved(first, " ", second) > 0


def place_access_key(letter: str, target: str, taken: Container[int]) -> int | None:
    """The offset of the letter to mark. The source's own keeps the keys of a menu distinct."""
    letters = [
        index
        for index, each in enumerate(target)
        if each.lower() != each.upper() and index not in taken
    ]

    def rank(index: int) -> tuple[bool, bool, bool]:
        begins_word = not target[index - 1 : index].isalpha()
        return target[index].lower() == letter.lower(), target[index].isascii(), begins_word

    return max(letters, key=rank, default=None)
