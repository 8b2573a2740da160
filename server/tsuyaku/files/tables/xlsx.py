"""Excel's workbooks. The text of the named columns changes, in every sheet that has them.

A translation is written into its own cell, since other cells may share the source's string.
"""

import html
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import islice

from lxml import etree

from tsuyaku.files.documents.archives import Archive, Element, extract_parts, serialise
from tsuyaku.files.documents.inline import without_controls
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.files.tables import cells as table
from tsuyaku.files.tables.delimited import find_columns
from tsuyaku.files.tables.records import HEADING_LINES

_SHEET = re.compile(r"xl/worksheets/([^/]+)\.xml")
_STRINGS = "xl/sharedStrings.xml"
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_RUN = re.compile(r'<span id="(\d+)">([^<]*)</span>|([^<]+)')


def extract(file: SourceFile) -> Extract:
    archive = Archive(file)
    shared = archive.parse(_STRINGS).findall("{*}si") if _STRINGS in archive else []
    parts = {}
    widest: list[str] = []
    for name in archive:
        if match := _SHEET.fullmatch(name):
            sheet = _Sheet(archive.parse(name), shared, match[1])
            if part := sheet.extract(file):
                parts[name] = part
            widest = max(widest, sheet.widest, key=len)
    if not parts:
        missing = [name for name in file.columns if not find_columns(widest, [name])]
        raise table.column_error(missing, widest)
    return extract_parts(archive, parts)


class _Sheet:
    def __init__(self, root: Element, shared: Sequence[Element], name: str) -> None:
        self._root, self._shared, self._name = root, shared, name
        self.widest: list[str] = []  # of its first rows, for a message

    def extract(self, file: SourceFile) -> Extract | None:
        rows = self._root.findall("{*}sheetData/{*}row")
        number = 0
        for row in rows:  # a row that names no number follows the one before
            given = row.get("r", "")
            row.set("r", str(number := int(given) if given.isdecimal() else number + 1))
        head = [self._texts(row) for row in islice(rows, HEADING_LINES)]
        self.widest = max(([*filter(None, each)] for each in head), key=len, default=[])
        found = [index for index, texts in enumerate(head) if find_columns(texts, file.columns)]
        if not found:
            return None
        # A title may read the same as a column's name, but it stands alone.
        index = next((each for each in found if sum(map(bool, head[each])) > 1), found[0])
        targets = self._targets(rows, index, head[index], file)
        cells, segments = [], []
        for row in rows[index + 1 :]:
            present = _cells_of(row)
            for column, (target, name) in targets.items():
                if (source := present.get(column)) is None:
                    continue
                string = self._string(source)
                cell = source if target == column else _put(row, target, source)
                if string is not None and table.has_words(_text(string)):
                    cells.append((cell, string))
                    segments.append(_segment(string, f"{self._name}, row {row.get('r')}, {name}"))

        def rebuild(translations: Sequence[str]) -> bytes:
            for (cell, string), translation in zip(cells, translations, strict=True):
                _write(cell, translation, string.findall("{*}r"))
            return serialise(self._root)

        return Extract(segments, rebuild)

    def _targets(
        self, rows: Sequence[Element], index: int, heading: list[str], file: SourceFile
    ) -> dict[int, tuple[int, str]]:
        """For each column, where its translations go, and its name. Adds the new headings."""
        targets = {}
        free = (
            1 + max(column for row in rows for column in _cells_of(row)) if file.new_columns else 0
        )
        for column, name in find_columns(heading, file.columns).items():
            target = column
            if new := file.new_columns.get(name):
                target = next(iter(find_columns(heading, [new])), free)
                if target == free:
                    _write(_put(rows[index], free, _cells_of(rows[index])[column]), new, [])
                    free += 1
                    for dimension in self._root.findall("{*}dimension"):  # which is optional
                        self._root.remove(dimension)
            targets[column] = target, name
        return targets

    def _texts(self, row: Element) -> list[str]:
        strings = {column: self._string(cell) for column, cell in _cells_of(row).items()}
        found = (strings.get(column) for column in range(max(strings, default=-1) + 1))
        return ["" if each is None else _text(each) for each in found]

    def _string(self, cell: Element) -> Element | None:
        """None for a number, a formula or an empty cell."""
        number = cell.findtext("{*}v") or ""
        if cell.get("t") == "s" and number.isdecimal() and int(number) < len(self._shared):
            return self._shared[int(number)]
        return cell.find("{*}is")


def _cells_of(row: Element) -> dict[int, Element]:
    """By column, from 0. A cell that names none follows the one before."""
    cells, column = {}, -1
    for cell in row.iterfind("{*}c"):
        letters = re.match("[A-Z]{1,3}", cell.get("r", ""))
        places = enumerate(reversed(letters[0])) if letters else ()
        column = (sum((ord(each) - 64) * 26**place for place, each in places) or column + 2) - 1
        cells[column] = cell
    return cells


def _put(row: Element, column: int, source: Element) -> Element:
    """A copy of the cell in another column."""
    cells, copy, letters, rest = _cells_of(row), deepcopy(source), "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(65 + letter) + letters
    copy.set("r", f"{letters}{row.get('r', '')}")
    for formula in copy.findall("{*}f"):
        copy.remove(formula)
    row.attrib.pop("spans", "")
    row.insert(sum(each < column for each in cells), copy)
    if column in cells:
        row.remove(cells[column])
    return copy


def _pieces(string: Element) -> Iterator[str]:
    """Without the readings that a Japanese cell may have."""
    for each in (*string.findall("{*}t"), *string.findall("{*}r/{*}t")):
        yield _ESCAPE.sub(lambda match: chr(int(match[1], 16)), each.text or "")


def _text(string: Element) -> str:
    return "".join(_pieces(string))


def _segment(string: Element, key: str) -> Segment:
    """Runs of different formatting travel as tags."""
    if string.find("{*}r") is None:
        return table.cell_segment(_text(string), None, key)
    runs = (html.escape(_text(each)) for each in string.findall("{*}r"))
    plain = html.escape(string.findtext("{*}t") or "")  # which may come before the runs
    return Segment(
        plain + "".join(f'<span id="{i}">{text}</span>' for i, text in enumerate(runs)),
        "html",
        key=key,
    )


def _write(cell: Element, text: str, runs: Sequence[Element]) -> None:
    namespace = cell.tag.removesuffix("c")
    del cell[:]
    cell.set("t", "inlineStr")
    string = etree.SubElement(cell, f"{namespace}is")
    for number, inside, outside in _RUN.findall(text) if runs else [("", "", text)]:
        parent = etree.SubElement(string, f"{namespace}r") if runs else string
        parent.extend(map(deepcopy, runs[int(number)].findall("{*}rPr") if number else ()))
        written = html.unescape(inside + outside) if runs else outside
        etree.SubElement(parent, f"{namespace}t", {_XML_SPACE: "preserve"}).text = without_controls(
            written
        )
