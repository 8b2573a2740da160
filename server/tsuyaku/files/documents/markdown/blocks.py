"""Finds the blocks of a Markdown file that hold text to translate."""

from collections.abc import Iterator
from itertools import groupby

from tsuyaku.files.documents.markdown.extensions import HiddenExtensions, mask_extensions
from tsuyaku.files.documents.markdown.html_blocks import (
    HtmlBlock,
    read_html_block,
    untranslated_elements,
)
from tsuyaku.files.documents.markdown.parser import Event, parse
from tsuyaku.files.documents.markdown.reading import (
    INLINE_KINDS,
    MarkdownParagraph,
    Place,
    Reader,
    overlapping,
)
from tsuyaku.text.passage import Range


def read_blocks(
    source: str, masked: HiddenExtensions
) -> tuple[list[MarkdownParagraph], list[HtmlBlock]]:
    paragraphs: list[MarkdownParagraph] = []
    html_blocks: list[HtmlBlock] = []
    html_ranges: list[Range] = []
    block = Event("", None, 0, 0)
    for group, found in groupby(parse(masked.copy), _group):
        events = list(found)
        if group == "block":
            block = events[-1]
        elif block.kind == "HtmlBlock":
            # Its first line's indent comes as inline text.
            if group == "html" and (html := read_html_block(source, events)):
                html_blocks.append(html)
                html_ranges.append((html.start, html.end))
        elif block.kind != "CodeBlock":
            paragraphs.append(Reader(source, masked, _place(block, masked), events).read())
            tags = [each for each in events if each.kind == "InlineHtml"]
            html_ranges += [(tag.start, tag.end) for tag in tags if tag.value.startswith("</")]
    kept = untranslated_elements(source, html_ranges)

    def is_wanted(block: MarkdownParagraph | HtmlBlock) -> bool:
        """An element that lies within one block is left to the text layer."""
        elements = overlapping(kept, block.start, block.end)
        return all(block.start <= start and end <= block.end for start, end in elements)

    return list(filter(is_wanted, paragraphs)), list(filter(is_wanted, html_blocks))


def block_events(source: str) -> Iterator[Event]:
    return (event for event in parse(mask_extensions(source).copy) if _group(event) == "block")


def _place(block: Event, masked: HiddenExtensions) -> Place:
    if block.kind == "TableCell":
        return Place.CELL
    is_one_line = block.kind == "Heading" and masked.copy.startswith("#", block.start)
    return Place.HEADING if is_one_line else Place.BLOCK


def _group(event: Event) -> str:
    if event.kind.lstrip("/") in INLINE_KINDS:
        return "inline"
    return "html" if event.kind == "Html" else "block"
