"""Writes a translation: its source, with some ranges replaced."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.messages import Alignment
from tsuyaku.text.passage import Range
from tsuyaku.text.protection.restoring import Piece

Change = tuple[int, int, Sequence[Piece]]  # a range of the source, and what replaces it
_range = itemgetter(0, 1)


class Assembly:
    """The source with its changes made. A copied range may hold changes too, as alt text does."""

    def __init__(
        self,
        source: str,
        sentences: Sequence[Change],
        spacing: Sequence[Change],
    ) -> None:
        """`sentences` are in order. `spacing` has the changes that lie between them."""
        self._source, self._sentences = source, sentences
        self._changes = sorted([*sentences, *spacing], key=_range) if spacing else sentences
        self._parts: list[str] = []
        self._length = 0
        self._written: dict[Range, Range] = {}  # from the source's range to the translation's
        self._words: list[tuple[int, int, int, int]] = []
        if len(sentences) == 1 and _range(sentences[0]) == (0, len(source)):
            self._make(sentences[0], 0)
        else:
            self._copy(0, len(source), first=0)
        self.text = "".join(self._parts)

    @cached_property
    def target_ranges(self) -> list[Range]:
        """Where each sentence lies in the translation."""
        return [self._written.get(change[:2], (0, 0)) for change in self._sentences]

    @property
    def sentence_alignments(self) -> list[Alignment]:
        sentences = set(map(_range, self._sentences))
        return [Alignment(*at, *target) for at, target in self._written.items() if at in sentences]

    @property
    def word_alignments(self) -> list[Alignment]:
        return [Alignment(*ranges) for ranges in self._words]

    def _write(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)

    def _copy(self, start: int, end: int, first: int) -> None:
        changes = self._changes
        index = bisect_left(changes, (start,), first)
        while index < len(changes) and (change := changes[index])[0] < end:
            raise_if_cancelled()
            if start < change[0]:
                self._write(self._source[start : change[0]])
            self._make(change, index)
            start = change[1]
            index = bisect_left(changes, (start,), index + 1)
        if start < end:
            self._write(self._source[start:end])

    def _make(self, change: Change, index: int) -> None:
        begun = self._length
        for content, aligned in change[2]:
            piece_start = self._length
            if isinstance(content, str):
                self._write(content)
            else:
                self._copy(*content, first=index + 1)
            if aligned:
                self._words.append((*aligned, piece_start, self._length))
        self._written[change[:2]] = begun, self._length
