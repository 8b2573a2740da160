"""JSON Lines. The strings of the named fields change, and every other character stays."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, SourceFile, splice
from tsuyaku.files.tables import cells as table

# Rows need not have every field. A column must appear this early, or it counts as misspelt.
SEARCHED_CHARACTERS = 16 << 20

_UNICODE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# As tuples, objects keep their duplicate keys, so their strings pair with the source's.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float, strict=False)


class JsonField(NamedTuple):
    segment: Segment
    start: int  # in its part of the file
    end: int


def extract(file: SourceFile) -> Iterator[Extract]:
    sources: list[str] = []
    cells: list[JsonField] = []
    line = length = 0
    missing = list(file.columns)
    translated = [file.new_columns.get(name, name) for name in file.columns]
    seen: dict[str, None] = {}  # the fields so far, until no column is missing
    for source in table.stream_rows(file):
        line += bool(source)
        if source.strip():
            strings, paths = _read_row(source, line)
            if file.new_columns:
                source = _with_new_fields(source, file.new_columns, line)
                strings, _ = _read_row(source, line)
            cells += _cells(source, strings, translated, line, length)
            if missing or not file.columns:
                seen |= paths
                missing = [column for column in missing if column not in paths]
        sources.append(source)
        length += len(source)
        is_full = not source or len(sources) >= table.PART_ROWS or length >= table.PART_CHARACTERS
        if (missing and length > SEARCHED_CHARACTERS) or (is_full and seen and not file.columns):
            break
        if is_full and not missing:
            yield _extract_part("".join(sources), cells)
            sources, cells, length = [], [], 0
    if seen and (missing or not file.columns):
        raise table.column_error(missing, seen)
    yield _extract_part("".join(sources), cells)


def _read_row(source: str, line: int) -> tuple[list[tuple[str, str] | None], dict[str, None]]:
    """For each string in turn, its field and value, or None for a key. And all of the fields."""
    strings: list[tuple[str, str] | None] = []
    paths: dict[str, None] = {}

    def visit(node: Any, path: str) -> None:
        if isinstance(node, str):
            strings.append((path, node))
        elif isinstance(node, list):
            for item in node:
                visit(item, path)
        elif isinstance(node, tuple):
            for key, value in node:
                field = f"{path}.{key}" if path else key
                strings.append(None)
                paths[field] = None
                visit(value, field)

    try:
        row = _DECODER.decode(source)
        visit(row, "")
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"this is not JSON: {error.msg}", line=line) from error
    except RecursionError as error:
        raise InvalidRequestError("the JSON is nested too deeply", line=line) from error
    if not isinstance(row, tuple):
        raise InvalidRequestError("each line must hold one JSON object", line=line)
    return strings, paths


def _with_new_fields(source: str, new_fields: Mapping[str, str], line: int) -> str:
    """The row with a copy of each field under its new name."""
    row, end = json.loads(source, strict=False), source.rindex("}")
    for name, new in new_fields.items():
        if new in row or ("." in name and name not in row):
            reason = f"{new!r:.40} must be a new field, and {name!r:.40} one at the top of its row"
            raise InvalidRequestError(reason, line)
    added = [
        f", {json_line(new)}: {json_line(row[name])}"
        for name, new in new_fields.items()
        if name in row
    ]
    return source[:end] + "".join(added) + source[end:]


def _cells(
    source: str,
    strings: Sequence[tuple[str, str] | None],
    columns: Sequence[str],
    line: int,
    offset: int,
) -> Iterator[JsonField]:
    for match, string in zip(_STRING.finditer(source), strings, strict=True):
        if string:
            path, text = string
            if any(table.is_within(path, column) for column in columns) and table.has_words(text):
                segment = table.cell_segment(text, line, path)._replace(spans_lines=False)
                yield JsonField(segment, offset + match.start(), offset + match.end())


def _extract_part(source: str, cells: Sequence[JsonField]) -> Extract:
    def rebuild(translations: Sequence[str]) -> str:
        edits = [
            (cell.start, cell.end, _write(translation, source[cell.start : cell.end]))
            for cell, translation in zip(cells, translations, strict=True)
            if translation != cell.segment.text
        ]
        return splice(source, edits)

    return Extract([cell.segment for cell in cells], rebuild, len(source.encode(errors="replace")))


def _write(text: str, replaced: str) -> str:
    return json_line(text, ascii_only=replaced.isascii() and "\\u" in replaced)


def json_line(value: object, ascii_only: bool = False) -> str:
    """JSON that no reader takes for several lines."""
    return json.dumps(value, ensure_ascii=ascii_only).translate(_UNICODE_BREAKS)
