"""Reads TSV, CSV and JSON Lines, and finds the source and the target among their columns."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.tables.records import HEADING_LINES, likely_delimiters, read_records
from tsuyaku.text.languages import find_language, same_language, standard_tag
from tsuyaku_training.recipes.settings import DataSettings

Row = Sequence[str]

_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')
# The best first: beside source_text, source may be where the text is from.
_SOURCE_NAMES = ("source text", "source_text", "source", "src")
_TARGET_NAMES = ("target text", "target_text", "target", "tgt", "trg", "translation")
# What stands beside the language in headings such as translation.en, text_en and "Source (en)".
_AROUND_LANGUAGE = re.compile(
    r"(?i)\A.*\.|\A(?:text|sentence|source|target|src|tgt)[_ (]+|\)\Z|[_ ](?:text|sentence)\Z"
)


def find_columns(names: Row, data: DataSettings) -> tuple[int, int] | None:
    """By the names that were given, or else by language, or else as "source" and "target"."""
    folded = [" ".join(name.casefold().split()) for name in names]
    if data.columns:
        sides = [_indices(folded, [name.casefold().strip()]) for name in data.columns]
    else:
        sides = [
            _indices_of_language(names, data.source_language) or _indices(folded, _SOURCE_NAMES),
            _indices_of_language(names, data.target_language) or _indices(folded, _TARGET_NAMES),
        ]
    return (sides[0][0], sides[1][0]) if all(sides) and sides[0][0] != sides[1][0] else None


def _indices(names: Row, wanted: Sequence[str]) -> list[int]:
    return [names.index(name) for name in wanted if name in names]


def _language_of(name: str) -> str | None:
    return find_language(_AROUND_LANGUAGE.sub("", name.strip()))


def _indices_of_language(names: Row, language: str) -> list[int]:
    """The very tag first: en-GB comes before en-US, if that was asked for."""
    tags = [_language_of(name) or name for name in names]
    fitting = [index for index, tag in enumerate(tags) if language and same_language(tag, language)]
    return sorted(fitting, key=lambda index: standard_tag(tags[index]) != standard_tag(language))


def select_columns(rows: Iterable[Row], data: DataSettings, is_strict: bool) -> Iterator[Row]:
    """The source and target of each row. Without a heading, they are the only two columns.

    `is_strict` refuses a table whose first row leaves that in doubt.
    """
    rows = iter(rows)
    head = list(islice(rows, HEADING_LINES))
    wide = [index for index, row in enumerate(head) if _is_wide(row)]
    first = head[wide[0]] if wide else []
    if data.columns and all(name.isdecimal() and int(name) > 0 for name in data.columns):
        return _pick(chain(head, rows), *(int(name) - 1 for name in data.columns))
    # Most TSV corpora have no heading, so only their first row can be one.
    for index in wide if data.columns or is_strict else wide[:1]:
        if columns := find_columns(head[index], data):
            return _pick(chain(head[index + 1 :], rows), *columns)
    if data.columns or (is_strict and any(first[2:])) or _is_heading(first[:2], data, is_strict):
        raise _columns_not_found(first, data)
    return chain(head, rows)


def _is_heading(row: Row, data: DataSettings, is_strict: bool) -> bool:
    """Whether it names languages or sides. In a corpus, "it" and "es" may be a pair of words."""
    languages = (data.source_language, data.target_language)
    is_expected = any(_indices_of_language(row, language) for language in languages)
    sides = _SOURCE_NAMES + _TARGET_NAMES
    are_names = all(_language_of(cell) or cell.strip().casefold() in sides for cell in row)
    return bool(row) and are_names and (is_strict or is_expected)


def _is_wide(row: Row) -> bool:
    """Unlike a title or an empty row."""
    return sum(bool(cell.strip()) for cell in row) > 1


def _pick(rows: Iterable[Row], source: int, target: int) -> Iterator[Row]:
    for row in rows:
        yield [row[index] if index < len(row) else "" for index in (source, target)]


def _columns_not_found(names: Row, data: DataSettings) -> InvalidRequestError:
    wanted = " and ".join(data.columns or (data.source_language, data.target_language))
    found = ", ".join(f"{name!r:.30}" for name in names[:20])
    return InvalidRequestError(
        f"the columns for {wanted} are not among {found}: "
        "give --column twice, with the source's and the target's name or number"
    )


def read_tsv_rows(lines: Iterable[str], data: DataSettings) -> Iterator[Row]:
    """A file with a heading may be a spreadsheet's, with tabs and line breaks in quoted cells."""
    lines = iter(lines)
    head = list(islice(lines, HEADING_LINES))
    first = next((row for row in map(_split_cells, head) if _is_wide(row)), [])
    if not find_columns(first, data):
        return map(_split_cells, chain(head, lines))
    ended = (f"{line}\n" for line in chain(head, lines))
    return (record.cells for record in read_records(ended, "\t", width=len(first)))


def _split_cells(line: str) -> list[str]:
    """Corpora quote nothing, so the csv module would misread them. Quotes are taken for a
    spreadsheet's only if a quotation mark is doubled, or if every cell is quoted."""
    cells = line.split("\t")
    if '"' not in line:
        return cells
    all_quoted = all(map(_QUOTED_CELL.fullmatch, cells))
    return [
        cell[1:-1].replace('""', '"')
        if all_quoted or ('""' in cell and _QUOTED_CELL.fullmatch(cell))
        else cell
        for cell in cells
    ]


def read_csv_rows(lines: Iterable[str]) -> Iterator[Row]:
    lines = (f"{line}\n" for line in lines)
    head = list(islice(lines, HEADING_LINES))
    delimiter = likely_delimiters(head)[0]
    width = 0
    for record in read_records(chain(head, lines), delimiter):
        if width > 1 and any(cell.strip() for cell in record.cells[width:]):
            raise InvalidRequestError(
                f"this row has {len(record.cells)} cells, and those before it "
                f"have {width}; a cell that holds {delimiter!r} needs quotes",
                line=record.line,
            )
        width = max(width, len(record.cells))
        yield record.cells


def read_json_rows(lines: Iterable[str], data: DataSettings) -> Iterator[Row]:
    """A record may lack a side. It is an error only if none has both."""
    columns_among = lru_cache(maxsize=1024)(lambda names: find_columns(names, data))
    first_names, found_any = None, False
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            fields = dict(_text_fields(json.loads(line), ""))
        except (ValueError, RecursionError) as error:
            raise InvalidRequestError("this is not JSON, one record a line", line=number) from error
        names, texts = tuple(fields), list(fields.values())
        columns = (0, 1) if names == ("1", "2") and not data.columns else columns_among(names)
        first_names, found_any = first_names or names, found_any or bool(columns)
        yield [texts[index] for index in columns] if columns else ["", ""]
    if first_names and not found_any:
        raise _columns_not_found(first_names, data)


def _text_fields(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """By dotted names, such as Hugging Face's "translation.en". Lists count from 1."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value, start=1):
            yield from _text_fields(item, f"{path}.{name}" if path else str(name))
