"""A paragraph as HTML for the text layer, with a numbered tag for each thing that is not text.

    Markdown   Run `make` **before** you start.
    markup     Run <ph id="0"></ph> <g id="1">before</g> you start.

The text layer moves the tags with their words. Their numbers lead back to the format's own items.
"""

import html
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from tsuyaku.errors import InvalidRequestError

Item = TypeVar("Item")

_TOKEN = re.compile(
    r'<ph id="(?P<word>\d+)"></ph>|<(?:sm|br|hr) id="(?P<empty>\d+)"/>'
    r'|<(?P<name>g|sub|sup) id="(?P<opening>\d+)">'
    r"""|(?P<tag><(?:[^<>"']|"[^"]*+"|'[^']*+')*+>)|[^<]+"""
)
_LETTER = re.compile(r"[^\W\d_]")
_NOT_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")


class Text(NamedTuple):
    text: str


class InlineTag(NamedTuple):
    """A tag of the document's own, as it was given to `add_tag`, with its attributes translated."""

    markup: str


class InlineRole(Enum):
    OPENS = auto()
    CLOSES = auto()
    STANDS_ALONE = auto()


class Placed(NamedTuple, Generic[Item]):
    item: Item
    role: InlineRole


class InlineMarkup(Generic[Item]):
    def __init__(self) -> None:
        self.has_words = False
        self._parts: list[str] = []
        self._items: list[Item] = []
        self._open_names: list[str] = []

    def __str__(self) -> str:
        return "".join(self._parts)

    def add_text(self, text: str) -> None:
        self.has_words = self.has_words or bool(_LETTER.search(text))
        self._parts.append(html.escape(text, quote=False))

    def add_tag(self, markup: str) -> None:
        self.has_words = self.has_words or "=" in markup  # alt text, for one
        self._parts.append(markup)

    def add_word(self, item: Item) -> None:
        """Something that acts as a word and must not change, such as code or a formula."""
        self._parts.append(f'<ph id="{self._number(item)}"></ph>')

    def add_point(self, item: Item) -> None:
        """Something that stays beside its word, such as a footnote's mark."""
        self._parts.append(f'<sm id="{self._number(item)}"/>')

    def add_break(self, item: Item) -> None:
        """A line break. It ends the sentence, unless lower case follows."""
        self._parts.append(f'<br id="{self._number(item)}"/>')

    def add_boundary(self, item: Item) -> None:
        """Something that no sentence runs across."""
        self._parts.append(f'<hr id="{self._number(item)}"/>')

    def open(self, item: Item, name: str = "g") -> None:
        self._parts.append(f'<{name} id="{self._number(item)}">')
        self._open_names.append(name)

    def close(self) -> None:
        self._parts.append(f"</{self._open_names.pop()}>")

    def _number(self, item: Item) -> int:
        self._items.append(item)
        return len(self._items) - 1

    def read(self, translation: str) -> Iterator[Text | InlineTag | Placed[Item]]:
        """The parts of a translation of this markup. Each item is there exactly once."""
        unplaced = dict(enumerate(self._items))
        opened: list[tuple[str, Item]] = []
        for token in _TOKEN.finditer(translation):
            if number := token["word"] or token["empty"] or token["opening"]:
                if int(number) not in unplaced:
                    raise InvalidRequestError("a translation has repeated its paragraph's markup")
                item = unplaced.pop(int(number))
                if token["opening"]:
                    opened.append((f"</{token['name']}>", item))
                yield Placed(
                    item, InlineRole.OPENS if token["opening"] else InlineRole.STANDS_ALONE
                )
            elif opened and token[0] == opened[-1][0]:
                yield Placed(opened.pop()[1], InlineRole.CLOSES)
            elif token["tag"]:
                yield InlineTag(token[0])
            else:
                yield Text(html.unescape(without_controls(token[0])))
        if unplaced or opened:
            raise InvalidRequestError("a translation has lost some of its paragraph's markup")


def without_controls(text: str) -> str:
    """Leaves out the characters that XML cannot hold."""
    return _NOT_IN_XML.sub("", text)
