"""What the tables share: naming columns, and telling what a cell holds."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Segment, SourceFile

MAX_ROW_CHARACTERS = 16 << 20
PART_CHARACTERS = 1 << 20  # of the rows that are translated and written together
PART_ROWS = 1024
LISTED_COLUMNS = 50
MAX_NAME_CHARACTERS = 200

_HTML = re.compile(r"</[a-z][\w:-]*\s*>|<(?:br|hr|img|p|li)\b[^<>]*>|&(?:[a-z]{2,8}|#x?\w+);", re.I)
_LETTER = re.compile(r"[^\W\d_]")


def has_words(cell: str) -> bool:
    return _LETTER.search(cell) is not None


def cell_segment(cell: str, line: int | None, key: str) -> Segment:
    return Segment(cell, "html" if _HTML.search(cell) else "text", line, key)


def column_error(missing: Sequence[str], columns: Iterable[str]) -> InvalidRequestError:
    """For columns that the table lacks, or for none having been named."""
    present = list(filter(None, dict.fromkeys(columns)))
    names = [f"{name:.40}" for name in present]
    listed = ", ".join(names[:LISTED_COLUMNS]) + (", ..." if len(names) > LISTED_COLUMNS else "")
    problem = (
        f"there is no column {missing[0]!r:.40}"
        if missing
        else "name a column to translate (--column on the command line)"
    )
    error = InvalidRequestError(f"{problem}; the columns are: {listed or 'none'}")
    error.columns = tuple(
        name for name in present[:LISTED_COLUMNS] if len(name) <= MAX_NAME_CHARACTERS
    )
    return error


def is_within(path: str, column: str) -> bool:
    """Whether a nested field, such as `messages.content`, is the column or a part of it."""
    return path == column or path.startswith(f"{column}.")


def stream_rows(file: SourceFile) -> Iterator[str]:
    """Each line with its end. An empty string says that the input has paused."""
    for lines in file.stream_lines(MAX_ROW_CHARACTERS):
        yield from lines or [""]
