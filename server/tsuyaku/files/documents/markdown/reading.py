"""Reads a paragraph: the inline content of any block, or an image's alt text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from operator import itemgetter

from tsuyaku.files.documents.inline import InlineMarkup
from tsuyaku.files.documents.markdown.extensions import ATTRIBUTE_LIST, HiddenExtensions
from tsuyaku.files.documents.markdown.parser import Event
from tsuyaku.text.passage import Range

EMPHASIS_TAGS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}
_PAIRS = {*EMPHASIS_TAGS, "Link", "Image"}
_WORDS = {"Code", "InlineMath", "DisplayMath"}
INLINE_KINDS = {
    "Text",
    "InlineHtml",
    "FootnoteReference",
    "SoftBreak",
    "HardBreak",
    *_WORDS,
    *_PAIRS,
}

_CONTAINER_PREFIX = re.compile(r"[ \t>]*")
_LINE_BREAK = re.compile(r"[\r\n][\s>]*")
_FOOTNOTE_MARK = re.compile(r"\[\^[A-Za-z0-9-]++\](?![(\[])")
_TEMPLATE_LOGIC = re.compile(r"\{%-? *(?:if|el|end|for|unless|case|when|raw)|\{\{[<%] */")
# Left out are tags that InlineMarkup would take for its own, those whose content is not HTML, and
# those that hold the > of a block quote's next line.
_ORDINARY_TAG = re.compile(
    r"</?(?!(?:g|ph|sm|script|style)[\s/>]|(?:br|hr|sub|sup) id=)[a-z](?:.|\n(?![ \t]*>))*+",
    re.IGNORECASE,
)


class Place(Enum):
    """Where a paragraph stands. The value is the least Markdown that puts a text there."""

    BLOCK = ":   {}"
    HEADING = "# {}"
    CELL = "|{}|\n|-|"
    ALT_TEXT = "![{}](x)"


@dataclass(eq=False)
class Span:
    """A range of the file to copy whole, or a link or emphasis around translated content."""

    kind: str
    start: int
    end: int
    content_start: int = 0
    content_end: int = 0
    label: str = ""  # of a link whose text is its label, as in [user guide]
    alt_text: "MarkdownParagraph | None" = None


@dataclass(eq=False)
class MarkdownParagraph:
    place: Place
    start: int
    end: int = 0
    markup: InlineMarkup[Span] = field(default_factory=InlineMarkup)
    line_breaks: list[str] = field(default_factory=list)  # each with the next line's > and indent
    escapes: dict[str, str] = field(default_factory=dict)  # as the author wrote: * as \*
    alt_texts: list["MarkdownParagraph"] = field(default_factory=list)


def overlapping(ranges: Sequence[Range], start: int, end: int) -> Sequence[Range]:
    """`ranges` are in order, and do not overlap each other."""
    first = bisect_right(ranges, start, key=itemgetter(1))
    return ranges[first : bisect_left(ranges, end, key=itemgetter(0))]


class Reader:
    def __init__(
        self, source: str, masked: HiddenExtensions, place: Place, events: Sequence[Event]
    ):
        self.source, self.masked, self.events = source, masked, events
        first = events[0]  # its range leaves out an escape's backslash
        is_escaped = first.kind == "Text" and source[first.start - 1 : first.start] == "\\"
        self.done = first.start - is_escaped  # how far the file has been read
        self.paragraph = MarkdownParagraph(place, self.done)
        self.markup = self.paragraph.markup
        self.open_spans: list[Span] = []
        self.unescaped: set[str] = set()  # the characters that are written as themselves

    def read(self) -> MarkdownParagraph:
        index = 0
        while index < len(self.events):
            index = self._read_event(index)
        self.paragraph.end = self.done
        for character in self.unescaped:  # the author wrote it both ways, so it needs no escape
            self.paragraph.escapes.pop(character, None)
        return self.paragraph

    def _read_event(self, index: int) -> int:
        """Returns the index of the next event to read."""
        kind, _, start, end = event = self.events[index]
        if kind == "Image" or (kind == "Link" and self.source.startswith("<", start)):
            return self._read_whole_element(index)
        if kind == "Text":
            self._read_text(event)
        elif kind in ("SoftBreak", "HardBreak"):
            self._read_break(event, self.events[index + 1 : index + 2])
        elif kind in _PAIRS:
            self.done = self._content_start(event)
            self.open_spans.append(self._begin_span(event))
            self.markup.open(self.open_spans[-1])
        elif kind.startswith("/"):
            self._finish_span(self.open_spans.pop(), content_end=self.done)
            self.markup.close()
        elif kind in _WORDS:
            self.markup.add_word(self._take(kind, start, self._end_with_attributes(end)))
        elif kind == "InlineHtml" and _ORDINARY_TAG.fullmatch(self.source, start, end):
            self.markup.add_tag(self.source[start:end])
            self.done = end
        else:
            self.markup.add_point(self._take(kind, start, end))
        return index + 1

    def _take(self, kind: str, start: int, end: int) -> Span:
        self.done = end
        return Span(kind, start, end)

    def _content_start(self, event: Event) -> int:
        if event.kind == "Strikethrough":
            return event.start + (2 if self.source.startswith("~~", event.start) else 1)
        return event.start + (2 if event.kind == "Strong" else 1)

    def _begin_span(self, event: Event) -> Span:
        """Of a link, an image or emphasis whose content begins here."""
        span = Span(event.kind, event.start, event.end, content_start=self.done)
        link_type = event.value and str(event.value["link_type"]).removesuffix("Unknown")
        if link_type in ("Shortcut", "Collapsed"):
            whole = self.source[span.content_start : event.end]
            span.label = _LINE_BREAK.sub(" ", whole.removesuffix("[]")[:-1])
            if link_type == "Collapsed" and not whole.endswith("[]"):
                span.end += len("[]")  # the parser's range leaves them out
        return span

    def _finish_span(self, span: Span, content_end: int) -> None:
        span.content_end = content_end
        self.done = span.end = self._end_with_attributes(span.end)

    def _end_with_attributes(self, end: int) -> int:
        attributes = ATTRIBUTE_LIST.match(self.source, end)
        return attributes.end() if attributes else end

    def _read_whole_element(self, index: int) -> int:
        """An image or an address is one word. Alt text is a paragraph of its own."""
        event = self.events[index]
        last = index + 1
        while self.events[last] != (f"/{event.kind}", None, event.start, event.end):
            last += 1
        self.done = event.start + len("![")
        span = self._begin_span(event)
        content = self.events[index + 1 : last]
        if event.kind == "Image" and content and self.paragraph.place is not Place.ALT_TEXT:
            span.alt_text = Reader(self.source, self.masked, Place.ALT_TEXT, content).read()
            span.content_start = span.alt_text.start
            self.paragraph.alt_texts.append(span.alt_text)
        self._finish_span(span, span.alt_text.end if span.alt_text else 0)
        self.markup.add_word(span)
        return last + 1

    def _read_break(self, event: Event, following: Sequence[Event]) -> None:
        prefix = _CONTAINER_PREFIX.match(self.source, event.end)
        end = prefix.end() if prefix else event.end
        if following and not following[0].kind.startswith("/"):
            end = min(end, following[0].start)
        span = self._take(event.kind, self.done, end)
        if event.kind == "HardBreak":
            self.markup.add_break(span)
        else:
            self.paragraph.line_breaks.append(self.source[span.start : end])
            self.markup.add_text("\n")

    def _read_text(self, event: Event) -> None:
        start, end = max(event.start, self.done), event.end
        written = self.source[start:end]
        if start >= end:
            return
        if written.startswith("&") and written != event.value and written.endswith(";"):
            self._read_character_reference(event, written)
            return
        if self.source[self.done : start].endswith("\\"):
            self.paragraph.escapes[written[0]] = f"\\{written[0]}"
            self.markup.add_text(written[0])
            start += 1
        elif mark := _FOOTNOTE_MARK.match(self.source, start):  # its note is in another file
            self.markup.add_point(self._take("FootnoteReference", *mark.span()))
            return
        for opaque_start, opaque_end in overlapping(self.masked.opaque, start, end):
            span = Span("Opaque", max(opaque_start, start), min(opaque_end, end))
            self._add_plain(start, span.start)
            self._add_opaque(span)
            start = span.end
        self._add_plain(start, end)

    def _add_opaque(self, span: Span) -> None:
        if _TEMPLATE_LOGIC.match(self.source, span.start):
            self.markup.add_boundary(span)  # such tags must keep their order
        elif ATTRIBUTE_LIST.match(self.source, span.start):
            self.markup.add_point(span)
        else:
            self.markup.add_word(span)

    def _read_character_reference(self, event: Event, written: str) -> None:
        if len(event.value) == 1 and event.value > " ":
            self.paragraph.escapes[event.value] = written
            self.markup.add_text(event.value)
            self.done = event.end
        else:
            self.markup.add_point(self._take("Reference", event.start, event.end))

    def _add_plain(self, start: int, end: int) -> None:
        text = self.source[start:end]
        self.unescaped.update(text)
        self.markup.add_text(text)
        self.done = end
