"""Reads a PO file with polib, and finds the ranges of its entries.

polib would write every entry anew, which would bury the few changes in a diff.
"""

import codecs
import re
from dataclasses import dataclass
from functools import partial

import polib

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, flat_root
from tsuyaku.files.extract import SourceFile, find_lines
from tsuyaku.text.passage import Range, malformed

_STRING = r'"(?:[^"\\\r\n]|\\[^\r\n])*+"'
_LINE = re.compile(rf"(?:(msgctxt|msgid_plural|msgid|msgstr(?:\[\d\])?)\s*)?({_STRING})")
_GAP = r"(?:\s|#~)*+"  # each line of an obsolete entry begins with #~
_STRINGS = rf"(?:{_GAP}{_STRING})++"
_SOURCE_FIELDS = rf"(?:{_GAP}(?:msgctxt|msgid_plural|msgid){_STRINGS})++{_GAP}"
_FIELDS = re.compile(rf"{_SOURCE_FIELDS}((?:{_GAP}msgstr(?:\[\d\])?{_STRINGS})++)")
_HEADER = re.compile(rf'^[ \t]*+(?=msgid\s*+""\s*+msgstr[\s"]){_FIELDS.pattern}', re.MULTILINE)
_CHARSET = re.compile(rb"(?i)Content-Type:[^\"]{0,40}charset=(?!CHARSET|utf-?(?:16|32))([\w.:-]+)")
_ESCAPE = re.compile(r"((?:\\(?:[0-3][0-7]{2}|[0-7]{1,2}|x[0-9A-Fa-f]{2}|a))++)|\\.")
_UNUSUAL_LINE_BREAK = re.compile("[\v\f\x1c-\x1e\x85\u2028\u2029]")


@dataclass(slots=True)
class PoEntry:
    fields: polib.POEntry
    start: int  # of its comments
    fields_start: int
    translations: Range  # from its first msgstr to its end

    @property
    def identity(self) -> tuple[str, str]:
        return self.fields.msgid, repr(self.fields.msgctxt)

    @property
    def end(self) -> int:
        return self.translations[1]

    @property
    def forms(self) -> dict[int, str]:
        return self.fields.msgstr_plural or {0: self.fields.msgstr}


@dataclass(frozen=True)
class PoFile:
    text: str
    metadata: dict[str, str]
    header: Range | None  # of the header's msgstr
    entries: list[PoEntry]

    def as_tree(self) -> Entry:
        """For merging. The header stands first, so that what is added comes after it."""
        entries = [Entry("", *self.header, optional=True)] if self.header else []
        for each in self.entries:
            key, variant = each.identity
            is_obsolete = bool(each.fields.obsolete)
            entries.append(Entry(key, each.start, each.end, variant=variant, optional=is_obsolete))
        return flat_root(self.text, entries)


def read_po(file: SourceFile) -> PoFile:
    declared = _CHARSET.search(file.data)
    charset = declared[1].decode() if declared else None
    text = file.read_text(charset)
    encoding = file.choose_encoding(charset)
    if not codecs.lookup(encoding).name.startswith("utf"):
        text = _decode_byte_escapes(text, encoding)  # they would be wrong in UTF-8
    return parse_po(text)


def parse_po(text: str) -> PoFile:
    lines = list(find_lines(text))
    # polib gives the first entry no line number, so another goes in front.
    cleaned = ['#~ msgid "-"', '#~ msgstr ""', *(_for_polib(text, line) for line in lines)]
    try:
        parsed = polib.pofile("\n".join(cleaned), encoding="utf-8")
    except OSError as error:
        number = re.search(r"line (\d+)", str(error))
        line = int(number[1]) - 2 if number else None  # polib gives it only in its message
        raise InvalidRequestError("this cannot follow what comes before it", line) from error
    if parsed[0].msgstr:
        raise InvalidRequestError("the first string has no keyword before it")
    entries = [_locate(text, lines, fields, fields.linenum - 3) for fields in parsed[1:]]
    # polib keeps the header apart. An empty msgid that it lists has a context.
    with_context = {each.translations for each in entries if not each.fields.msgid}
    candidates = (match.span(1) for match in _HEADER.finditer(text))
    header = next((each for each in candidates if each not in with_context), None)
    return PoFile(text, parsed.metadata, header, entries)


def _for_polib(text: str, line: re.Match[str]) -> str:
    """polib takes an unclosed string for a whole one, and knows no escapes of bytes."""
    content = line[1].strip()
    prefix = "#~ " if content.startswith("#~") else ""
    match = _LINE.fullmatch(content.removeprefix("#~").lstrip())
    if match:
        string = _UNUSUAL_LINE_BREAK.sub(r"\\n", _decode_byte_escapes(match[2], "utf-8"))
        return f"{prefix}{match[1] or ''} {string}"
    if content and not content.startswith("#"):
        problem = f"{content[:40]!r} is neither a keyword with a quoted string nor a comment"
        raise malformed(text, line.start(), problem)
    return ""


def _decode_byte_escapes(text: str, encoding: str) -> str:
    return _ESCAPE.sub(partial(_decode_escape, encoding), text) if "\\" in text else text


def _decode_escape(encoding: str, match: re.Match[str]) -> str:
    if not match[1]:
        return match[0]
    data = match[1].encode().decode("unicode_escape").encode("latin-1")
    return polib.escape(data.decode(encoding, "replace"))


def _locate(text: str, lines: list[re.Match[str]], fields: polib.POEntry, index: int) -> PoEntry:
    fields_start = lines[index].start()
    match = _FIELDS.match(text, fields_start)
    if not match:
        raise malformed(text, fields_start, "this entry has no msgstr")
    if bool(fields.msgid_plural) != bool(fields.msgstr_plural):
        raise malformed(text, fields_start, "msgid_plural and msgstr[0] must go together")
    while index and re.match(r"\s*#(?!~[^|])", lines[index - 1][1]):
        index -= 1
    return PoEntry(fields, lines[index].start(), fields_start, match.span(1))


def write_field(keyword: str, value: str, newline: str) -> str:
    """On one line, or on one for each line of the text, as gettext writes it."""
    lines = re.findall(r".*\n|.+", value.replace("\0", ""))
    lines = ["", *lines] if len(lines) > 1 else lines or [""]
    return f"{keyword} " + newline.join(f'"{polib.escape(line)}"' for line in lines)
