"""Glossaries as people keep them: CSV or TSV, perhaps with a title and headings."""

import csv
import io
import re
from itertools import dropwhile
from pathlib import Path

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import read_text

_SOURCE_HEADING = re.compile(
    r"(?:source|src|from|original)(?:[ _-]?(?:term|text|word|lang\w*))?|terms?"
)
_TARGET_HEADING = re.compile(
    r"(?:target|tgt|trg|to)(?:[ _-]?(?:term|text|word|lang\w*))?|translation"
)
_TITLE = re.compile(r"glossa|terminolog|\bterm(?:s|base| list)\b|vocabulary|用語", re.IGNORECASE)
_LANGUAGE_NAMES = {
    **{"english": "en", "german": "de", "deutsch": "de", "french": "fr", "japanese": "ja"},
    **{"chinese": "zh", "spanish": "es", "italian": "it", "portuguese": "pt", "dutch": "nl"},
    **{"romanian": "ro", "russian": "ru", "korean": "ko", "polish": "pl"},
}


def read_glossary(
    path: Path, source_language: str | None = None, target_language: str | None = None
) -> dict[str, str]:
    """A term with no target is not translated. The languages choose among headed columns."""
    rows = _read_rows(path)
    columns = (0, 1)
    for index, (_, cells) in enumerate(rows[:5]):
        if headed := _columns_by_heading(cells, source_language, target_language):
            rows, columns = rows[index + 1 :], headed
            break
    else:
        rows = list(dropwhile(lambda row: _is_title(row[1]), rows))
    entries: dict[str, str] = {}
    for line, cells in rows:
        source, target = (cells[column] if column < len(cells) else "" for column in columns)
        if not source:
            raise InvalidRequestError(f"{path}, line {line}: the source term is missing")
        if entries.setdefault(source, target or source) != (target or source):
            raise InvalidRequestError(
                f"{path}, line {line}: {source!r} already has the target {entries[source]!r}"
            )
    return entries


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    lines = io.StringIO(read_text(path).replace("\0", ""), newline=None).readlines()
    lines = ["\n" if line.startswith(("# ", "sep=", "```")) else line for line in lines]
    unquoted = [re.sub('"[^"]*"', "", line) for line in lines[:200]]
    delimiter = max("\t;,|", key=lambda each: sum(each in line for line in unquoted))
    if path.suffix.lower() == ".tsv" and any("\t" in line for line in unquoted):
        delimiter = "\t"
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InvalidRequestError(f"{path}, line {reader.line_num}: {error}") from error
    rows = [(line, cells) for line, cells in rows if any(cells)]
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(line, cells[margin:]) for line, cells in rows]


def _is_title(cells: list[str]) -> bool:
    """With no heading below it, only its words tell a title from a term that is to be kept."""
    return not any(cells[1:]) and bool(_TITLE.search(cells[0]))


def _columns_by_heading(
    cells: list[str], source: str | None, target: str | None
) -> tuple[int, int] | None:
    sources, targets = (
        [index for index, cell in enumerate(cells) if heading.fullmatch(cell.lower())]
        for heading in (_SOURCE_HEADING, _TARGET_HEADING)
    )
    if sources and targets:
        return sources[0], targets[0]
    columns = {code: index for index, cell in enumerate(cells) if (code := _language(cell))}
    if len(columns) < 2:
        return None
    first, second = (columns.pop(_language(asked or ""), None) for asked in (source, target))
    others = iter(columns.values())
    return next(others) if first is None else first, next(others) if second is None else second


def _language(heading: str) -> str:
    code = _LANGUAGE_NAMES.get(heading.lower()) or re.sub(r"[-_]\w{2,4}$", "", heading.lower())
    return code if code in _LANGUAGE_NAMES.values() else ""
