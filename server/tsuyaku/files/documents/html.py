"""HTML documents."""

import re

from tsuyaku.files.documents.front_matter import extract_page
from tsuyaku.files.documents.xml import XML_ENCODING, extract_markup, read_as_utf8, with_language
from tsuyaku.files.extract import Extract, SourceFile, splice
from tsuyaku.text.languages import is_right_to_left

_META_CHARSET = r"""<meta\b[^<>]{0,200}?\bcharset\s*=\s*["']?(?P<charset>[\w.:-]+)"""
_ROOT_TAG = re.compile(r"<(?:html|(?P<body>body))\b[^<>]*>", re.IGNORECASE)
_DIRECTION = re.compile(r"""(\sdir\s*=\s*["']?)(?:ltr|rtl)""", re.IGNORECASE)


def extract(file: SourceFile, key: str | None = None) -> Extract:
    source = read_as_utf8(file, XML_ENCODING, _META_CHARSET)
    edits = []
    for tag in _ROOT_TAG.finditer(source):  # old pages have several <html>, in conditional comments
        edits.append(
            (
                *tag.span(),
                _with_direction(with_language(tag[0], file.target_language), file.target_language),
            )
        )
        if tag["body"]:
            break
    return extract_page(
        splice(source, edits), file, lambda body, line: extract_markup(body, "html", line, key)
    )


def _with_direction(tag: str, language: str) -> str:
    direction = "rtl" if is_right_to_left(language) else "ltr"
    if direction == "rtl" and tag[1] in "hH" and not re.search(r"(?i)\sdir\s*=", tag):
        return f'{tag[:-1]} dir="rtl">'
    return _DIRECTION.sub(rf"\g<1>{direction}", tag)
