"""Parallel text, read as a stream: two aligned files or one TSV, plain or gzipped."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from tsuyaku.files.decoding import stream_lines
from tsuyaku_training.errors import CorpusError

Pair = tuple[str, str]

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')


def read_corpus_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            yield from stream_lines(stream, path, encoding)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{path} is not a whole gzip file: {error}") from error


def read_pairs(
    files: Sequence[Path], encoding: str | None = None, skipped: Counter[str] | None = None
) -> Iterator[Pair]:
    """The pairs that have text on both sides. `skipped` counts the others by reason."""
    skipped = Counter() if skipped is None else skipped
    for row in _read_rows(files, encoding):
        cells = [" ".join(cell.split()) for cell in row]
        if any(cells[2:]) or (len(cells) == 1 and cells[0]):
            skipped["without two tab-separated columns"] += 1
        elif not all(cells[:2]):
            skipped["empty"] += 1
        else:
            yield cells[0], cells[1]


def _split_cells(line: str) -> list[str]:
    """Corpora quote nothing, so csv would misread them. A spreadsheet's quoting shows in a
    doubled quotation mark, or in marks round every cell."""
    cells = line.split("\t")
    if '"' not in line:
        return cells
    all_quoted = all(map(QUOTED_CELL.fullmatch, cells))
    return [
        cell[1:-1].replace('""', '"')
        if all_quoted or ('""' in cell and QUOTED_CELL.fullmatch(cell))
        else cell
        for cell in cells
    ]


def _read_rows(files: Sequence[Path], encoding: str | None) -> Iterator[Sequence[str]]:
    if len(files) == 1:
        yield from map(_split_cells, read_corpus_lines(files[0], encoding))
        return
    rows = zip_longest(*(read_corpus_lines(path, encoding) for path in files))
    for paired, (source, target) in enumerate(rows):
        if source is None or target is None:
            rest = [source or target, *(a or b for a, b in rows)]
            if any(line and line.strip() for line in rest):
                counts = [paired + len(rest) * (line is not None) for line in (source, target)]
                raise CorpusError(
                    f"{files[0]} has {counts[0]:,} lines and {files[1]} has {counts[1]:,}: "
                    "aligned files need the same number"
                )
            return
        yield source, target


def describe_skipped(skipped: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common()) or "none"
