"""Writes a file's translated parts, and says where their warnings lie."""

import codecs
import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

from tsuyaku.files.decoding import detect_encoding
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.files.formats import FORMATS
from tsuyaku.messages import Translation, TranslationWarning


@dataclass(frozen=True)
class FileWarning:
    """A warning about one sentence of a file."""

    warning: TranslationWarning
    sentence: str
    line: int | None = None
    key: str | None = None


class PartWriter:
    """Writes a file's translated parts. Text gets a byte order mark if the source has one."""

    def __init__(
        self,
        file: SourceFile,
        destination: IO[bytes],
        warn: Callable[[FileWarning], None],
        *,
        byte_order_mark: bool = True,
    ) -> None:
        self._file, self._destination, self._warn = file, destination, warn
        self._may_need_mark = byte_order_mark

    def write(self, part: Extract, translations: list[Translation]) -> None:
        for warning in find_warnings(part.segments, translations):
            self._warn(warning)
        rebuilt = part.rebuild([translation.text for translation in translations])
        if isinstance(rebuilt, str):
            if self._may_need_mark and _needs_byte_order_mark(self._file):
                self._destination.write(codecs.BOM_UTF8)
            rebuilt = rebuilt.encode(errors="backslashreplace")
        self._may_need_mark = False
        self._destination.write(rebuilt)
        self._destination.flush()


def _needs_byte_order_mark(file: SourceFile) -> bool:
    if (file.existing or file).has_byte_order_mark:
        return True
    if not FORMATS[file.format].opens_in_excel or file.head.isascii():
        return False
    return not codecs.lookup(file.encoding or detect_encoding(file.head)).name.startswith("utf")


def find_warnings(
    segments: Iterable[Segment], translations: Iterable[Translation]
) -> Iterator[FileWarning]:
    for segment, translation in zip(segments, translations, strict=True):
        line, counted = segment.line, 0
        for each in sorted(translation.sentence_warnings, key=lambda each: each.source_start):
            if line is not None and segment.spans_lines:
                line += segment.text.count("\n", counted, each.source_start)
            counted = each.source_start
            sentence = segment.text[each.source_start : each.source_end]
            if segment.format == "html":  # a document's formatting is sent as tags no user wrote
                sentence = html.unescape(re.sub(r"<[^<>]*>", "", sentence))
            yield FileWarning(each.warning, sentence, line, segment.key)
