"""gettext catalogues. Empty translations are filled in and marked fuzzy, and all else stays.

Libraries for the format write every entry anew, which would bury those few changes in a diff.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tsuyaku.files.extract import Extract, Segment, SourceFile, find_lines, line_end, splice
from tsuyaku.text.passage import Edit, malformed

_STRING = r'"(?:[^"\\]|\\.)*+"'
_FIELD = re.compile(rf"\s*(msgctxt|msgid_plural|msgid|msgstr(?:\[\d+\])?)?\s*((?:{_STRING}\s*)+)")
_ESCAPES = dict(zip('ntrabfv"\\', '\n\t\r\a\b\f\v"\\', strict=True))
_ESCAPED = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))")
_FOLLOWS = {  # what may come before each keyword in an entry
    "msgctxt": ("",),
    "msgid": ("", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid",),
    "msgstr[]": ("msgid_plural", "msgstr[]"),
}


@dataclass
class _Field:
    start: int
    end: int
    parts: list[str]

    @property
    def value(self) -> str:
        return "".join(self.parts)


@dataclass
class _Entry:
    comments: list[re.Match[str]] = field(default_factory=list)
    fields: dict[str, _Field] = field(default_factory=dict)

    @property
    def last_keyword(self) -> str:
        return re.sub(r"\d", "", next(reversed(self.fields), ""))


def extract(file: SourceFile) -> Extract:
    source = file.read_text()
    entries = list(_read_entries(source))
    newline = line_end(source)
    edits: list[Edit] = []
    one_form = False
    blanks: list[tuple[str, _Field, str]] = []  # keyword, field and the text to translate
    for entry in entries:
        fields = entry.fields
        if not fields["msgid"].value and "msgctxt" not in fields and "msgstr" in fields:
            one_form = re.search(r"nplurals\s*=\s*1\b", fields["msgstr"].value) is not None
            edits += _declare_utf8(source, fields["msgstr"])
        singular = fields["msgid"].value
        plural = fields.get("msgid_plural", fields["msgid"]).value
        empty = [
            (keyword, each, singular if keyword == "msgstr[0]" and not one_form else plural)
            for keyword, each in fields.items()
            if keyword.startswith("msgstr") and singular and not each.value
        ]
        blanks += empty
        edits += _mark_fuzzy(entry, newline) if empty else []

    def rebuild(translations: Sequence[str]) -> str:
        filled = [
            (blank.start, blank.end, _write_field(keyword, translation, newline))
            for (keyword, blank, _), translation in zip(blanks, translations, strict=True)
        ]
        return splice(source, [*edits, *filled])

    return Extract([Segment(text) for *_, text in blanks], rebuild)


def _read_entries(source: str) -> Iterator[_Entry]:
    entry = _Entry()
    for line in find_lines(source):
        text = line[1].strip()
        if not text:
            continue
        match = None if text.startswith("#") else _FIELD.fullmatch(text)
        if not match and not text.startswith("#"):
            raise malformed(
                source,
                line.start(),
                f"{text[:40]!r} is neither a keyword with a quoted string nor a comment",
            )
        if entry.last_keyword.startswith("msgstr") and (
            not match or match[1] in ("msgctxt", "msgid")
        ):
            yield entry
            entry = _Entry()
        if not match:
            # The comments so far belong to an obsolete entry, if this line is one of its.
            is_obsolete = text.startswith("#~")
            entry.comments = [] if is_obsolete else entry.comments
            entry.comments += [] if is_obsolete or entry.fields else [line]
            continue
        keyword = match[1] or next(reversed(entry.fields), "")
        if match[1]:
            if (
                keyword in entry.fields
                or entry.last_keyword not in _FOLLOWS[re.sub(r"\d", "", keyword)]
            ):
                raise malformed(
                    source,
                    line.start(),
                    f"{keyword} cannot follow {entry.last_keyword or 'nothing'}",
                )
            entry.fields[keyword] = _Field(line.start(), line.end(1), [])
        elif not keyword:
            raise malformed(source, line.start(), "a string has no keyword before it")
        entry.fields[keyword].end = line.end(1)
        entry.fields[keyword].parts += [
            _ESCAPE.sub(_unescape, each[1:-1]) for each in re.findall(_STRING, match[2])
        ]
    if entry.last_keyword.startswith("msgstr"):
        yield entry
    elif entry.fields:
        raise malformed(
            source, entry.fields[next(reversed(entry.fields))].start, "the last entry has no msgstr"
        )


def _unescape(match: re.Match[str]) -> str:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return _ESCAPES.get(letter, letter)
    return chr(int(octal, 8) if octal else int(hexadecimal, 16))


def _write_field(keyword: str, value: str, newline: str) -> str:
    """On one line, or on one for each line of the text, as gettext writes it."""
    lines = re.findall(r".*\n|.+", value)
    lines = ["", *lines] if len(lines) > 1 else [value]
    return f"{keyword} " + newline.join(f'"{line.translate(_ESCAPED)}"' for line in lines)


def _mark_fuzzy(entry: _Entry, newline: str) -> list[Edit]:
    flags = [line for line in entry.comments if line[1].lstrip().startswith("#,")]
    if any("fuzzy" in re.split(r"[\s,]+", line[1]) for line in flags):
        return []
    if flags:
        place = flags[-1].start() + flags[-1][1].index("#,") + 2
        return [(place, place, " fuzzy,")]
    previous = [line.start() for line in entry.comments if line[1].startswith("#|")]
    place = min([*previous, *(each.start for each in entry.fields.values())])
    return [(place, place, f"#, fuzzy{newline}")]


def _declare_utf8(source: str, header: _Field) -> list[Edit]:
    declared = re.compile(r"(?<=charset=)(?!utf-?8)[\w-]+", re.IGNORECASE)
    return [
        (*match.span(), "UTF-8") for match in declared.finditer(source, header.start, header.end)
    ]
