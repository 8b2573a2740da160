"""Reads delimited text into records that know where each cell is written."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.tables.cells import MAX_ROW_CHARACTERS

HEADING_LINES = 50  # among which a heading is looked for, below any title
DELIMITERS = ",;\t|"
NO_DELIMITER = "\0"  # for a table of one column, whose commas need no quotes

_PADDING = re.compile(" *")

# The setting is the whole process's, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))


class Record(NamedTuple):
    line: int
    source: str  # as it is written, with its line end
    cells: list[str]
    has_quoting: bool = True  # if not, quotes in it are ordinary characters

    def spans(self) -> Iterator[tuple[int, int, bool]]:
        """Each cell's range in the source, and whether it is quoted."""
        start = 0
        for cell in self.cells:
            is_quoted = False
            if self.has_quoting:
                start = _PADDING.match(self.source, start).end()  # type: ignore[union-attr]
                is_quoted = self.source.startswith('"', start)
            end = start + len(cell) + (2 + cell.count('"') if is_quoted else 0)
            yield start, end, is_quoted
            start = end + 1


def read_records(
    lines: Iterable[str], delimiter: str, first_line: int = 1, width: int | None = None
) -> Iterator[Record]:
    """`lines` have their ends. `width` is the number of columns, if it is known.

    Spreadsheets quote tab-separated cells, and corpora do not. So with tabs, a line is taken
    as it stands if its quotes do not parse, or if only that gives the right number of cells.
    """
    source = _Lines(lines, first_line)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if delimiter not in ("\t", NO_DELIMITER):
                raise InvalidRequestError(
                    "a quoted cell does not end where its quotes do; "
                    'write a quote inside one as ""',
                    line=source.line,
                ) from error
            yield source.take_literally(delimiter)
            continue
        if cells is None:
            return
        if delimiter == "\t" and len(cells) != width and source.taken[0].count("\t") + 1 == width:
            yield source.take_literally(delimiter)
        else:
            yield source.take_record(cells)


def read_head(head: Sequence[str], delimiter: str) -> list[Record]:
    """As many of a file's first lines as parse with this delimiter."""
    records: list[Record] = []
    with suppress(InvalidRequestError):
        records += read_records(head, delimiter)
    return records


def likely_delimiters(head: Sequence[str], delimiters: str = DELIMITERS) -> list[str]:
    """Those that give the most rows one width, of two cells or more."""

    def regular_rows(delimiter: str) -> int:
        widths = Counter(len(record.cells) for record in read_head(head, delimiter))
        return max((count for width, count in widths.items() if width > 1), default=0)

    counts = {each: regular_rows(each) for each in delimiters}
    return [each for each, count in counts.items() if count == max(counts.values())]


class _Lines:
    """Feeds the CSV reader, and keeps the lines of the record that it is reading."""

    def __init__(self, lines: Iterable[str], first_line: int) -> None:
        self.line = first_line  # of that record
        self.taken: list[str] = []
        self._characters = 0
        self._lines = iter(lines)
        self._put_back: deque[str] = deque()

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._put_back.popleft() if self._put_back else next(self._lines)
        self.taken.append(line)
        self._characters += len(line)
        if self._characters > MAX_ROW_CHARACTERS:
            reason = f"a row may hold {MAX_ROW_CHARACTERS:,} characters at most"
            raise InvalidRequestError(reason, self.line)
        return line

    def take_record(self, cells: list[str]) -> Record:
        record = Record(self.line, "".join(self.taken), cells)
        self.line += len(self.taken)
        self.taken, self._characters = [], 0
        return record

    def take_literally(self, delimiter: str) -> Record:
        self._put_back.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
        cells = self.taken[0].rstrip("\r\n").split(delimiter)
        return self.take_record(cells)._replace(has_quoting=False)
