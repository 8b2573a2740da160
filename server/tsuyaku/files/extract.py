"""The interface of a format module: `extract(file: SourceFile)` returns an `Extract`.

A format that streams yields one `Extract` for each part of the file instead. A malformed file
raises an InvalidRequestError with the line, and the caller adds the file's name.
"""

import re
import select
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import IO, NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import (
    BYTE_ORDER_MARKS,
    decode_chunks,
    detect_encoding,
    naming_errors,
    read_chunks,
)
from tsuyaku.files.tracking.tracker import Tracker
from tsuyaku.text.passage import Edit

_PAUSE_SECONDS = 0.02
_LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|\Z)")


@dataclass(frozen=True)
class FileLimits:
    max_bytes: int = 256 << 20  # of a file that is read whole, or of one line or row of a stream
    max_unpacked_bytes: int = 1 << 30  # of all parts of a zip archive together
    max_parts: int = 20_000  # of a zip archive
    max_characters: int | None = None  # of all texts together, counted before any is translated


@dataclass(kw_only=True)
class SourceFile:
    """A file to translate, and what was asked for."""

    stream: IO[bytes]
    name: str  # for messages and for its suffix; never opened
    format: str  # a key of formats.FORMATS
    encoding: str | None = None  # the one that the user named
    source_language: str | None = None  # None if it is detected for each text
    target_language: str = ""  # as the user wrote it (pt-BR), or else the model's
    split_sentences: bool = True  # if False, no lines or cues are joined either
    columns: Sequence[str] = ()
    new_columns: Mapping[str, str] = field(default_factory=dict)  # where some are written instead
    exclude: Sequence[str] = ()  # shell patterns of keys to leave out
    existing: "SourceFile | None" = None  # an earlier output, whose translations must be kept
    tracker: Tracker = field(default_factory=Tracker)  # says which of those are out of date
    limits: FileLimits = field(default_factory=FileLimits)
    on_pause: Callable[[], None] = lambda: None  # called before a read that may have to wait

    @cached_property
    def head(self) -> bytes:
        """The first chunk of the file."""
        return next(read_chunks(self.stream), b"")

    @property
    def has_byte_order_mark(self) -> bool:
        return self.head.startswith(BYTE_ORDER_MARKS)

    @cached_property
    def data(self) -> bytes:
        """The whole file."""
        data = bytearray()
        for chunk in self._chunks():
            data += chunk
            if len(data) > self.limits.max_bytes:
                raise InvalidRequestError(
                    f"a file in {self.format} format may hold "
                    f"{self.limits.max_bytes:,} bytes at most"
                )
        return bytes(data)

    def choose_encoding(self, declared_charset: str | None = None) -> str:
        """The user's encoding wins, then a byte order mark, then the declared one, then a guess."""
        declared = None if self.has_byte_order_mark else declared_charset
        return self.encoding or declared or detect_encoding(self.data)

    def read_text(self, declared_charset: str | None = None) -> str:
        """The whole file, with its own line ends and no byte order mark."""
        encoding = self.choose_encoding(declared_charset)
        return "".join(decode_chunks([self.data], self.name, encoding))

    def stream_lines(self, max_characters: int) -> Iterator[list[str]]:
        """The lines with their ends, in groups as they arrive.

        An empty group says that a pipe or a terminal has paused: answer what has come so far.
        """
        unfinished: list[str] = []
        count = length = 0
        for text in decode_chunks(self._chunks(), self.name, self.encoding):
            if "\0" in text:
                raise InvalidRequestError("this is not a text file: it holds NUL characters")
            # A carriage return at the very end may yet be followed by a line feed.
            if end := max(text.rfind("\n"), text.rstrip("\r").rfind("\r")) + 1:
                lines = [match[0] for match in find_lines("".join(unfinished) + text[:end])]
                unfinished, count, length = [], count + len(lines), 0
                yield lines
            unfinished.append(text[end:])
            length += len(text) - end
            if length > max_characters:
                reason = f"a line may hold {max_characters:,} characters at most"
                raise InvalidRequestError(reason, line=count + 1)
            if _has_paused(self.stream):
                yield []
                self.on_pause()
        if length:
            yield [match[0] for match in find_lines("".join(unfinished))]

    def excludes(self, key: str) -> bool:
        """Whether a pattern fits the key, or the end of a dotted one: `align` fits `a.b.align`."""
        return any(
            fnmatchcase(key, pattern) or fnmatchcase(key, f"*.{pattern}")
            for pattern in self.exclude
        )

    def naming_errors(self) -> AbstractContextManager[None]:
        """Puts this file's name on errors. A format needs it only while it parses `existing`."""
        return naming_errors(self.name)

    def _chunks(self) -> Iterator[bytes]:
        return chain([self.head], read_chunks(self.stream)) if self.head else iter(())


def _has_paused(stream: IO[bytes]) -> bool:
    if stream.seekable():
        return False
    # On Windows, select() takes only sockets.
    return sys.platform == "win32" or not select.select([stream], [], [], _PAUSE_SECONDS)[0]


class TextKind(NamedTuple):
    """The options that the texts of one request share."""

    format: str
    plural_count: int | None
    text_type: str


class Segment(NamedTuple):
    """One text of a file. Warnings about it give its line, its key, or both."""

    text: str
    format: str = "text"  # its markup, as in TranslationOptions.format
    line: int | None = None  # where it begins; a warning adds the line feeds before its sentence
    key: str | None = None  # a message's key, a cell's column, or a place such as "slide 3"
    spans_lines: bool = True  # False if its line feeds are written as escapes, and start no line
    plural_count: int | None = None  # as in TranslationOptions
    text_type: str = "separate"  # likewise; `formats.extract` sets it

    @property
    def kind(self) -> TextKind:
        return TextKind(self.format, self.plural_count, self.text_type)


@dataclass(frozen=True)
class Extract:
    """The texts of a file or of a part of one, and the way to write it with their translations."""

    segments: Sequence[Segment]
    # Takes one translation for each segment. A string is written as UTF-8, behind a byte order
    # mark if the source had one. Bytes are written as they are.
    rebuild: Callable[[Sequence[str]], str | bytes]
    size: int | None = None  # for progress: the file's bytes in this part; by default, its texts'


def splice(source: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    parts: list[str] = []
    done = 0
    for start, end, text in sorted(edits, key=itemgetter(0, 1)):
        parts += source[done:start], text
        done = end
    return "".join(parts) + source[done:]


def find_lines(source: str) -> Iterator[re.Match[str]]:
    """Group 1 is the line without its end."""
    return (match for match in _LINE.finditer(source) if match[0])


def line_end(source: str) -> str:
    match = re.search(r"\r*\n|\r", source)
    return match[0] if match else "\n"


def line_finder(source: str) -> Callable[[int], int]:
    """The function from an offset in the source to its line number."""
    starts = [match.start() for match in find_lines(source)]
    return lambda offset: max(bisect_right(starts, offset), 1)
