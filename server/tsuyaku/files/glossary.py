"""Glossaries in TBX, CSV or TSV. A table has two columns and perhaps comments, or a heading."""

import re
from collections.abc import Sequence
from io import BytesIO, StringIO
from pathlib import Path
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import naming_errors, read_text
from tsuyaku.files.tables.records import likely_delimiters, read_records
from tsuyaku.files.tmx import Variants, read_tbx
from tsuyaku.messages import AUTO
from tsuyaku.text.languages import find_language, same_language

HEADING_ROWS = 10  # among which the heading is looked for, below any title

_NOUN = r"(?:[ _-]?(?:terms?|text|word|lang\w*))?"
_SOURCE_HEADING = re.compile(rf"(?:source|src|from|original){_NOUN}|terms?", re.IGNORECASE)
_TARGET_HEADING = re.compile(rf"(?:target|tgt|trg|to){_NOUN}|translations?", re.IGNORECASE)
_TITLE = re.compile(r"glossa|terminolog|\bterm(?:s|base| list)\b|vocabulary|用語", re.IGNORECASE)
_ADD_HEADING = "add a heading with the columns source and target"


class GlossaryRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Table(NamedTuple):
    rows: list[GlossaryRow]
    source: int  # the columns
    target: int
    other_languages: Sequence[int] = ()


class GlossaryFile:
    """Read once, for any number of language pairs."""

    def __init__(self, path: Path) -> None:
        self._path, self._concepts, self._rows = path, None, []
        with naming_errors(path):
            if re.match(r"\s*<(?:[?!]|martif|tbx|tmx)", text := read_text(path)):
                self._concepts = _read_concepts(text)
            else:
                self._rows = _read_rows(text, path)

    def terms(self, source: str | None = None, target: str | None = None) -> dict[str, str]:
        """A term with no target is not translated. The languages choose among headed columns."""
        source = None if source == AUTO else source
        with naming_errors(self._path):
            if self._concepts is not None:
                return _terms_of_concepts(self._concepts, source, target)
            return _entries(
                _under_heading(self._rows, source, target) or _without_heading(self._rows)
            )

    def terms_if_any(self, source: str, target: str) -> dict[str, str]:
        """For a server, whose glossary need not have every language."""
        try:
            return self.terms(source, target)
        except LanguageMissingError:
            return {}


class LanguageMissingError(InvalidRequestError):
    """The glossary is sound, but has no terms for these languages."""


def read_glossary(
    path: Path, source_language: str | None = None, target_language: str | None = None
) -> dict[str, str]:
    return GlossaryFile(path).terms(source_language, target_language)


def _read_concepts(text: str) -> list[Variants]:
    if re.search(r"<tmx\b", text[:2000]):
        raise InvalidRequestError("this is a translation memory: give it as --memory")
    # The text is decoded already, whatever encoding it declares.
    return list(read_tbx(BytesIO(re.sub(r"\A\s*<\?xml[^>]*>", "", text).encode())))


def _terms_of_concepts(
    concepts: list[Variants], source: str | None, target: str | None
) -> dict[str, str]:
    """Every synonym in the source language gets the first term in the target language."""
    terms: dict[str, str] = {}
    for concept in concepts:
        targets = [term for tag, term in concept if target and same_language(tag, target)]
        for tag, term in concept if targets else ():
            if same_language(tag, source) if source else not same_language(tag, target or ""):
                terms.setdefault(" ".join(term.split()), " ".join(targets[0].split()))
    if not terms:
        found = ", ".join(sorted({tag for each in concepts for tag, _ in each})[:20]) or "none"
        raise LanguageMissingError(f"no term has both languages; its languages are {found}")
    return terms


def _read_rows(text: str, path: Path) -> list[GlossaryRow]:
    """The rows that hold anything."""
    if "\0" in text:
        raise InvalidRequestError("this is not a text file; save the glossary as CSV")
    lines = StringIO(text, newline=None).readlines()
    declared = re.match(r'"?sep=(.)', text)
    lines = ["\n" if line.startswith(("# ", "sep=", '"sep=', "```")) else line for line in lines]
    delimiter = declared[1] if declared else _choose_delimiter(lines, path)
    rows = (
        GlossaryRow(record.line, [" ".join(cell.split()) for cell in record.cells])
        for record in read_records(lines, delimiter)
    )
    return [row for row in rows if row.filled]


def _choose_delimiter(lines: Sequence[str], path: Path) -> str:
    """No term holds a tab, so a tab wins a tie."""
    best = likely_delimiters(lines)
    if "\t" in best or (path.suffix.lower() == ".tsv" and any("\t" in line for line in lines)):
        return "\t"
    if len(best) > 1:
        raise InvalidRequestError(
            f"its columns may be divided by {best[0]!r} or by {best[1]!r}; {_ADD_HEADING}"
        )
    return best[0]


