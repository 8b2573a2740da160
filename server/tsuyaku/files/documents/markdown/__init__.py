"""Markdown: CommonMark with GitHub's extensions, front matter, admonitions and maths.

Each paragraph, heading and table cell goes to the text layer as HTML, so that the HTML which
Markdown may hold needs no rules of its own. Its translation replaces its range of the file.
"""

from collections.abc import Sequence
from itertools import zip_longest

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents.front_matter import extract_page
from tsuyaku.files.documents.markdown.anchors import update_own_links
from tsuyaku.files.documents.markdown.blocks import block_events, read_blocks
from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.html_blocks import write_html_block
from tsuyaku.files.documents.markdown.parser import link_labels
from tsuyaku.files.documents.markdown.shortcodes import find_labels, write_label
from tsuyaku.files.documents.markdown.writing import Writer
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice


def extract(file: SourceFile) -> Extract:
    source = file.read_text()
    if "\0" in source:
        raise InvalidRequestError("this is not a text file: it holds NUL characters")
    return extract_page(source, file, _extract_body)


def _extract_body(source: str, first_line: int) -> Extract:
    line_in_body = line_finder(source)

    def line_at(offset: int) -> int:
        return first_line - 1 + line_in_body(offset)

    masked = mask_extensions(source)
    paragraphs, html_blocks = read_blocks(source, masked)
    worded = [each for one in paragraphs for each in (one, *one.alt_texts) if each.markup.has_words]
    segments = [Segment(str(each.markup), "html", line_at(each.start)) for each in worded]
    segments += [Segment(block.text, "html", line_at(block.start)) for block in html_blocks]
    labels = find_labels(source, masked)
    segments += [Segment(source[start:end], line=line_at(start)) for start, end in labels]

    def refusal(offset: int) -> InvalidRequestError:
        return InvalidRequestError(
            "the translation cannot be written without changing the markup", line=line_at(offset)
        )

    def rebuild(translations: Sequence[str]) -> str:
        writer = Writer(
            source, link_labels(masked.copy), dict(zip(worded, translations, strict=False))
        )
        edits = [
            (block.start, block.end, write_html_block(block, text))
            for block, text in zip(html_blocks, translations[len(worded) :], strict=False)
            if text != block.text
        ]
        of_labels = zip(labels, translations[len(worded) + len(html_blocks) :], strict=True)
        edits += [(*at, write_label(text)) for at, text in of_labels if text != source[slice(*at)]]
        for paragraph in paragraphs:
            if (written := writer.write(paragraph)) is None:
                raise refusal(paragraph.start)
            edits.append((paragraph.start, paragraph.end, written))
        translated = splice(source, edits)
        # The writer has checked each paragraph alone. This checks them in their places.
        for old, new in zip_longest(block_events(source), block_events(translated)):
            if not (old and new and old.kind == new.kind):
                raise refusal(old.start if old else len(source))
        return update_own_links(source, translated)

    return Extract(segments, rebuild)
