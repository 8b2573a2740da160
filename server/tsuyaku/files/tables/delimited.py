"""CSV and TSV. The cells of the named columns change, and every other character stays."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, SourceFile, splice
from tsuyaku.files.tables import cells as table
from tsuyaku.files.tables.records import (
    DELIMITERS,
    HEADING_LINES,
    NO_DELIMITER,
    Record,
    likely_delimiters,
    read_head,
    read_records,
)

_FORMULA = re.compile(r"=(?![=>])")
_FORMULA_SIGN = re.compile(r"\s*([=+\-@＝＋－＠])|[\t\r]")  # what spreadsheets take for one's start


class Layout(NamedTuple):
    delimiter: str
    heading: list[str]  # empty if there is none
    first_line: int  # of the rows
    columns: dict[int, str]  # those to translate


class Cell(NamedTuple):
    segment: Segment
    start: int  # in its part of the file
    end: int
    is_quoted: bool


def extract(file: SourceFile) -> Iterator[Extract]:
    lines = filter(None, table.stream_rows(file))
    head = list(islice(lines, HEADING_LINES))
    if not head:
        return
    layout = _find_layout(head, file)
    width = len(layout.heading) or None
    rows = chain(head[layout.first_line - 1 :], lines)
    sources = head[: layout.first_line - 1]
    records = read_records(rows, layout.delimiter, layout.first_line, width)
    if file.new_columns:
        layout, sources, records = _with_new_columns(layout, sources, records, file.new_columns)
    length = sum(map(len, sources))
    cells: list[Cell] = []
    for record in records:
        cells += _cells(record, layout, length)
        sources.append(record.source)
        length += len(record.source)
        if len(sources) >= table.PART_ROWS or length >= table.PART_CHARACTERS:
            yield _extract_part("".join(sources), cells, layout.delimiter)
            sources, length, cells = [], 0, []
    yield _extract_part("".join(sources), cells, layout.delimiter)


def _find_layout(head: Sequence[str], file: SourceFile) -> Layout:
    """The heading is the first row that has the named columns, and so it settles the delimiter."""
    delimiters = "\t" + DELIMITERS if file.format == "tsv" else DELIMITERS
    readings = {delimiter: read_head(head, delimiter) for delimiter in delimiters}
    likely = likely_delimiters(head, delimiters)[0]
    if numbered := _numbered_columns(readings[likely], file.columns):
        return Layout(likely, [], 1, numbered)
    headings = [
        (row, delimiter, columns)
        for delimiter in dict.fromkeys(likely + delimiters)
        for row in readings[delimiter]
        if (columns := find_columns(row.cells, file.columns))
    ]
    # A title may read the same as a column's name, but it stands alone.
    wide = [heading for heading in headings if _filled(heading[0]) > 1]
    if headings:
        row, delimiter, columns = min(wide or headings, key=lambda heading: heading[0].line)
        if len(row.cells) == 1:
            delimiter = "\t" if file.format == "tsv" else NO_DELIMITER
        height = len(row.source.splitlines()) if '"' in row.source else 1
        return Layout(delimiter, row.cells, row.line + height, columns)
    names = max(readings[likely], key=_filled).cells if readings[likely] else []
    missing = [name for name in file.columns if not find_columns(names, [name])]
    raise table.column_error(missing, names)


def _with_new_columns(
    layout: Layout, head: list[str], records: Iterator[Record], new_columns: Mapping[str, str]
) -> tuple[Layout, list[str], Iterator[Record]]:
    """Copies each source cell into its new column, which is then translated in place."""
    if not layout.heading:
        raise InvalidRequestError("a new column needs a table with a heading")
    delimiter = "," if layout.delimiter == NO_DELIMITER else layout.delimiter
    heading, columns, copies = list(layout.heading), {}, {}
    for index, name in layout.columns.items():
        if new := new_columns.get(name):
            heading += [new] * (not find_columns(heading, [new]))
            copies[next(iter(find_columns(heading, [new])))] = index
        else:
            columns[index] = name
    columns |= {index: heading[index] for index in copies}
    added = "".join(delimiter + _quote(name, delimiter) for name in heading[len(layout.heading) :])
    last = head[-1].rstrip("\r\n")

    def widen(record: Record) -> Record:
        if not any(record.cells) or len(record.cells) > len(layout.heading):
            return record
        cells = [*record.cells, *[""] * (len(heading) - len(record.cells))]
        written = [record.source[start:end] for start, end, _ in record.spans()]
        if layout.delimiter == NO_DELIMITER or not record.has_quoting:
            written = [_quote(each, delimiter) for each in record.cells]
        written += [""] * (len(heading) - len(written))
        for target, source in copies.items():
            cells[target], written[target] = cells[source], written[source]
        end = record.source[len(record.source.rstrip("\r\n")) :]
        return Record(record.line, delimiter.join(written) + end, cells)

    widened = layout._replace(delimiter=delimiter, heading=heading, columns=columns)
    return widened, [*head[:-1], last + added + head[-1][len(last) :]], map(widen, records)


def _quote(text: str, delimiter: str) -> str:
    return '"{}"'.format(text.replace('"', '""')) if delimiter in text or '"' in text else text


def _numbered_columns(rows: Sequence[Record], names: Sequence[str]) -> dict[int, str]:
    """Numbers count the columns of a table with no heading, unless its first row is all numbers."""
    width = max((len(row.cells) for row in rows), default=0)
    if not names or not set(names) <= {str(number + 1) for number in range(width)}:
        return {}
    first = rows[0].cells
    if set(names) <= set(first) and not any(map(table.has_words, first)):
        return {}
    return {int(name) - 1: f"column {name}" for name in names}


def _filled(row: Record) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def find_columns(heading: Sequence[str], names: Sequence[str]) -> dict[int, str]:
    """Empty unless all are there. Case and spacing matter only where they tell columns apart."""
    columns: dict[int, str] = {}
    for name in names:
        found = [index for index, cell in enumerate(heading) if cell == name] or [
            index for index, cell in enumerate(heading) if _fold(cell) == _fold(name)
        ]
        if not found:
            return {}
        columns |= dict.fromkeys(found, name)
    return columns


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())


def _cells(record: Record, layout: Layout, offset: int) -> Iterator[Cell]:
    width = len(layout.heading)
    if width and any(cell.strip() for cell in record.cells[width:]):
        raise InvalidRequestError(
            f"this row has {len(record.cells)} cells, and the heading has "
            f"{width}; a cell that holds {layout.delimiter!r} needs quotes",
            line=record.line,
        )
    if record.cells == layout.heading:  # repeated, where files were joined
        return
    for index, (start, end, is_quoted) in enumerate(record.spans()):
        text = record.cells[index]
        if index in layout.columns and table.has_words(text) and not _FORMULA.match(text):
            line = record.line + record.source.count("\n", 0, start)
            segment = table.cell_segment(text, line, layout.columns[index])
            yield Cell(segment, offset + start, offset + end, is_quoted)


def _extract_part(source: str, cells: Sequence[Cell], delimiter: str) -> Extract:
    def rebuild(translations: Sequence[str]) -> str:
        edits = [
            (cell.start, cell.end, _write(translation, cell, delimiter))
            for cell, translation in zip(cells, translations, strict=True)
            if translation != cell.segment.text
        ]
        return splice(source, edits)

    return Extract([cell.segment for cell in cells], rebuild, len(source.encode(errors="replace")))


def _write(text: str, cell: Cell, delimiter: str) -> str:
    sign, source_sign = (_FORMULA_SIGN.match(each) for each in (text, cell.segment.text))
    if sign and not (source_sign and source_sign[1] == sign[1]):
        text = f"'{text}"
    if cell.is_quoted:
        needs_quotes = True
    elif delimiter == "\t":  # whose readers may know no quotes, so they are avoided
        text = re.sub(r"[\t\r\n]+", " ", text)
        needs_quotes = text.lstrip().startswith('"') and not cell.segment.text.startswith('"')
    else:
        needs_quotes = any(each in text for each in f'"\r\n{DELIMITERS[:2]}{delimiter}')
    return '"{}"'.format(text.replace('"', '""')) if needs_quotes else text
