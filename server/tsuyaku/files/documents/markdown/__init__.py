"""Markdown: CommonMark with GitHub's extensions, front matter, admonitions and maths.

Each paragraph, heading and table cell goes to the text layer as HTML, so that the HTML which
Markdown may hold needs no rules of its own. Its translation replaces its range of the file.
"""

from collections.abc import Sequence

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents.markdown.anchors import update_heading_links
from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.front_matter import extract_front_matter, split_front_matter
from tsuyaku.files.documents.markdown.html_blocks import (
    HtmlBlock,
    read_html_block,
    write_html_block,
)
from tsuyaku.files.documents.markdown.parser import link_labels
from tsuyaku.files.documents.markdown.reading import Paragraph, read_blocks
from tsuyaku.files.documents.markdown.writing import Writer
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice


def extract(file: SourceFile) -> Extract:
    head, body = split_front_matter(file.read_text())
    if "\0" in body:
        raise InvalidRequestError("this is not a text file: it holds NUL characters")
    front_matter = extract_front_matter(head, file)
    source = body.encode()
    by_bytes = source.decode("latin-1")  # a string in which the parser's offsets hold
    line_in_body = line_finder(by_bytes)
    lines_before = len(head.splitlines()[1:])
    masked = mask_extensions(source)

    paragraphs: list[Paragraph] = []
    html_blocks: list[HtmlBlock] = []
    for block in read_blocks(source, masked):
        if isinstance(block, Paragraph):
            paragraphs.append(block)
        elif html_block := read_html_block(source, block):
            html_blocks.append(html_block)
    worded = [each for one in paragraphs for each in (one, *one.alt_texts) if each.markup.has_words]
    texts = [(str(each.markup), each.start) for each in worded]
    texts += [(block.text, block.start) for block in html_blocks]
    segments = [Segment(text, "html", lines_before + line_in_body(start)) for text, start in texts]

    def rebuild(translations: Sequence[str]) -> str:
        translated = dict(zip(worded, translations, strict=False))
        writer = Writer(source, link_labels(masked.copy), translated)
        edits = [
            (block.start, block.end, write_html_block(block, text))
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
