"""Markdown: CommonMark with GitHub's extensions, front matter, admonitions and maths.

Each paragraph, heading and table cell goes to the text layer as HTML, so that the HTML which
Markdown may hold needs no rules of its own. Its translation replaces its range of the file.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents.markdown.anchors import update_heading_links
from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.front_matter import extract_front_matter, split_front_matter
from tsuyaku.files.documents.markdown.parser import Event, link_labels
from tsuyaku.files.documents.markdown.reading import Paragraph, read_blocks
from tsuyaku.files.documents.markdown.writing import Writer
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice

# A blank line ends an HTML block, even inside one of these. The text layer would refuse the part.
_OPENS_RAW_TEXT = re.compile(r"<(?:!--|\?|script\b|style\b)", re.IGNORECASE)
_CLOSES_RAW_TEXT = re.compile(r"(?:--|\?|</script\s*|</style\s*)>", re.IGNORECASE)
_OPENING_TAG = re.compile(r"\A\s*<[^<>]*>")
_LINE_END = re.compile(r"[ \t]*\r?\n")
_BLANK_LINE = re.compile(r"\n[ \t\r]*(?=\n)")


class HtmlBlock(NamedTuple):
    start: int
    end: int
    text: str
    prefix: str  # the > and indent of its lines


def extract(file: SourceFile) -> Extract:
    head, body = split_front_matter(file.read_text())
    if "\0" in body:
        raise InvalidRequestError("this is not a text file: it holds NUL characters")
    front_matter = extract_front_matter(head, file)
    source = body.encode()
    by_bytes = source.decode("latin-1")  # a string in which the parser's offsets hold
    line_in_body = line_finder(by_bytes)
    lines_before = head.count("\n")
    masked = mask_extensions(source)

    paragraphs: list[Paragraph] = []
    html_blocks: list[HtmlBlock] = []
    for block in read_blocks(source, masked):
        if isinstance(block, Paragraph):
            paragraphs.append(block)
        elif html_block := _read_html(source, block):
            html_blocks.append(html_block)
    worded = [each for one in paragraphs for each in (one, *one.alt_texts) if each.markup.has_words]
    texts = [(str(each.markup), each.start) for each in worded]
    texts += [(block.text, block.start) for block in html_blocks]
    segments = [Segment(text, "html", lines_before + line_in_body(start)) for text, start in texts]

    def rebuild(translations: Sequence[str]) -> str:
        translated = dict(zip(worded, translations, strict=False))
        writer = Writer(source, link_labels(masked.copy), translated)
        edits = [
            (block.start, block.end, _write_html(block, text))
            for block, text in zip(html_blocks, translations[len(worded) :], strict=False)
            if text != block.text
        ]
        for paragraph in paragraphs:
            if (written := writer.write(paragraph)) is None:
                raise InvalidRequestError(
                    f"line {lines_before + line_in_body(paragraph.start)}: the translation "
                    "cannot be written without changing this paragraph's markup"
                )
            edits.append((paragraph.start, paragraph.end, written))
        edits = [(start, end, text.encode().decode("latin-1")) for start, end, text in edits]
        new_body = update_heading_links(source, splice(by_bytes, edits).encode("latin-1"))
        return f"{front_matter.rebuild(translations[len(segments) :])!s}{new_body.decode()}"

    return Extract([*segments, *front_matter.segments], rebuild)


def _read_html(source: bytes, lines: Sequence[Event]) -> HtmlBlock | None:
    text = b"".join(source[line.start : line.end] for line in lines).decode()
    if text.lstrip().startswith(("<?", "<![")):
        return None
    openings = list(_OPENS_RAW_TEXT.finditer(text))
    if openings and not _CLOSES_RAW_TEXT.search(text, openings[-1].end()):
        return None
    prefix = source[lines[0].end : lines[1].start] if len(lines) > 1 else b""
    body = text.rstrip("\r\n")
    return HtmlBlock(lines[0].start, lines[-1].end - len(text) + len(body), body, prefix.decode())


def _write_html(block: HtmlBlock, text: str) -> str:
    """A block may depend on having its first tag alone on a line, and ends at a blank line."""
    old, new = _OPENING_TAG.match(block.text), _OPENING_TAG.match(text)
    line_end = old and _LINE_END.match(block.text, old.end())
    if new and line_end and not _LINE_END.match(text, new.end()):
        text = new[0] + line_end[0] + text[new.end() :]
    if not _BLANK_LINE.search(block.text):
        text = _BLANK_LINE.sub("", text.rstrip())
    return text.replace("\n", f"\n{block.prefix}")
