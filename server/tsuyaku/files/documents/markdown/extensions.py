"""Hides from the parser the syntax that site generators add to Markdown.

The parser reads a copy of the file in which each such construct is overwritten by CommonMark of
the same length and a like effect. So its offsets hold for the file itself.

    file   !!! note "Keep the key"       {% include footer.html %}      See {{ site.url }}.
    copy    - #      Keep the key        _________________________      See {xxxxxxxxxxxx}.
"""

import re
from typing import NamedTuple

from tsuyaku.files.documents.markdown.components import mask_components
from tsuyaku.text.passage import Range

ATTRIBUTE_LIST = re.compile(r"\{(?::| *[#.]\w| *[\w-]+=)[^{}\n`]{0,300}+\}")  # {#id .class}

_LINE_START = r"^[ \t>]*+(?:[-*] ++)?"
_LINE_END = r"(?=[ \t]*+\r?$)"
_REST_OF_LINE = r"[^\r\n]*+"

# The colon that begins a definition, which is indented as a list item is
_DEFINITION = re.compile(r"^[ \t>]*+(?::[ \t]++(?=\S))++", re.MULTILINE)
# Each pattern, and what its group `marker` is overwritten by. The group `title` is kept.
_ADMONITIONS = {
    # MkDocs:  !!! note "Title"  or  === "Tab". The body is indented as a list item's is.
    rf'{_LINE_START}(?P<marker>(?:(?:!!!|\?\?\?\+?)(?: ?[\w-]++)++|===[!+]*+(?= +"))'
    rf'(?: +"(?P<title>[^\r\n]*)")?){_LINE_END}': " - #",
    # MkDocs:  /// note | Title
    rf"{_LINE_START}(?P<marker>/{{3,}}+(?: *+[\w-]++(?: *+\| *+(?P<title>{_REST_OF_LINE}))?)?)"
    rf"{_LINE_END}": "#",
    # GitHub, Obsidian:  > [!NOTE] Title
    rf"^[ \t>]*> ?(?P<marker>\[![\w-]++\][+-]?(?: (?P<title>{_REST_OF_LINE}))?){_LINE_END}": "#",
    # Docusaurus, VitePress, MyST:  :::tip Title  or  :::tip[Title]
    rf"{_LINE_START}(?P<marker>:{{3,}}+ *+[^\s\[]*+"
    rf"(?:(?: |(?P<bracket>\[))(?P<title>[^\r\n={{}}]+)(?(bracket)\]){_LINE_END})?"
    rf"{_REST_OF_LINE})": "#",
}


def _enclosed(opening: str, closing: str, *, spans_paragraphs: bool = False) -> str:
    """It runs into no fence, and within a paragraph into no code span, so it hides no end of one.

    Stopping at the next opening keeps the time linear where nothing is closed.
    """
    stops = "```|~~~" if spans_paragraphs else r"`|~~~|\n[ \t>\r]*\n"
    return rf"{opening}(?:(?!{stops}|{opening}|{closing}).)*+{closing}"


