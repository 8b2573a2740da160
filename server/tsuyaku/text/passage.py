"""Text as the model may read it, with the place in the source that each character came from.

A translation is its source with some ranges replaced, so nothing outside them can change.

    source   Turn <b>on</b> %s &amp; go.
    text     Turn on ￼ & go.                 tags   <b> and </b>
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError

OBJECT = "\ufffc"  # stands for a range of the source that acts as a word and must not change
INDEX = "\ufffb"  # the same for a subscript or superscript, which leans on its word
SOFT_SPACE = "\u00a0"  # stands for a <br> or a tab that does not end a sentence
WRAP = "\x1f"  # stands for a line end inside a sentence; Python takes it for white space
LINE_BREAKS = "\n\r\t\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # and the tab, which ends a table's cell

Range = tuple[int, int]
Edit = tuple[int, int, str]  # a range of a passage's text, and what replaces it


class Role(Enum):
    OPEN = auto()
    CLOSE = auto()
    LEADER = auto()  # stays in front of the next word
    TRAILER = auto()  # stays behind the previous word
    SPACE = auto()  # takes the place of a plain space
    LINE_END = auto()  # the same, but placed by length, so that lines keep their proportions
    ACCESS_KEY = auto()  # marks a letter as a menu's keyboard shortcut
    DROP_CAP = auto()  # one of a pair around the first letter


class Tag(NamedTuple):
    """A range of the source that the model does not see, and that is put back afterwards."""

    start: int
    end: int
    role: Role
    partner: int = -1  # where the other tag of a pair starts

    @property
    def needs_alignment(self) -> bool:
        return self.role not in (Role.LINE_END, Role.ACCESS_KEY, Role.DROP_CAP)


class Count(NamedTuple):
    """What the plural form of a message says about its count."""

    number: int  # one that selects this form in the target language
    name: str = ""  # of the placeholder, where the message names it


_start = attrgetter("start")


@dataclass(slots=True)
class Passage:
    text: str
    starts: Sequence[int]  # each character's range in the source
    ends: Sequence[int]
    tags: Sequence[Tag] = ()  # in the order of the source
    escape: Callable[[str], str] = str  # makes new text safe to write in this place
    count: Count | None = None

    @classmethod
    def verbatim(cls, source: str) -> "Passage":
        return cls(source, range(len(source)), range(1, len(source) + 1))

    def source_range(self, start: int, end: int) -> Range:
        return self.starts[start], self.ends[end - 1]

    def position(self, source_offset: int) -> int:
        """How many characters begin before this place in the source."""
        return bisect_left(self.starts, source_offset)

    def tags_between(self, source_start: int, source_end: int) -> Sequence[Tag]:
        first = bisect_left(self.tags, source_start, key=_start)
        return self.tags[first : bisect_left(self.tags, source_end, key=_start)]

    def tags_with_edges(self, start: int, end: int) -> list[Tag]:
        """The tags inside a range of the text, and those just outside whose words may move."""
        source_start, source_end = self.source_range(start, end)
        inside = list(self.tags_between(source_start, source_end))
        before = start - (self.text[start - 1 : start] == " ")
        lowest = self.ends[before - 1] if before else self.tags[0].start
        behind = end + (self.text[end : end + 1] == " ")
        highest = self.starts[behind] if behind < len(self.text) else self.tags[-1].end
        opening: list[Tag] = []
        closing: list[Tag] = []
        for tag in self.tags_between(max(lowest, source_start - len("&amp;")), source_start):
            if tag.role is Role.ACCESS_KEY and tag.end == source_start:
                opening.append(tag)
                source_start = tag.start
        for tag in inside:  # inner closing tags come first
            if tag.role is Role.CLOSE and lowest <= tag.partner < source_start:
                opening.append(Tag(tag.partner, source_start, Role.OPEN, tag.start))
                source_start = tag.partner
        for tag in reversed(inside):
            if tag.role is Role.OPEN and source_end <= tag.partner < highest:
                [partner] = self.tags_between(tag.partner, tag.partner + 1)
                closing.append(Tag(source_end, partner.end, Role.CLOSE, tag.start))
                source_end = partner.end
        return [*reversed(opening), *inside, *closing]

    def between_tags(self, start: int, end: int) -> Iterator[Range]:
        """The range of the text, cut wherever a tag lies in it."""
        for tag in self.tags_between(*self.source_range(start, end)):
            cut = self.position(tag.start)
            if start < cut < end:
                yield start, cut
                start = cut
        yield start, end

    def slice(self, start: int, end: int) -> "Passage":
        if end - start == len(self.text) and not self.tags:
            return self
        tags = self.tags and self.tags_between(*self.source_range(start, end))
        return Passage(
            self.text[start:end],
            self.starts[start:end],
            self.ends[start:end],
            tags,
            self.escape,
            self.count,
        )

    def replace(self, edits: Sequence[Edit], new_tags: Iterable[Tag] = ()) -> "Passage":
        """Applies edits that are in order. Tags inside an edit become part of its range."""
        if not edits:
            return self
        parts: list[str] = []
        starts, ends = array("q"), array("q")
        covered: set[Tag] = set()
        done = 0
        for start, end, text in edits:
            source_start, source_end = self.source_range(start, end)
            parts += self.text[done:start], text
            starts.extend(self.starts[done:start])
            starts.extend([source_start] * len(text))
            ends.extend(self.ends[done:start])
            ends.extend([source_end] * len(text))
            if end - start > 1:
                covered.update(self.tags_between(source_start, source_end))
            done = end
        starts.extend(self.starts[done:])
        ends.extend(self.ends[done:])
        tags = sorted([*(tag for tag in self.tags if tag not in covered), *new_tags], key=_start)
        return Passage(
            "".join(parts) + self.text[done:], starts, ends, tags, self.escape, self.count
        )

    def hide(self, ranges: Iterable[Range]) -> "Passage":
        """Turns each range into an object, or into several where tags divide it."""
        return self.replace([(*part, OBJECT) for at in ranges for part in self.between_tags(*at)])


def malformed(source: str, offset: int, problem: str) -> InvalidRequestError:
    return InvalidRequestError(problem, line=source.count("\n", 0, offset) + 1)
