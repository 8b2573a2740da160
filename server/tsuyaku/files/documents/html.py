"""HTML documents."""

import re

from tsuyaku.files.documents.xml import XML_ENCODING, extract_markup, read_as_utf8, set_language
from tsuyaku.files.extract import Extract, SourceFile

_META_CHARSET = r"""<meta\b[^<>]{0,200}?\bcharset\s*=\s*["']?(?P<charset>[\w.:-]+)"""
_HTML_TAG = re.compile(r"<html\s[^<>]*>", re.IGNORECASE)


def extract(file: SourceFile, key: str | None = None) -> Extract:
    source = read_as_utf8(file, XML_ENCODING, _META_CHARSET)
    # Old pages have one in each of several conditional comments.
    for tag in reversed(list(_HTML_TAG.finditer(source, 0, 1 << 14))):
        source = set_language(source, tag.span(), file.target_language)
    return extract_markup(source, "html", key)
