"""Translates a catalogue that holds one language, whose translation is a file of the same form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import (
    Entry,
    EntryPath,
    Value,
    by_path,
    join_keys,
    walk,
)
from tsuyaku.files.catalogues.common.language_fields import (
    check_source,
    check_target,
    is_language,
    language_tag,
)
from tsuyaku.files.catalogues.common.merging import add_missing
from tsuyaku.files.catalogues.common.messages import Message, Rewrite, extract_rewrites
from tsuyaku.files.catalogues.common.plurals import adapt_plural_forms
from tsuyaku.files.catalogues.common.pruning import find_left_over, remove_left_over
from tsuyaku.files.extract import Extract, SourceFile, line_finder, splice
from tsuyaku.files.tracking.tracker import Action, Decision, Unit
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
            existing = _read_existing(file.existing, file, syntax)
    decisions = _decide(output.root, existing.root if existing else None, file)
    if file.existing and existing:
        with file.existing.naming_errors():
            output = _merge(output, existing, syntax, file.tracker.prunes)

    counts = plural_samples(file.target_language)
    rewrites, moves = [], []
    for path, key, entry, value in _strings(output.root, file):
        action, moved = decisions.get(path, Decision(Action.KEEP))
        if moved is not None:
            moves.append((value.start, value.end, _write(output.text, value, moved)))
        elif action is Action.TRANSLATE:
            count = counts.get(entry.plural, 0) if entry.plural else None
            message = Message(value.text, key, lines.get(key), value.format, count, value.is_printf)
            write = partial(_write, output.text, value)
            rewrites.append(Rewrite(value.start, value.end, [message], write))
    return extract_rewrites(output.text, rewrites, file.target_language, moves)


def _decide(source: Entry, existing: Entry | None, file: SourceFile) -> dict[EntryPath, Decision]:
    """Also empties each existing entry that is out of date, so that the source's replaces it."""
    earlier = dict(by_path(existing)) if existing else {}
    for path, entry in by_path(source):
        old = earlier.get(path)
        if old and (
            (old.value and entry.children)
            or (old.children and entry.value and not old.children[0].plural)
        ):
            old.is_empty, old.children = True, []  # a string has become a group, or the reverse

    def translation_at(path: EntryPath) -> str | None:
        old = earlier.get(path)
        return None if not old or old.is_empty else old.value.text if old.value else ""

    units = {
        path: Unit(path, key, value.text, translation_at(path), is_plural=bool(entry.plural))
        for path, key, entry, value in _strings(source, file)
    }
    left_over = [
        Unit(path, ".".join(key for key, _ in path), "", entry.value.text)
        for start, _, gone in (find_left_over(existing, source) if existing else ())
        for path, entry in [(start, gone), *by_path(gone, start)]
        if entry.value and entry.translatable
    ]
    decisions = file.tracker.decide(list(units.values()), left_over, moves=True)
    for path, decision in zip(units, decisions, strict=True):
        if decision.action is Action.TRANSLATE and path in earlier:
            earlier[path].is_empty = True
    return dict(zip(units, decisions, strict=True))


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


def _read_existing(earlier: SourceFile, file: SourceFile, syntax: Syntax) -> Catalogue:
    existing = syntax.parse(syntax.read(earlier))
    if existing.language and is_language(existing.language.text, file.source_language):
        # A translation that began as a copy of the source may still name its language.
        existing = syntax.parse(_with_language(existing, file.target_language))
    check_target(existing.language.text if existing.language else None, file.target_language)
    return existing


def _merge(source: Catalogue, existing: Catalogue, syntax: Syntax, prunes: bool) -> Catalogue:
    """The earlier output, with the source's entries in place of those that it lacks."""
    text, merged = add_missing(existing.text, existing.root, source.text, source.root), existing
    try:
        if text != existing.text:
            merged = syntax.parse(syntax.declare_missing(text, source.text))
        is_whole = merged is existing or _texts(existing.root) <= _texts(merged.root)
        # An item that is left at the end of a list would be shown, so those always go.
        text = remove_left_over(merged.text, merged.root, source.root, only_items=not prunes)
        if is_whole:
            return merged if text == merged.text else syntax.parse(text)
    except InvalidRequestError:
        pass
    raise InvalidRequestError("it is laid out so unlike the source that it cannot be updated")


def _texts(root: Entry) -> set[tuple[str, str]]:
    values = ((key, entry.value) for key, entry in walk(root) if not entry.is_empty)
    return {(key, value.text.strip()) for key, value in values if value}


def _strings(
    parent: Entry, file: SourceFile, path: EntryPath = (), parent_key: str = ""
) -> Iterator[tuple[EntryPath, str, Entry, Value]]:
    """Those that are not left out, each with its dotted key."""
    for entry in parent.children:
        key = join_keys(parent_key, entry.key)
        if entry.translatable and not (file.exclude and file.excludes(key)):
            if entry.value and entry.value.text.strip() not in _NOT_TEXT:
                yield (*path, entry.identity), key, entry, entry.value
            if entry.children:
                yield from _strings(entry, file, (*path, entry.identity), key)


def _write(text: str, value: Value, translation: str) -> str:
    is_unchanged = translation == value.text
    return text[value.start : value.end] if is_unchanged else value.encode(translation)
