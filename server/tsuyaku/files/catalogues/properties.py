"""Java's .properties files."""

import codecs
import re
from functools import partial

import javaproperties

from tsuyaku.files.catalogues.common.entries import Entry, Value, flat_root
from tsuyaku.files.catalogues.common.monolingual import Catalogue, Syntax, extract_monolingual
from tsuyaku.files.extract import Extract, SourceFile, find_lines
from tsuyaku.text.passage import malformed

MAX_ENTRY_LINES = 1000  # the parser's time grows with the square of an entry's lines

_SPACE = r"(?:[ \t\f]|\\(?:\r\n|\r|\n))*+"
_KEY = re.compile(rf"{_SPACE}(?:\\\r\n|\\.|[^ \t\f\r\n=:\\])*+{_SPACE}[=:]?{_SPACE}", re.DOTALL)
_ARGUMENT = re.compile(r"\{\d+[,}]")
_ELISION = re.compile(r"(?<=\w)'(?=\w|\{\d)")
_NEEDS_ESCAPE = re.compile(r"[\\\x00-\x1f\x7f]|\A[ =:]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def extract(file: SourceFile) -> Extract:
    found = extract_monolingual(file, Syntax(_parse, _read))
    base = file.existing or file
    if not base.data.isascii() and not _is_latin_1(base):
        return found

    # The program may read this file as Latin-1 or as UTF-8, and escapes are right in both.
    def escaped(text: str | bytes) -> str:
        return _NOT_ASCII.sub(lambda match: javaproperties.escape(match[0]), str(text))

    return Extract(found.segments, lambda translations: escaped(found.rebuild(translations)))


def _is_latin_1(file: SourceFile) -> bool:
    """Java's own rule for resource bundles: what is not valid UTF-8 is Latin-1."""
    is_utf_16 = file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return not is_utf_16 and file.data.decode(errors="ignore").encode() != file.data


def _read(file: SourceFile) -> str:
    return file.read_text("latin-1" if _is_latin_1(file) else None)


def _parse(text: str) -> Catalogue:
    _check_entry_lines(text)
    entries = []
    start = 0
    has_arguments = bool(_ARGUMENT.search(text))
    try:
        for element in javaproperties.parse(text):
            if isinstance(element, javaproperties.KeyValue):
                entries.append(_read_entry(element, start, has_arguments))
            start += len(element.source)
    except javaproperties.InvalidUEscapeError as error:
        raise malformed(text, start, str(error)) from error
    return Catalogue(text, flat_root(text, entries))


def _check_entry_lines(text: str) -> None:
    continued = 0
    for line in find_lines(text):
        continued = continued + 1 if line[1].endswith("\\") else 0
        if continued >= MAX_ENTRY_LINES:
            raise malformed(text, line.start(), f"an entry has over {MAX_ENTRY_LINES:,} lines")


def _read_entry(element: javaproperties.KeyValue, start: int, file_has_arguments: bool) -> Entry:
    line = element.source.rstrip("\r\n")
    key = _KEY.match(line)
    apostrophe = _choose_apostrophe(element.value, file_has_arguments)
    text = element.value.replace("''", "'") if apostrophe == "''" else element.value
    end = start + len(line)
    value = Value(text, start + key.end() if key else end, end, partial(_encode, apostrophe))
    start += len(line) - len(line.lstrip(" \t\f"))
    return Entry(element.key, start, end, value, is_empty=not text)


def _choose_apostrophe(message: str, file_has_arguments: bool) -> str:
    """MessageFormat, which fills in {0}, drops an apostrophe unless it is doubled."""
    if "'" in message.replace("''", ""):  # the message is not meant for it, or quotes with this
        return "'"
    if "''" in message or _ARGUMENT.search(message):
        return "''"
    # Some programs format every message, and some only those with arguments. This suits both.
    return "’" if file_has_arguments else "'"


def _encode(apostrophe: str, text: str) -> str:
    if apostrophe == "'" and _ARGUMENT.search(text):
        text = _ELISION.sub("’", text)  # l'eau would open a quotation that hides the argument
    text = text.replace("'", apostrophe)
    return _NEEDS_ESCAPE.sub(lambda match: javaproperties.escape(match[0]), text)
