"""The list of file formats. A new one is a module with an `extract` function, and a line here."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePath
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, SourceFile


class Format(NamedTuple):
    module: str  # imported on first use, since most runs translate plain text
    suffixes: tuple[str, ...]

    @property
    def is_catalogue(self) -> bool:
        return self.module.startswith("catalogues.")

    @property
    def is_table(self) -> bool:
        return self.module.startswith("tables.")


FORMATS = {
    "text": Format("documents.plain_text", ("txt", "text")),
    "html": Format("documents.html", ("html", "htm", "xhtml")),
    "xml": Format("documents.xml", ("xml",)),
    "markdown": Format("documents.markdown", ("md", "markdown")),
    "docx": Format("documents.docx", ("docx",)),
    "pptx": Format("documents.pptx", ("pptx",)),
    "epub": Format("documents.epub", ("epub",)),
    "srt": Format("documents.subtitles", ("srt",)),
    "vtt": Format("documents.subtitles", ("vtt", "webvtt")),
    "po": Format("catalogues.gettext", ("po", "pot")),
    "json": Format("catalogues.json_messages", ("json", "jsonc", "arb")),
    "xliff": Format("catalogues.xliff", ("xlf", "xliff")),
    "android": Format("catalogues.android", ()),
    "strings": Format("catalogues.apple_strings", ("strings",)),
    "xcstrings": Format("catalogues.xcstrings", ("xcstrings",)),
    "yaml": Format("catalogues.yaml", ("yml", "yaml")),
    "properties": Format("catalogues.properties", ("properties",)),
    "csv": Format("tables.delimited", ("csv",)),
    "tsv": Format("tables.delimited", ("tsv", "tab")),
    "jsonl": Format("tables.json_lines", ("jsonl", "ndjson")),
    "parquet": Format("tables.parquet", ("parquet",)),
}
_BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}
_BY_ROOT_ELEMENT = {"resources": "android", "xliff": "xliff"}
_ROOT_ELEMENT = re.compile(r"(?:[^<]|<!--.*?-->|<[?!][^>]*>)*+<([\w:.-]+)", re.DOTALL)


def choose_format(named: str | None, file_name: str) -> str:
    """The format that is named, or else the one that the file's suffix stands for."""
    if not named:
        return _BY_SUFFIX.get(PurePath(file_name).suffix[1:].lower(), "text")
    format = _BY_SUFFIX.get(named.lower(), named.lower())
    if format not in FORMATS:
        raise InvalidRequestError(f"format must be one of {', '.join(FORMATS)}, not {named!r:.40}")
    return format


def format_of_xml(data: bytes) -> str:
    """Android's resources, and sometimes XLIFF, have the suffix of any other XML."""
    root = _ROOT_ELEMENT.match(data[: 1 << 16].replace(b"\0", b"").decode("latin-1"))
    return _BY_ROOT_ELEMENT.get(root[1] if root else "", "xml")


def extract(file: SourceFile) -> Iterator[Extract]:
    with file.naming_errors():
        found = import_module(f"tsuyaku.files.{FORMATS[file.format].module}").extract(file)
        yield from [found] if isinstance(found, Extract) else found
