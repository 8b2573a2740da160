"""Writes a translated paragraph as Markdown with the same structure as its source.

Whether a * or a [ is markup depends on all that surrounds it, so the parser decides: the paragraph
is written in the plainest style first, and in a more cautious one if it then parses differently.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tsuyaku.files.documents.inline import InlineRole, InlineTag, Placed, Text
from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.parser import parse_fragment
from tsuyaku.files.documents.markdown.reading import EMPHASIS_TAGS, MarkdownParagraph, Place, Span


class Style(NamedTuple):
    escapes_punctuation: bool = False
    spaces_emphasis: bool = False  # CommonMark sees no emphasis in **Note:**text
    emphasis_as_html: bool = False
    joins_lines: bool = False
    opens_with_space: bool = False  # a paragraph that opens with <!-- would be a block of HTML


_STYLES = (
    Style(),
    Style(escapes_punctuation=True),
    Style(spaces_emphasis=True),
    Style(escapes_punctuation=True, spaces_emphasis=True),
    Style(escapes_punctuation=True, emphasis_as_html=True),
    Style(escapes_punctuation=True, emphasis_as_html=True, joins_lines=True),
    Style(escapes_punctuation=True, emphasis_as_html=True, joins_lines=True, opens_with_space=True),
)

# The check of the structure would miss these: it compares no text, and drops each line's >.
_ALWAYS_ESCAPED = re.compile(r"\\(?![\w ])|\\(?=_)|&(?=#?\w+;)|(?<= )#(?=#*\Z)|^>")
_PUNCTUATION = re.compile(
    r"(?P<address>https?://[\w/.~&=?#%+:-]++)"
    r"|[\\`*_\[\]<~$|{]|&(?=#?\w+;)|[!#]\Z|^[-+=:!?>#(]|(?:(?<=^\d)|(?<=\d\d))[.)](?!\S)"
)
# Before these, MkDocs takes a backslash for text.
_REFERENCES = {"<": "&lt;", "&": "&amp;"} | {each: f"&#{ord(each)};" for each in "~$=:?"}
_SPACE = "&#32;"
_WRAP = re.compile(r"(?<![ \t])[ \t]*+[\r\n]\s*+")
_CONTAINER_PREFIX = re.compile(r"(?:\r\n?|\n)[ \t>]*")


@dataclass(frozen=True)
class Writer:
    source: str
    labels: Collection[str]
    translations: Mapping[MarkdownParagraph, str]

    def write(self, paragraph: MarkdownParagraph) -> str | None:
        """None if no style keeps the structure."""
        original = self.source[paragraph.start : paragraph.end]
        if all(self._is_unchanged(each) for each in (paragraph, *paragraph.alt_texts)):
            return original
        for style in _STYLES:
            written = self._write(paragraph, style)
            after = self._structure(written, paragraph.place, style)
            # Indented deeply enough, even "- a" goes on with the paragraph of the line above.
            for text, indent in ((original, 4), (_SPACE + original, 10)):
                if after == self._structure(text, paragraph.place, style, indent):
                    return written
        return None

    def _is_unchanged(self, paragraph: MarkdownParagraph) -> bool:
        return self._translation(paragraph) == str(paragraph.markup)

    def _translation(self, paragraph: MarkdownParagraph) -> str:
        return self.translations.get(paragraph) or str(paragraph.markup)

    def _write(self, paragraph: MarkdownParagraph, style: Style) -> str:
        line_breaks = iter(() if style.joins_lines else paragraph.line_breaks)
        escapes = str.maketrans(paragraph.escapes)
        if style.escapes_punctuation and paragraph.place is Place.BLOCK:
            escapes[ord("|")] = "&#124;"  # above a line of hyphens, even \| may begin a table
        parts = [_SPACE if style.opens_with_space else ""]
        content_starts: list[int] = []  # in `parts`, of each open span
        pieces = list(paragraph.markup.read(self._translation(paragraph).strip(" \t\r\n")))
        for before, piece, after in zip([None, *pieces], pieces, [*pieces[1:], None], strict=False):
            match piece:
                case Text(text):
                    if isinstance(before, Placed) and before.item.kind == "HardBreak":
                        text = text.lstrip()
                    lines = [_escape(line, escapes, style) for line in _WRAP.split(text)]
                    text = lines[0] + "".join(next(line_breaks, " ") + line for line in lines[1:])
                    if style.spaces_emphasis and _is_emphasis(before, InlineRole.CLOSES):
                        text = re.sub(r"\A(?=\w)", " ", text)
                    if style.spaces_emphasis and _is_emphasis(after, InlineRole.OPENS):
                        text = re.sub(r"(?<=\w)\Z", " ", text)
                    parts.append(text)
                case InlineTag(markup):
                    parts.append(markup)
                case Placed(span, InlineRole.OPENS):
                    parts.append(self._opening(span, style))
                    content_starts.append(len(parts))
                case Placed(span, InlineRole.CLOSES):
                    first = content_starts.pop()
                    content = "".join(parts[first:]) if span.label else ""
                    parts.append(self._closing(span, content, style))
                case Placed(span) if span.alt_text and not self._is_unchanged(span.alt_text):
                    content = self._write(span.alt_text, style)
                    parts += self._opening(span, style), content
                    parts.append(self._closing(span, content, style))
                case Placed(span):
                    parts.append(self.source[span.start : span.end])
        return "".join(parts)

    def _opening(self, span: Span, style: Style) -> str:
        if style.emphasis_as_html and span.kind in EMPHASIS_TAGS:
            return f"<{EMPHASIS_TAGS[span.kind]}>"
        return self.source[span.start : span.content_start]

    def _closing(self, span: Span, content: str, style: Style) -> str:
        if style.emphasis_as_html and span.kind in EMPHASIS_TAGS:
            return f"</{EMPHASIS_TAGS[span.kind]}>"
        closing = self.source[span.content_end : span.end]
        if span.label and (content != span.label or style.escapes_punctuation):
            attributes = closing.partition("]")[2].removeprefix("[]")
            return f"][{span.label}]{attributes}"
        return closing

    def _structure(
        self, text: str, place: Place, style: Style, indent: int = 4
    ) -> Counter[tuple[str, str]]:
        """What the text holds besides words, in any order."""
        alone = place.value.format(_CONTAINER_PREFIX.sub("\n" + " " * indent, text))
        masked = mask_extensions(alone)
        found = Counter({("Opaque", ""): len(masked.opaque)})
        for kind, value, *_ in parse_fragment(masked.copy, self.labels):
            if kind in ("Link", "Image"):
                found[kind, value["dest_url"]] += 1
            elif kind.lstrip("/") in EMPHASIS_TAGS and style.emphasis_as_html:
                found["InlineHtml", ""] += 1
            elif kind not in ("Text", "SoftBreak"):
                found[kind, value if kind in ("Code", "InlineMath") else ""] += 1
        return found


def _is_emphasis(piece: object, role: InlineRole) -> bool:
    return isinstance(piece, Placed) and piece.role is role and piece.item.kind in EMPHASIS_TAGS


def _escape(text: str, escapes: Mapping[int, str], style: Style) -> str:
    pattern = _PUNCTUATION if style.escapes_punctuation else _ALWAYS_ESCAPED
    parts = []
    done = 0
    for match in pattern.finditer(text):
        parts.append(text[done : match.start()].translate(escapes))
        is_address = match.lastgroup == "address"
        parts.append(match[0] if is_address else _escape_character(match[0], escapes))
        done = match.end()
    return "".join(parts) + text[done:].translate(escapes)


def _escape_character(character: str, escapes: Mapping[int, str]) -> str:
    return escapes.get(ord(character)) or _REFERENCES.get(character) or f"\\{character}"
