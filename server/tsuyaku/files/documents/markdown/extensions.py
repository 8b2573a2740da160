"""Hides from the parser the syntax that site generators add to Markdown.

The parser reads a copy of the file in which each such construct is overwritten by CommonMark of
the same length and a like effect. So its offsets hold for the file itself.

    file   !!! note "Keep the key"       {% include footer.html %}      See {{ site.url }}.
    copy    - #      Keep the key        _________________________      See xxxxxxxxxxxxxx.
"""

import re
from dataclasses import dataclass, field

from tsuyaku.text.passage import Range

ATTRIBUTE_LIST = re.compile(rb"\{(?::| *[#.]\w| *[\w-]+=)[^{}\n`]{0,300}+\}")  # {#id .class}

_LINE_START = rb"^[ \t>]*+"
_LINE_END = rb"(?=[ \t]*+\r?$)"
# The group `title` is kept, and the rest of `marker` is overwritten.
_INDENTED_ADMONITION = re.compile(  # MkDocs: its body is indented as a list item's is
    _LINE_START + rb"(?P<marker>(?:(?:!!!|\?\?\?\+?)(?: ?[\w-]++)++|===[!+]*+(?= +\"))"
    rb'(?: +"(?P<title>[^\r\n]*)")?)' + _LINE_END,
    re.MULTILINE,
)
_ONE_LINE_ADMONITIONS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        # GitHub, Obsidian:  > [!NOTE] Title
        rb"^[ \t>]*> ?(?P<marker>\[![\w-]++\][+-]?(?: (?P<title>[^\r\n]*+))?)" + _LINE_END,
        # Docusaurus, VitePress, MyST:  :::tip Title  or  :::tip[Title]
        _LINE_START + rb"(?P<marker>:{3,}+ *+[^\s\[]*+"
        rb"(?:[ \[](?P<title>[^\r\n=\[\]{}]++)\]?" + _LINE_END + rb")?[^\r\n]*+)",
    )
]
_TRAILING_ATTRIBUTES = re.compile(
    rb"(?<=[^\s>][ \t])" + ATTRIBUTE_LIST.pattern + _LINE_END, re.MULTILINE
)
# None of these runs into a code span or a fence, so no mask can hide one's end.
_IN_PARAGRAPH = rb"(?!\n[ \t>\r]*\n|~~~)[^`]"
_OPAQUE = re.compile(
    b"|".join([
        rb"\{%-? *(?P<block>highlight|comment)\b(?:(?!```|~~~|\{%-? *(?:end)?(?P=block)).)*+"
        rb"\{%-? *end(?P=block) *-?%\}",
        rb"\{\{[<%] *highlight\b(?:(?!```|~~~|\{\{[<%]).)*+\{\{[<%] */highlight *[>%]\}\}",
        rb"\{%(?:(?!%\}|\{%)" + _IN_PARAGRAPH + rb")*+%\}",
        rb"\{\{(?:(?!\}\}|\{\{)" + _IN_PARAGRAPH + rb")*+\}\}+",
        rb"\$\$(?:(?!\$\$)" + _IN_PARAGRAPH + rb")++\$\$",
        # \( and \[ are also plain escapes, so what is between them must look like maths.
        rb"\\[(\[](?=(?:(?!\\[()\[\]])[^`]){0,200}?(?:[=^]|\\[a-z]|(?<!\\)_))"
        rb"(?:(?!\\[()\[\]])" + _IN_PARAGRAPH + rb")++\\[)\]]",
        # Tables of contents, includes and abbreviations
        rb"^(?:\[TOC\]|\[\[_?(?i:toc)_?\]\]|(?:--8<--|\*\[[^\]\n]++\]:)[^\r\n]*+)" + _LINE_END,
        ATTRIBUTE_LIST.pattern,
    ]),
    re.MULTILINE | re.DOTALL,
)  # fmt: skip
_AT_LINE_START = re.compile(rb"(?:\A|\n)[ \t>]*\Z")
_AT_LINE_END = re.compile(_LINE_END, re.MULTILINE)


@dataclass
class Masked:
    copy: bytearray
    opaque: list[Range] = field(default_factory=list)  # text that must not change, in order
    titles: set[int] = field(default_factory=set)  # where the copy has a heading and the file none


def mask_extensions(source: bytes) -> Masked:
    source = re.sub(rb"\r(?!\n)", b"\n", source)
    masked = Masked(bytearray(source))
    for match in _OPAQUE.finditer(source):
        start, end = match.span()
        begins_line = _AT_LINE_START.search(source, max(start - 80, 0), start)
        is_alone = begins_line and _AT_LINE_END.match(source, end)
        masked.copy[start:end] = (b"_" if is_alone else b"x") * (end - start)
        masked.opaque.append((start, end))
    for match in _TRAILING_ATTRIBUTES.finditer(source):
        masked.copy[match.start() : match.end()] = b" " * len(match[0])
    for match in _INDENTED_ADMONITION.finditer(source):
        _mask_admonition(masked, match, b" - #")
    for pattern in _ONE_LINE_ADMONITIONS:
        for match in pattern.finditer(source):
            _mask_admonition(masked, match, b"#")
    return masked


def _mask_admonition(masked: Masked, match: re.Match[bytes], opening: bytes) -> None:
    start, end = match.span("marker")
    title = slice(*match.span("title"))
    kept = masked.copy[title]  # empty if there is none
    masked.copy[start:end] = opening.ljust(end - start)
    if kept:
        masked.copy[title] = kept
    masked.titles.add(start + len(opening) - 1)
