"""Blocks of HTML in Markdown. The text layer reads them, less the > and indent of their lines."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tsuyaku.files.documents.markdown.parser import Event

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


def read_html_block(source: bytes, lines: Sequence[Event]) -> HtmlBlock | None:
    # The parser's ranges leave out each line's prefix, and the carriage return of its end.
    text = source[lines[0].start : lines[0].end].decode()
    prefix = None
    for previous, line in pairwise(lines):
        between = source[previous.end : line.start].decode()
        if between == "\r":
            text += between
        elif prefix is None and text.endswith("\n"):
            prefix = between
        text += source[line.start : line.end].decode()
    if text.lstrip().startswith(("<?", "<![")):
        return None
    openings = list(_OPENS_RAW_TEXT.finditer(text))
    if openings and not _CLOSES_RAW_TEXT.search(text, openings[-1].end()):
        return None
    body = text.rstrip("\r\n")
    return HtmlBlock(lines[0].start, lines[-1].end - len(text) + len(body), body, prefix or "")


def write_html_block(block: HtmlBlock, text: str) -> str:
    """A block may depend on having its first tag alone on a line, and ends at a blank line."""
    old, new = _OPENING_TAG.match(block.text), _OPENING_TAG.match(text)
    line_end = old and _LINE_END.match(block.text, old.end())
    if new and line_end and not _LINE_END.match(text, new.end()):
        text = new[0] + line_end[0] + text[new.end() :]
    if not _BLANK_LINE.search(block.text):
        text = _BLANK_LINE.sub("", text.rstrip())
    return text.replace("\n", f"\n{block.prefix}")
