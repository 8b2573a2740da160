"""Blocks of HTML in Markdown. The text layer reads them, less the > and indent of their lines."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tsuyaku.files.documents.markdown.parser import Event
from tsuyaku.files.documents.xml import is_untranslated
from tsuyaku.files.extract import splice
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH, Kind, read_tokens
from tsuyaku.text.passage import Range

# A blank line ends an HTML block, even inside a comment, a script or a tag.
_OPENS_RAW_TEXT = re.compile(r"<(?:!--|\?|script\b|style\b)", re.IGNORECASE)
_CLOSES_RAW_TEXT = re.compile(r"(?:--|\?|</script\s*|</style\s*)>", re.IGNORECASE)
_ENDS_IN_TAG = re.compile(r"<[A-Za-z][^>]*+\Z")
_HOLDS_NO_TEXT = re.compile(r"\s*+(?:<\?|<!\[|(?:<!--(?:(?!-->).)*+-->\s*+)++\Z)", re.DOTALL)
_OPENING_TAG = re.compile(r"\A\s*<[^<>]*>")
_LINE_END = re.compile(r"[ \t]*\r?\n")
_BLANK_LINE = re.compile(r"\n[ \t\r]*(?=\n)")


class HtmlBlock(NamedTuple):
    start: int
    end: int
    text: str
    prefix: str  # the > and indent of its lines


def read_html_block(source: str, lines: Sequence[Event]) -> HtmlBlock | None:
    """None if it is to stay as it is."""
    # The parser's ranges leave out each line's prefix, and the carriage return of its end.
    text = source[lines[0].start : lines[0].end]
    prefix = None
    for previous, line in pairwise(lines):
        between = source[previous.end : line.start]
        if between == "\r":
            text += between
        elif prefix is None and text.endswith("\n"):
            prefix = between
        text += source[line.start : line.end]
    if _HOLDS_NO_TEXT.match(text) or _is_cut_short(text):
        return None
    body = text.rstrip("\r\n")
    return HtmlBlock(lines[0].start, lines[-1].end - len(text) + len(body), body, prefix or "")


def _is_cut_short(text: str) -> bool:
    openings = list(_OPENS_RAW_TEXT.finditer(text))
    if openings and not _CLOSES_RAW_TEXT.search(text, openings[-1].end()):
        return True
    return _ENDS_IN_TAG.search(text, text.rfind(">") + 1) is not None


def untranslated_elements(source: str, html_ranges: Iterable[Range]) -> list[Range]:
    """The outermost of such as <pre> and <div translate="no">, which may span several blocks."""
    html = splice(" " * len(source), [(*at, source[slice(*at)]) for at in html_ranges])
    tokens = read_tokens(html, "html", MAX_MARKUP_DEPTH)
    elements: list[Range] = []
    done = 0
    for token in tokens:
        is_opening = token.kind is Kind.OPEN and token.start >= done
        if is_opening and token.partner and is_untranslated(html, token):
            done = tokens[token.partner].end
            elements.append((token.start, done))
    return elements


def write_html_block(block: HtmlBlock, text: str) -> str:
    """A block may depend on having its first tag alone on a line, and ends at a blank line."""
    old, new = _OPENING_TAG.match(block.text), _OPENING_TAG.match(text)
    line_end = old and _LINE_END.match(block.text, old.end())
    if new and line_end and not _LINE_END.match(text, new.end()):
        text = new[0] + line_end[0] + text[new.end() :]
    if not _BLANK_LINE.search(block.text):
        text = _BLANK_LINE.sub("", text.rstrip())
    return text.replace("\n", f"\n{block.prefix}")