_CODE_TAGS = "(?:highlight|codeblock|comment|mermaid|katex|math)"
_OPAQUE = re.compile(
    "|".join([
        # Liquid, Hugo and kramdown blocks that hold no prose
        _enclosed(
            rf"(?<!`)\{{(?:%-?|\{{[<%]) *{_CODE_TAGS}\b",
            rf"\{{(?:%-? *end|\{{[<%] */ *){_CODE_TAGS} *[->]?%?\}}+",
            spans_paragraphs=True,
        ),
        _enclosed(r"(?<!`)\{::comment\}", r"\{:/(?:comment)?\}", spans_paragraphs=True),
        _enclosed(r"\{%", r"%\}"),
        _enclosed(r"\{\{", r"\}\}+"),
        # Maths. \( and \[ are also plain escapes, so what follows them must look like maths.
        _enclosed(r"\$\$", r"\$\$"),
        r"(?=\\[(\[](?:(?!\\[()\[\]])[^`]){0,200}?(?:[=^]|\\[a-z]|(?<!\\)_))"
        + _enclosed(r"\\[(\[]", r"\\[)\]]"),
        _enclosed(r"^\\begin\{[a-z]+\*?\}", r"^\\end\{[a-z]+\*?\}"),
        # JavaScript, which Docusaurus allows in any page
        r"""^import (?:[\w\s{},*]{1,500}? from )?["'][^"'\s]++["'];?""" + _LINE_END,
        r"^export (?:const \w+ =|(?:default )?function\b)"
        rf"{_REST_OF_LINE}(?:\r?\n(?![ \t]*+(?:```|~~~|\r?$)){_REST_OF_LINE})*+",
        # MDX's comments
        _enclosed(r"\{/\*", r"\*/\}"),
        # Tables of contents, includes, abbreviations, and MyST's targets and options
        r"^(?:\[TOC\]|\[\[_?(?i:toc)_?\]\]|\([\w:-]++\)=|"
        rf"(?:--8<--|\*\[[^\]\n]++\]:|:(?:class|name|label|width|align): ){_REST_OF_LINE})"
        + _LINE_END,
        # The tag of an element whose content is Markdown, and not HTML
        r"^<(?:div|section)(?=[^<>\n]*? markdown[ =>])(?:(?!translate)[^<>\n])*+>" + _LINE_END,
        r"(?<=^:   )(?:<!--[^\n]*?--> *+)++",  # in a definition, these begin no block of HTML
        r"(?<!\+)\+\+(?:[\w-]++\+)++\+",  # keys: ++ctrl+c++
        r"(?<= )\^[A-Za-z\d-]++" + _LINE_END,  # Obsidian's name for a block
        rf"(?P<attributes>{ATTRIBUTE_LIST.pattern})",
    ]),
    re.MULTILINE | re.DOTALL,
)  # fmt: skip
_AT_LINE_START = re.compile(r"(?:\A|\n)[ \t>]*\Z")
_AT_LINE_END = re.compile(_LINE_END, re.MULTILINE)
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")


class HiddenExtensions(NamedTuple):
    copy: str
    opaque: list[Range]  # text that must not change, in order
    titles: set[int]  # where the copy has a heading, and the file an admonition


def mask_extensions(source: str) -> HiddenExtensions:
    opaque: list[Range] = []
    titles: set[int] = set()

    def mask_opaque(match: re.Match[str]) -> str:
        opaque.append(match.span())
        return _stand_in(match)

    def mask_admonition(match: re.Match[str]) -> str:
        opening, (start, end) = _ADMONITIONS[match.re.pattern], match.span("marker")
        titles.add(start + len(opening) - 1)
        if match["title"]:
            opening = opening.ljust(match.start("title") - start) + match["title"]
        return match.string[match.start() : start] + opening.ljust(end - start)

    copy = _OPAQUE.sub(mask_opaque, _LONE_CARRIAGE_RETURN.sub("\n", source))
    copy = mask_components(source, copy, opaque)
    copy = _DEFINITION.sub(lambda match: match[0].replace(":", "-"), copy)
    for pattern in _ADMONITIONS:
        copy = re.sub(pattern, mask_admonition, copy, flags=re.MULTILINE)
    return HiddenExtensions(copy, sorted(opaque), titles)


def _stand_in(match: re.Match[str]) -> str:
    source, (start, end) = match.string, match.span()
    if _AT_LINE_END.match(source, end):
        if _AT_LINE_START.search(source, max(start - 80, 0), start):
            return "_" * (end - start)  # a thematic break, which ends a paragraph
        if (match["attributes"] or match[0][0] == "^") and source[start - 1] in " \t":
            return " " * (end - start)  # the block's own, so no part of its text
    # Emphasis depends on whether a letter or punctuation stands beside it.
    return "{" + "x" * (end - start - 2) + "}"
