"""EPUB 2 and 3: the chapters, the tables of contents, and the book's title and language."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from urllib.parse import unquote

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents import html
from tsuyaku.files.documents.archives import Archive, Element, extract_parts, serialise
from tsuyaku.files.documents.inline import without_controls
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.text.languages import base_language, is_right_to_left, standard_tag

_DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_CHAPTER_TYPES = ("application/xhtml+xml", "text/html")
_VERTICAL = re.compile(rb"(writing-mode\s*:\s*)(?:vertical-(?:rl|lr)|tb-rl)")
_NCX_TYPE = "application/x-dtbncx+xml"


def extract(file: SourceFile) -> Extract:
    archive = Archive(file)
    encrypted = _encrypted_parts(archive)
    parts: dict[str, Extract] = {}
    may_be_vertical = base_language(file.target_language) in ("ja", "zh")
    for package_name in _package_names(archive):
        package = archive.parse(package_name)
        for item in package.iter("{*}item"):
            href = unquote(item.get("href", ""))
            name = posixpath.normpath(posixpath.join(posixpath.dirname(package_name), href))
            media_type = item.get("media-type")
            if name in parts or name not in archive:
                continue
            if media_type in _CHAPTER_TYPES and name in encrypted:
                raise InvalidRequestError("this book is encrypted (DRM)")
            if media_type in _CHAPTER_TYPES:
                parts[name] = _extract_chapter(file, name, archive.read(name))
            elif media_type == "text/css" and not may_be_vertical:
                if (style := _VERTICAL.sub(rb"\1horizontal-tb", old := archive.read(name))) != old:
                    parts[name] = Extract([], partial(lambda style, _: style, style))
            elif media_type == _NCX_TYPE:
                contents = archive.parse(name)
                labels = contents.findall(".//{*}navLabel/{*}text")
                labels += contents.findall("{*}docTitle/{*}text")
                parts[name] = _extract_elements(file, name, contents, labels)
        for language in package.findall(f".//{_DUBLIN_CORE}language")[:1]:
            language.text = standard_tag(file.target_language)
        if not may_be_vertical:
            _set_direction(package, is_right_to_left(file.target_language))
        prose = list(package.iter(f"{_DUBLIN_CORE}title", f"{_DUBLIN_CORE}description"))
        parts[package_name] = _extract_elements(file, package_name, package, prose)
    return extract_parts(archive, parts)


def _set_direction(package: Element, is_right_to_left: bool) -> None:
    for spine in package.iter("{*}spine"):
        is_allowed = is_right_to_left and package.get("version", "").startswith("3")
        if is_allowed or spine.get("page-progression-direction"):
            spine.set("page-progression-direction", "rtl" if is_right_to_left else "ltr")
    for meta in package.iterfind(".//{*}meta[@name='primary-writing-mode']"):
        meta.set("content", "horizontal-rl" if is_right_to_left else "horizontal-lr")


def _package_names(archive: Archive) -> list[str]:
    root_files = archive.parse("META-INF/container.xml").iter("{*}rootfile")
    paths = [each.get("full-path", "") for each in root_files]
    names = [path for path in paths if not path.endswith(".pdf")]
    if not names:
        raise InvalidRequestError("META-INF/container.xml names no package document")
    return names


def _encrypted_parts(archive: Archive) -> set[str]:
    """Books without DRM list their obfuscated fonts here too."""
    if "META-INF/encryption.xml" not in archive:
        return set()
    references = archive.parse("META-INF/encryption.xml").iter("{*}CipherReference")
    return {unquote(each.get("URI", "")) for each in references}


def _extract_chapter(file: SourceFile, name: str, data: bytes) -> Extract:
    chapter = replace(file, stream=BytesIO(data), name=f"{file.name}, {name}", encoding=None)
    with chapter.naming_errors():
        found = html.extract(chapter, key=name)
    return Extract(found.segments, lambda texts: found.rebuild(list(map(without_controls, texts))))


def _extract_elements(
    file: SourceFile, name: str, root: Element, elements: Sequence[Element]
) -> Extract:
    worded = [each for each in elements if (each.text or "").strip()]
    for each in (root, *worded):
        if each.get(_XML_LANG):
            each.set(_XML_LANG, standard_tag(file.target_language))

    def rebuild(translations: Sequence[str]) -> bytes:
        for each, translation in zip(worded, translations, strict=True):
            each.text = without_controls(translation)
        return serialise(root)

    return Extract([Segment(each.text or "", key=name) for each in worded], rebuild)
