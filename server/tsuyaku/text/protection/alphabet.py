"""Which characters a model can read and write."""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import count, product

from tsuyaku.text.languages import JOINING, UNSPACED_LETTER
from tsuyaku.text.passage import INDEX, LINE_BREAKS, OBJECT, Edit
from tsuyaku_export.vocabulary import WORD_START, Vocabulary

# A vocabulary that lacks the first of these reads the second without any loss of meaning.
_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‹›ʼ", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‐‑‒–—―", "-"),
    **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"},
}


def spells(vocabulary: Vocabulary, text: str) -> bool:
    """Whether the text survives tokenisation. Models do not learn to copy raw bytes."""
    if any(unicodedata.category(character) == "Cs" for character in text):
        return False
    ids = vocabulary.encode(text)
    pieces = vocabulary.processor.encode(text, out_type=str)
    if vocabulary.unknown_id in ids or any(piece.startswith("<0x") for piece in pieces):
        return False
    return vocabulary.decode(ids).lower() == text.lower()


class Alphabet:
    """Sorts characters into the classes below, so that patterns can be matched on the classes.

    a  a letter that joins a word     A  the same, missing from the vocabulary
    1  a digit                        2  a missing superscript, subscript or fraction
    u  a letter of an unspaced script U  the same, missing
    -  a hyphen                       G  a missing ASCII symbol, as in a^b
    .  other punctuation              S  any other missing symbol, or an emoji
    O  an object                      Z  a missing invisible character

    A space stands for every kind of space, and a line feed for every kind of line break.
    """

    def __init__(self, source: Vocabulary, target: Vocabulary, spaced: bool) -> None:
        self.source, self.target = source, target
        self.spaced = spaced
        self._ordinary: set[str] = set()  # those seen so far that the model reads as they are
        self._describe = lru_cache(maxsize=20_000)(self._describe_uncached)
        self.writes = lru_cache(maxsize=20_000)(self._writes_uncached)

    def codes(self) -> Iterator[str]:
        """X1, X2 and so on, or the nearest that a small vocabulary can both read and write."""
        letter, digits = self._code_characters
        for length in count(1):
            for number in product(digits, repeat=length):
                if number[0] != digits[0]:
                    yield letter + "".join(number)

    def tokens_saved(self, first: str, between: str, second: str) -> int:
        """By leaving out what is between. The halves of a word take fewer together than apart."""
        encode = self.source.encode
        return len(encode(first + between + second)) - len(encode(first + second))

    def _writes_uncached(self, text: str) -> bool:
        return spells(self.target, text) and self.target.decode(self.target.encode(text)) == text

    @cached_property
    def _code_characters(self) -> tuple[str, str]:
        def usable(characters: str) -> str:
            return "".join(c for c in characters if spells(self.source, c) and self.writes(c))

        letters = usable("X") or usable("xqzjkvw" + string.ascii_letters) or "X"
        digits = (usable(string.digits), usable(string.ascii_lowercase), string.digits)
        return letters[0], next(each for each in digits if len(each) > 1)

    def is_ordinary(self, text: str) -> bool:
        if text.isascii():
            return self._ordinary_ascii.fullmatch(text) is not None
        return self._ordinary.issuperset(text)

    @cached_property
    def _ordinary_ascii(self) -> re.Pattern[str]:
        """Several times as fast as the set."""
        self.classes(string.printable)
        return re.compile(f"[{re.escape(''.join(filter(str.isascii, self._ordinary.copy())))}]*+")

    def classes(self, text: str) -> str:
        return text.translate({ord(each): self._describe(each)[0] for each in set(text)})

    def classes_in_context(self, text: str) -> str:
        """As `classes`, but an unspaced letter is not missing where a longer piece holds it."""
        classes = list(self.classes(text))
        for stretch in re.finditer("[uU]{2,}", "".join(classes)):
            position, end = stretch.span()
            for token in self.source.encode(text[position:end]):
                piece = self.source.pieces[token].lstrip(WORD_START)
                is_text = not piece.startswith("<")  # unlike the unknown token, or a byte
                if is_text and (start := text.find(piece, position, end)) >= 0:
                    position = start + len(piece)
                    classes[start:position] = "u" * len(piece)
        return "".join(classes)

    def plain_forms(self, text: str) -> Iterator[Edit]:
        """The characters that the model must be given in another form."""
        for index, character in enumerate("" if self.is_ordinary(text) else text):
            if (form := self._describe(character)[1]) != character:
                yield index, index + 1, form

    def _describe_uncached(self, character: str) -> tuple[str, str]:
        """The class, and the form that the model is given."""
        if character == OBJECT:
            return "O", character
        if character.isspace():
            self._ordinary.update({character} & {" "})
            return "\n" if character in LINE_BREAKS else " ", character
        for form in self._forms(character):
            if self._is_known(form):
                self._ordinary.update({character} & {form})
                return _known_class(form[0]), form
        return _missing_class(character), character

    def _forms(self, character: str) -> list[str]:
        forms = [character, _PLAIN_FORMS.get(character, character)]
        # Full and half widths are everyday spelling in Japanese and Chinese, and so is "…".
        is_width = unicodedata.decomposition(character).startswith(("<wide>", "<narrow>"))
        if not self.spaced and (is_width or character == "…"):
            forms.append(unicodedata.normalize("NFKC", character))
        return forms

    def _is_known(self, form: str) -> bool:
        category = unicodedata.category(form[0])
        if (
            category.startswith("C")
            or (category == "So" and form not in "°®")
            or form in "\ufe0e\ufe0f"
        ):
            return False
        needs_copying = category in ("Sc", "Sm", "So")
        return spells(self.source, form) and (not needs_copying or spells(self.target, form))


def _known_class(character: str) -> str:
    if character.isdecimal():
        return "1"
    if UNSPACED_LETTER.match(character):
        return "u"
    return "a" if JOINING.match(character) else "-" if character == "-" else "."


def _missing_class(character: str) -> str:
    category = unicodedata.category(character)
    if character in "\u00ad\u200b\u200e\u200f\u2060\ufeff":
        return "Z"
    if category == "No" or character == INDEX:
        return "2"
    if UNSPACED_LETTER.match(character):
        return "U"
    if category[0] in "LMN" and character not in "\ufe0e\ufe0f\u20e3ℹ":
        return "A"
    return "G" if character.isascii() and character.isprintable() else "S"