def _under_heading(rows: list[GlossaryRow], source: str | None, target: str | None) -> Table | None:
    """Only the first row of several cells can be a heading for other languages than the job's.

    Further down, such a row is a term: "it,es" is English and German as well as two codes.
    """
    first = next((row for row in rows if len(row.filled) > 1), None)
    for index, row in enumerate(rows[:HEADING_ROWS]):
        languages = {i: tag for i in row.filled if (tag := find_language(row.cells[i]))}
        sources = _columns(row, _SOURCE_HEADING, languages, source)
        targets = _columns(row, _TARGET_HEADING, languages, target)
        others = [column for column in languages if column not in (*sources, *targets)]
        recognised = len({*sources, *targets}) + len({languages[column] for column in others})
        if row is first and recognised > 1:
            # A language that is not known in advance gets the one column that is left.
            if not sources and not source and len(others) == (1 if targets or target else 2):
                sources = [others.pop(0)]
            if not targets and not target and len(others) == 1:
                targets = [others.pop()]
            if len(sources) != 1:
                raise _heading_error(row, source or "the source language")
            if len(targets) != 1:
                raise _heading_error(row, target or "the target language")
        elif not (len(sources) == len(targets) == 1 and sources != targets):
            continue
        elif {row.cell(sources[0]).lower(), row.cell(targets[0]).lower()} & {"from", "to"}:
            continue  # below other rows, "to,en" is a term
        terms = [each for each in rows[index + 1 :] if each.cells != row.cells]
        return Table(terms, sources[0], targets[0], others)
    return None


def _columns(
    row: GlossaryRow, heading: re.Pattern[str], languages: dict[int, str], language: str | None
) -> list[int]:
    """Those headed with the word, or else with this very tag (pt-BR), or else with the language."""
    by_word = [index for index in row.filled if heading.fullmatch(row.cells[index])]
    if by_word or not language:
        return by_word[:1]
    exact = [index for index, tag in languages.items() if tag == find_language(language)]
    return exact or [index for index, tag in languages.items() if same_language(tag, language)]


def _heading_error(row: GlossaryRow, language: str) -> InvalidRequestError:
    heading = ", ".join(filter(None, row.cells))
    return LanguageMissingError(
        f"the heading ({heading:.100}) has no single column "
        f"for {language}; if this row is a term, {_ADD_HEADING}",
        line=row.line,
    )


def _without_heading(rows: list[GlossaryRow]) -> Table:
    """The terms are in the two columns that hold anything, wherever those are."""
    wide = [row for row in rows if len(row.filled) > 1]
    source = min((row.filled[0] for row in wide or rows), default=0)
    target = min((row.filled[1] for row in wide), default=source + 1)
    while rows and rows[0].filled[-1] < source:  # a title in the margin
        rows = rows[1:]
    if wide and _may_be_title(*rows[:2]):
        raise InvalidRequestError(
            f"{rows[0].cell(source)!r:.60} may be a title or a term; {_ADD_HEADING}",
            line=rows[0].line,
        )
    if rows and not wide and _TARGET_HEADING.fullmatch(rows[0].cell(source)):
        raise InvalidRequestError(f"it has no source terms; {_ADD_HEADING}", line=rows[0].line)
    # A comma inside one term widens only its own row. A column of comments widens them all.
    has_comments = len(wide) > 1 and len({len(row.cells) for row in wide}) == 1
    for row in rows:
        if not (has_comments or set(row.filled) <= {source, target}):
            raise InvalidRequestError(
                f"expected a term and its target, and there is a third column; "
                f"quote a term that holds the delimiter, or {_ADD_HEADING}",
                line=row.line,
            )
    return Table(rows, source, target)


def _may_be_title(first: GlossaryRow, second: GlossaryRow | None = None) -> bool:
    if len(first.filled) > 1 or second is None:
        return False
    return second.line > first.line + 1 or bool(_TITLE.search("".join(first.cells)))


def _entries(table: Table) -> dict[str, str]:
    entries: dict[str, str] = {}
    for row in table.rows:
        source, target = row.cell(table.source), row.cell(table.target)
        is_for_other_languages = not (source and target) and any(
            map(row.cell, table.other_languages)
        )
        if is_for_other_languages or not (source or target):
            continue
        if not source:
            raise InvalidRequestError("the source term is missing", line=row.line)
        if entries.setdefault(source, target or source) != (target or source):
            raise InvalidRequestError(
                f"{source!r} already has the target {entries[source]!r}", line=row.line
            )
    return entries
