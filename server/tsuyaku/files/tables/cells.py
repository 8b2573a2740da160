"""What the tables share: naming columns, and telling what a cell holds."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Segment, SourceFile

MAX_ROW_CHARACTERS = 16 << 20
PART_CHARACTERS = 1 << 20  # of the rows that are translated and written together
PART_ROWS = 1024
LISTED_COLUMNS = 50

_HTML = re.compile(r"</[a-z][\w:-]*\s*>|<(?:br|hr|img|p|li)\b[^<>]*>|&(?:[a-z]{2,8}|#x?\w+);", re.I)
_LETTER = re.compile(r"[^\W\d_]")
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)")


def has_words(cell: str) -> bool:
    return _LETTER.search(cell) is not None


def cell_segment(cell: str, line: int | None, key: str) -> Segment:
    return Segment(cell, "html" if _HTML.search(cell) else "text", line, key)


def column_error(missing: Sequence[str], columns: Iterable[str]) -> InvalidRequestError:
    """For columns that the table lacks, or for none having been named."""
    names = [f"{name:.40}" for name in dict.fromkeys(columns) if name]
    listed = ", ".join(names[:LISTED_COLUMNS]) + (", ..." if len(names) > LISTED_COLUMNS else "")
    problem = (
        f"there is no column {missing[0]!r:.40}"
        if missing
        else "name the columns to translate with --column"
    )
    return InvalidRequestError(f"{problem}; the columns are: {listed or 'none'}")


def is_within(path: str, column: str) -> bool:
    """Whether a nested field, such as `messages.content`, is the column or a part of it."""
    return path == column or path.startswith(f"{column}.")


def stream_rows(file: SourceFile) -> Iterator[str]:
    """Each line with its end. An empty string says that the input has paused."""
    unfinished, count = "", 0
    for part in file.stream_text():
        if not part:
            yield ""
        elif "\0" in part:
            raise InvalidRequestError("this is not a text file: it holds NUL characters")
        text = unfinished + part
        # A carriage return at the very end may yet be followed by a line feed.
        end = max(text.rfind("\n"), text.rstrip("\r").rfind("\r")) + 1
        lines, unfinished = _LINE.findall(text, 0, end), text[end:]
        yield from lines
        count += len(lines)
        if len(unfinished) > MAX_ROW_CHARACTERS:
            raise row_too_long(count + 1)
    if unfinished:
        yield unfinished


def row_too_long(line: int) -> InvalidRequestError:
    return InvalidRequestError(
        f"line {line}: a row may hold {MAX_ROW_CHARACTERS:,} characters at most"
    )
