"""The list of file formats. A new one is a module with an `extract` function, and a line here."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import PurePath
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, SourceFile


class Format(NamedTuple):
    module: str  # imported on first use, since most runs translate plain text
    suffixes: tuple[str, ...]
    needs_disk: bool = False  # its headers do not bound what a few bytes unpack to, so no uploads
    may_be_data: bool = False  # so among documents it is copied
    opens_in_excel: bool = False  # which reads UTF-8 only behind a byte order mark
    holds_all_languages: bool = False  # so each is added to one output in turn
    is_markup: bool = False  # a text of a request may be in this format too

    @property
    def is_catalogue(self) -> bool:
        return self.module.startswith("catalogues.")

    @property
    def is_table(self) -> bool:
        return self.module.startswith("tables.")

    @property
    def streams(self) -> bool:
        return self.is_table or self.module == "documents.plain_text"

    @property
    def text_type(self) -> str:
        return "separate" if self.is_table else "messages" if self.is_catalogue else "paragraphs"


FORMATS = {
    "text": Format("documents.plain_text", ("txt", "text"), is_markup=True),
    "html": Format("documents.html", ("html", "htm", "xhtml"), is_markup=True),
    "xml": Format("documents.xml", ("xml",), is_markup=True),
    "markdown": Format("documents.markdown", ("md", "markdown", "mdx")),
    "docx": Format("documents.office", ("docx",)),
    "pptx": Format("documents.office", ("pptx",)),
    "epub": Format("documents.epub", ("epub",)),
    "srt": Format("documents.subtitles", ("srt",)),
    "vtt": Format("documents.subtitles", ("vtt", "webvtt")),
    "po": Format("catalogues.gettext", ("po", "pot")),
    "json": Format("catalogues.json_messages", ("json", "jsonc", "arb"), may_be_data=True),
    "xliff": Format("catalogues.xliff", ("xlf", "xliff")),
    "android": Format("catalogues.android", ()),
    "strings": Format("catalogues.apple_strings", ("strings",)),
    "xcstrings": Format("catalogues.xcstrings", ("xcstrings",), holds_all_languages=True),
    "yaml": Format("catalogues.yaml", ("yml", "yaml"), may_be_data=True),
    "properties": Format("catalogues.properties", ("properties",)),
    "csv": Format("tables.delimited", ("csv",), opens_in_excel=True),
    "tsv": Format("tables.delimited", ("tsv", "tab"), opens_in_excel=True),
    "jsonl": Format("tables.json_lines", ("jsonl", "ndjson")),
    "xlsx": Format("tables.xlsx", ("xlsx",)),
    "parquet": Format("tables.parquet", ("parquet",), needs_disk=True),
}
_BY_SUFFIX = {suffix: name for name, each in FORMATS.items() for suffix in each.suffixes}
_BY_ROOT_ELEMENT = {"resources": "android", "xliff": "xliff"}
_ROOT_ELEMENT = re.compile(r"(?:[^<]|<!--.*?-->|<(?!!--)[?!][^>]*>)*+<([\w:.-]+)", re.DOTALL)

# Files that reading as prose would break. Language codes are left out (train.pl, train.cs,
# train.sh), except ts, which Qt and TypeScript use far more than Tsonga does.
_PAGES = """
    adoc asciidoc creole dita djot ipynb latex mediawiki org qmd rmd rst rtf tex texi
    textile typ wiki
"""
_REFUSED = """
    bib ditamap
    cfg conf env ftl hjson ini json5 mo nib plist qm rc resw resx sdlxliff storyboard stringsdict
    tbx tmx toml ts xaml xib
    ass dfxp lrc sbv scc smi ssa stl sub ttml
    doc docm dot dotx eml idml indd key mobi msg numbers odp ods odt pages pdf potx pps ppsx ppt
    pptm xls xlsb xlsm xps
    arrow avro db feather npy orc pickle pkl sqlite
    7z bz2 gz jar lz4 rar tar tgz xz zip zst
    bmp gif ico jpeg jpg mp3 mp4 png svg tif tiff wav webp
    astro c cpp css dart ejs erb go h haml hbs j2 java jinja js jsp jsx kt liquid lua njk php pug
    py rb rs scss sql svelte swift tsx twig vue
"""
REFUSED_PAGES = frozenset(_PAGES.split())  # a site without these would be incomplete
REFUSED_SUFFIXES = REFUSED_PAGES.union(_REFUSED.split())


def suffix_of(file_name: str) -> str:
    return PurePath(file_name).suffix[1:].lower()


def format_by_suffix(file_name: str) -> str | None:
    return _BY_SUFFIX.get(suffix_of(file_name))


def choose_format(named: str | None, file_name: str) -> str:
    """The format that is named, or else the one that the file's suffix stands for."""
    if named:
        format = _BY_SUFFIX.get(named.lower(), named.lower())
        if format not in FORMATS:
            raise InvalidRequestError(
                f"format must be one of {', '.join(FORMATS)}, not {named!r:.40}"
            )
        return format
    if (suffix := suffix_of(file_name)) in REFUSED_SUFFIXES:
        raise InvalidRequestError(
            f".{suffix} files cannot be translated. The formats are "
            f"{', '.join(FORMATS)}; --format text takes any text file for prose",
            file=file_name,
        )
    return format_by_suffix(file_name) or "text"


def format_of_xml(head: bytes) -> str:
    """Android's resources, and sometimes XLIFF, have the suffix of any other XML."""
    root = _ROOT_ELEMENT.match(head[: 1 << 16].replace(b"\0", b"").decode("latin-1"))
    return _BY_ROOT_ELEMENT.get(root[1] if root else "", "xml")


def extract(file: SourceFile) -> Iterator[Extract]:
    with file.naming_errors():
        if file.columns and not FORMATS[file.format].is_table:
            raise InvalidRequestError(
                f"only tables have columns, and this is read as {file.format}; name its format"
            )
        found = import_module(f"tsuyaku.files.{FORMATS[file.format].module}").extract(file)
        if isinstance(found, Extract):
            found = [replace(found, size=len(file.data))]
        found = (_with_text_type(part, FORMATS[file.format].text_type) for part in found)
        limit = file.limits.max_characters
        yield from found if limit is None else _read_ahead(found, limit)


def _with_text_type(part: Extract, text_type: str) -> Extract:
    return replace(part, segments=[each._replace(text_type=text_type) for each in part.segments])


def _read_ahead(extracts: Iterable[Extract], max_characters: int) -> list[Extract]:
    """Reads all parts, so that a file with too much text is refused before any is translated."""
    parts, characters = [], 0
    for part in extracts:
        parts.append(part)
        characters += sum(len(segment.text) for segment in part.segments)
        if characters > max_characters:
            raise InvalidRequestError(
                f"a file may hold {max_characters:,} characters of text at most"
            )
    return parts
