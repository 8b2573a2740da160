"""Plain text, line for line. It streams: whole lines are handed on as they arrive.

The lines that one sentence is wrapped over make one segment, whose translation has as many lines.
"""

from collections.abc import Iterator
from itertools import islice

from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.text.wrapping.detection import LINES_AHEAD, LINES_BEHIND, find_continued


def extract(file: SourceFile) -> Iterator[Extract]:
    waiting = _Lines(file)
    for lines in file.stream_lines(file.limits.max_bytes):
        waiting.add(lines)
        # With no lines, no more input is ready, as when a person is typing.
        yield from waiting.take(keep=LINES_AHEAD if lines and file.split_sentences else 0)
    yield from waiting.take(keep=0)


class _Lines:
    """The lines that have been read, and not yet handed on."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._texts: list[str] = []
        self._ends: list[str] = []
        self._behind: list[str] = []  # the last lines handed on, which show the text's width
        self._first_number = 1

    def add(self, lines: list[str]) -> None:
        for line in lines:
            self._texts.append(text := line.rstrip("\r\n"))
            self._ends.append(line[len(text) :])

    def take(self, keep: int) -> Iterator[Extract]:
        """All but the last `keep` lines, and those that are joined to them."""
        texts, ends = self._texts, self._ends
        if len(texts) <= keep:
            return
        segments, segment_ends = [], []
        start = 0
        for last, is_continued in enumerate(islice(self._find_continued(), len(texts) - keep)):
            if not is_continued:
                wrapped = [texts[index] + ends[index] for index in range(start, last)]
                text = "".join(wrapped) + texts[last]
                segments.append(Segment(text, line=self._first_number + start))
                segment_ends.append(ends[last])
                start = last + 1
        self._behind = (self._behind + texts[:start])[-LINES_BEHIND:]
        self._first_number += start
        del texts[:start], ends[:start]
        if segments:
            yield Extract(
                segments,
                lambda translations: "".join(
                    text + end for text, end in zip(translations, segment_ends, strict=True)
                ),
            )

    def _find_continued(self) -> Iterator[bool]:
        if not self._file.split_sentences:
            return (False for _ in self._texts)
        lines = self._behind + self._texts
        return find_continued(lines, self._file.source_language, start=len(self._behind))
