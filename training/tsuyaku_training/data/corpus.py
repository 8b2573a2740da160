"""Parallel text, read as a stream: two aligned files, or TSV, CSV, JSON Lines or TMX.

Any of them may be gzipped.
"""

import gzip
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import IO, Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import stream_lines
from tsuyaku_training.data.tables import (
    Row,
    read_csv_rows,
    read_json_rows,
    read_tsv_rows,
    select_columns,
)
from tsuyaku_training.data.tmx import read_tmx_rows
from tsuyaku_training.errors import CorpusError
from tsuyaku_training.recipes.settings import DataSettings

Pair = tuple[str, str]


@contextmanager
def _open_corpus(path: Path) -> Iterator[IO[bytes]]:
    """Puts the file's name on any error in reading it."""
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise CorpusError(f"{path} is not a whole gzip file: {error}") from error
    except InvalidRequestError as error:
        if error.file:
            raise
        raise CorpusError(f"{path}: {error}") from error


def read_corpus_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with _open_corpus(path) as stream:
        yield from stream_lines(stream, path, encoding)


def read_pairs(
    files: Sequence[Path], data: DataSettings | None = None, skipped: Counter[str] | None = None
) -> Iterator[Pair]:
    """The pairs that have text on both sides. `skipped` counts the others by reason.

    `data` gives the encoding, and the languages or columns to take from a file that has several.
    """
    data = data or DataSettings()
    skipped = Counter() if skipped is None else skipped
    for row in _read_table(files[0], data) if len(files) == 1 else _read_aligned(files, data):
        cells = [" ".join(cell.split()) for cell in row]
        if any(cells[2:]) or (len(cells) == 1 and cells[0]):
            skipped["without two columns"] += 1
        elif len(cells) < 2 or not all(cells[:2]):
            skipped["empty"] += 1
        else:
            yield cells[0], cells[1]


def _read_table(path: Path, data: DataSettings) -> Iterator[Row]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with _open_corpus(path) as stream:
        lines = stream_lines(stream, path, data.encoding)
        if suffix == ".tmx":
            yield from read_tmx_rows(stream, data)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            yield from read_json_rows(lines, data)
        elif suffix == ".csv":
            yield from select_columns(read_csv_rows(lines), data, is_strict=True)
        else:
            yield from select_columns(read_tsv_rows(lines, data), data, is_strict=False)


def _read_aligned(files: Sequence[Path], data: DataSettings) -> Iterator[Row]:
    rows = zip_longest(*(read_corpus_lines(path, data.encoding) for path in files))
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
