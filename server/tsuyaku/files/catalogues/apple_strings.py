"""Apple's .strings files: lines of `"key" = "value";` among comments.

The libraries that read this format do not say where a value lies, and its grammar is one line.
"""

import re

from tsuyaku.files.catalogues.common.entries import Entry, Value, flat_root, join_surrogates
from tsuyaku.files.catalogues.common.monolingual import Catalogue, Syntax, extract_monolingual
from tsuyaku.files.extract import Extract, SourceFile
from tsuyaku.text.passage import malformed

_COMMENT = r"(?>/\*.*?\*/|//[^\r\n]*+)"
_GAP = rf"(?:\s|{_COMMENT})*+"
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w$/:.-]++)"""
_SKIPPED = re.compile(_GAP, re.DOTALL)
_COMMENTS = re.compile(_COMMENT, re.DOTALL)
_ENTRY = re.compile(rf"(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?;", re.DOTALL)
_ABOVE_ENTRY = re.compile(r"[ \t]*(?:\r\n|\r|\n)[ \t]*")

_ESCAPE = re.compile(r"\\(?:[Uu]([0-9A-Fa-f]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)
_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPES = str.maketrans(
    {chr(code): f"\\U{code:04X}" for code in range(32)}
    | {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": r"\\"}
)
# In InfoPlist.strings and in the string catalogue of that name, these identify the program.
BUNDLE_KEYS = re.compile(r"CFBundle(?:Name|DisplayName|Version|ShortVersionString)")


def extract(file: SourceFile) -> Extract:
    return extract_monolingual(file, Syntax(_parse))


def _parse(text: str) -> Catalogue:
    entries: list[Entry] = []
    offset = 0
    while (gap := _SKIPPED.match(text, offset)) and gap.end() < len(text):
        match = _ENTRY.match(text, gap.end())
        if not match:
            raise malformed(text, gap.end(), 'this is neither a comment nor "key" = "value";')
        entry = Entry(_decode(match["key"]), _start_with_comment(text, gap), match.end())
        if match["value"]:
            value = Value(_decode(match["value"]), *match.span("value"), _encode, is_printf=True)
            entry.value, entry.is_empty = value, not value.text
        else:  # "key"; stands for "key" = "key";
            place = match.end("key")
            entry.value = Value(entry.key, place, place, lambda text: f" = {_encode(text)}")
        entry.translatable = not BUNDLE_KEYS.fullmatch(entry.key)
        entries.append(entry)
        offset = match.end()
    return Catalogue(text, flat_root(text, entries))


def _start_with_comment(text: str, gap: re.Match[str]) -> int:
    """The comment on the line above an entry is its note for translators, and goes with it."""
    comments = list(_COMMENTS.finditer(text, *gap.span()))
    if comments and _ABOVE_ENTRY.fullmatch(text, comments[-1].end(), gap.end()):
        start = comments[-1].start()
        if gap.start() == 0 or "\n" in text[gap.start() : start]:
            return start
    return gap.end()


def _decode(written: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        unit, octal, letter = match.groups()
        if letter:
            return _CHARACTERS.get(letter, letter)
        return chr(int(unit, 16) if unit else int(octal, 8))

    text = _ESCAPE.sub(unescape, written[1:-1]) if written[0] in "\"'" else written
    return join_surrogates(text)


def _encode(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'
