"""XML documents, and what HTML shares with them. The text layer reads the markup itself."""

import re
from collections.abc import Iterator, Sequence
from html import escape

from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice
from tsuyaku.text.languages import standard_tag
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH, Kind, Token, names, read_tokens
from tsuyaku.text.passage import Range

PART_CHARACTERS = 20_000  # a longer document is cut into several texts, between blocks

XML_ENCODING = r"""\A\s*<\?xml\b[^<>]{0,200}?encoding\s*=\s*["'](?P<charset>[\w.:-]+)"""
# As browsers read them. A declaration that can be read as ASCII is not in UTF-16.
_MEANT_CHARSETS = dict.fromkeys(("iso-8859-1", "latin1", "us-ascii"), "cp1252")
_MEANT_CHARSETS |= dict.fromkeys(("utf-16", "utf-16le", "utf-16be", "unicode"), "utf-8")
_MEANT_CHARSETS |= {"shift_jis": "cp932", "x-sjis": "cp932", "gb2312": "gb18030"}
_ROOT_TAG = re.compile(r"(?:[^<]|<!--.*?-->|<(?!!--)[?!][^>]*>)*+(<[^<>]*>)", re.DOTALL)
_LANGUAGE = re.compile(r"""(\s(?:xml:)?lang\s*=\s*["']?)[\w-]+""", re.IGNORECASE)
_HTML_CUTS = names("article dd div dt h1 h2 h3 h4 h5 h6 li ol option p section table tr ul")
_UNTRANSLATED_ELEMENTS = names("code math pre svg")
_SAYS_NOT_TO_TRANSLATE = re.compile(r"""translate\s*=\s*["']?no|notranslate|translatable""", re.I)


def extract(file: SourceFile) -> Extract:
    source = read_as_utf8(file, XML_ENCODING)
    if root := _ROOT_TAG.match(source):
        source = splice(source, [(*root.span(1), with_language(root[1], file.target_language))])
    return extract_markup(source, "xml")


def read_as_utf8(file: SourceFile, *declarations: str) -> str:
    """The text in the charset that it declares, with the declarations changed to say UTF-8."""
    patterns = [re.compile(each, re.IGNORECASE | re.DOTALL) for each in declarations]
    opening = file.data[: 1 << 16].decode("latin-1")
    declared = next((match["charset"] for each in patterns if (match := each.search(opening))), "")
    source = file.read_text(_MEANT_CHARSETS.get(declared.lower(), declared) or None)
    found = [match for each in patterns if (match := each.search(source))]
    wrong = [each for each in found if each["charset"].lower() not in ("utf-8", "utf8")]
    return splice(source, [(*each.span("charset"), "utf-8") for each in wrong])


def with_language(tag: str, language: str) -> str:
    """Changes the tag's `lang` and `xml:lang`, where it has them."""
    value = escape(standard_tag(language))
    return _LANGUAGE.sub(lambda match: match[1] + value, tag)


def is_untranslated(source: str, opening: Token) -> bool:
    """Whether the text layer would keep the element's content, if it were given the whole."""
    tag = source[opening.start : opening.end]
    return opening.name in _UNTRANSLATED_ELEMENTS or bool(_SAYS_NOT_TO_TRANSLATE.search(tag))


def extract_markup(
    source: str, format: str, first_line: int = 1, key: str | None = None
) -> Extract:
    ranges = [(0, len(source))]
    if len(source) > PART_CHARACTERS:
        ranges = list(_cut_between_blocks(source, format))
    line_at = line_finder(source)

    def rebuild(texts: Sequence[str]) -> str:
        return splice(source, [(*at, text) for at, text in zip(ranges, texts, strict=True)])

    segments = [
        Segment(source[start:end], format, first_line - 1 + line_at(start), key)
        for start, end in ranges
    ]
    return Extract(segments, rebuild)


def _cut_between_blocks(source: str, format: str) -> Iterator[Range]:
    """Steps into elements that are too long for one part, and over all others.

    A part of XML must be well formed, so the tags of elements that are cut belong to no part.
    """
    tokens = read_tokens(source, format, MAX_MARKUP_DEPTH)
    start = index = 0
    while index < len(tokens):
        token = tokens[index]
        is_block = token.kind is not Kind.CLOSE and (format == "xml" or token.name in _HTML_CUTS)
        if is_block and token.start - start > PART_CHARACTERS:
            yield start, token.start
            start = token.start
        if token.partner is None:
            index += 1
        elif token.kind is Kind.OPEN and not _may_be_cut(source, format, tokens, index):
            index = token.partner + 1
        else:
            if format == "xml":
                if source[start : token.start].strip():
                    yield start, token.start
                start = token.end
            index += 1
    yield start, len(source)


def _may_be_cut(source: str, format: str, tokens: Sequence[Token], index: int) -> bool:
    opening = tokens[index]
    last = opening.partner or index
    if tokens[last].start - opening.end <= PART_CHARACTERS or is_untranslated(source, opening):
        return False
    return format == "html" or not _holds_text(source, tokens, index, last)


def _holds_text(source: str, tokens: Sequence[Token], index: int, last: int) -> bool:
    """Whether the element has text of its own, so that its children may be parts of sentences."""
    while index < last:
        child = tokens[index + 1]
        if source[tokens[index].end : child.start].strip():
            return True
        index = max(index + 1, child.partner or 0)
    return False
