"""Translates a catalogue that holds one language, whose translation is a file of the same form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, Value, join_keys, walk
from tsuyaku.files.catalogues.common.language_fields import (
    check_source,
    check_target,
    is_language,
    language_tag,
)
from tsuyaku.files.catalogues.common.merging import add_missing
from tsuyaku.files.catalogues.common.messages import Message, Rewrite, extract_rewrites
from tsuyaku.files.catalogues.common.plurals import adapt_plural_forms
from tsuyaku.files.extract import Extract, SourceFile, line_finder, splice
from tsuyaku.text.plurals import plural_samples

_NOT_TEXT = ("", "true", "false")  # formats without Booleans keep their settings as strings


@dataclass(frozen=True)
class Catalogue:
    text: str
    root: Entry
    language: Value | None = None  # the field that states it


@dataclass(frozen=True)
class Syntax:
    """What a format supplies."""

    parse: Callable[[str], Catalogue]
    read: Callable[[SourceFile], str] = SourceFile.read_text
    keeps_unused_plural_forms: bool = False
    # Takes a merged text and the source. Adds the declarations that the copied entries rely on.
    declare_missing: Callable[[str, str], str] = lambda merged, _: merged


def extract_monolingual(file: SourceFile, syntax: Syntax) -> Extract:
    source = syntax.parse(syntax.read(file))
    line_at = line_finder(source.text)
    lines = {key: line_at(each.value.start) for key, each in walk(source.root) if each.value}
    output, existing = _for_target(source, file, syntax), None
    if file.existing:
        with file.existing.naming_errors():
            output, existing = _merge(output, file.existing, file, syntax)

    counts = plural_samples(file.target_language)
    rewrites = []
    for key, entry, value in _untranslated(output.root, existing, "", file):
        count = counts.get(entry.plural, 0) if entry.plural else None
        message = Message(value.text, key, lines.get(key), value.format, count, value.is_printf)
        write = partial(_write, output.text, value)
        rewrites.append(Rewrite(value.start, value.end, [message], write))
    return extract_rewrites(output.text, rewrites, file.target_language)


def _for_target(source: Catalogue, file: SourceFile, syntax: Syntax) -> Catalogue:
    """The source with the target's language field and plural forms."""
    if source.language:
        check_source(source.language.text, file.source_language)
        source = syntax.parse(_with_language(source, file.target_language))
    keep_unused = syntax.keeps_unused_plural_forms and not file.existing
    text = adapt_plural_forms(source.text, source.root, file.target_language, keep_unused)
    return source if text == source.text else syntax.parse(text)


def _with_language(catalogue: Catalogue, language: str) -> str:
    field = catalogue.language
    edits = [(field.start, field.end, field.encode(language_tag(language)))] if field else []
    return splice(catalogue.text, edits)


def _merge(
    source: Catalogue, earlier: SourceFile, file: SourceFile, syntax: Syntax
) -> tuple[Catalogue, Entry]:
    """The earlier output with the source's entries that it lacks, and its root as it was."""
    existing = syntax.parse(syntax.read(earlier))
    if existing.language and is_language(existing.language.text, file.source_language):
        # A translation that began as a copy of the source may still name its language.
        existing = syntax.parse(_with_language(existing, file.target_language))
    check_target(existing.language.text if existing.language else None, file.target_language)
    text = add_missing(existing.text, existing.root, source.text, source.root)
    if text == existing.text:
        return existing, existing.root
    try:
        merged = syntax.parse(syntax.declare_missing(text, source.text))
    except InvalidRequestError:
        merged = None
    if not merged or not _texts(existing.root) <= _texts(merged.root):
        raise InvalidRequestError(
            "it is laid out so unlike the source that the missing entries cannot be added to it"
        )
    return merged, existing.root


def _texts(root: Entry) -> set[tuple[str, str]]:
    values = ((key, entry.value) for key, entry in walk(root) if not entry.is_empty)
    return {(key, value.text.strip()) for key, value in values if value}


def _untranslated(
    parent: Entry, existing: Entry | None, path: str, file: SourceFile
) -> Iterator[tuple[str, Entry, Value]]:
    """The strings that are neither left out nor in the existing output already."""
    earlier = existing.children if existing else []
    kept = {each.identity: each for each in earlier if not each.is_empty}
    for entry in parent.children:
        key = join_keys(path, entry.key)
        if not entry.translatable or file.excludes(key):
            continue
        if entry.value and entry.value.text.strip() not in _NOT_TEXT and entry.identity not in kept:
            yield key, entry, entry.value
        yield from _untranslated(entry, kept.get(entry.identity), key, file)


def _write(text: str, value: Value, translation: str) -> str:
    is_unchanged = translation == value.text
    return text[value.start : value.end] if is_unchanged else value.encode(translation)
