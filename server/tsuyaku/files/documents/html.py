"""HTML documents."""

import re

from tsuyaku.files.documents.xml import XML_ENCODING, extract_markup, read_as_utf8, with_language
from tsuyaku.files.extract import Extract, SourceFile

_META_CHARSET = r"""<meta\b[^<>]{0,200}?\bcharset\s*=\s*["']?(?P<charset>[\w.:-]+)"""
_ROOT_TAG = re.compile(r"<(?:html|body)\s[^<>]*>", re.IGNORECASE)


def extract(file: SourceFile, key: str | None = None) -> Extract:
    source = read_as_utf8(file, XML_ENCODING, _META_CHARSET)
    source = _ROOT_TAG.sub(lambda tag: with_language(tag[0], file.target_language), source)
    return extract_markup(source, "html", key)
