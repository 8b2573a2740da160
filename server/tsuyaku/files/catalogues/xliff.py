"""XLIFF 1.2 and 2.0. Each source that lacks a target gets one, marked for review."""

import html
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, sibling_spacer
from tsuyaku.files.catalogues.common.language_fields import (
    check_source,
    check_target,
    is_language,
    language_tag,
)
from tsuyaku.files.catalogues.common.merging import add_missing
from tsuyaku.files.catalogues.common.messages import Message, Rewrite, extract_rewrites
from tsuyaku.files.catalogues.common.pruning import remove_left_over
from tsuyaku.files.catalogues.common.xml_tree import (
    Element,
    declare_namespaces,
    escape_text,
    parse_xml,
    read_xml,
    set_attributes,
)
from tsuyaku.files.extract import Extract, SourceFile, line_finder, splice
from tsuyaku.files.tracking.tracker import Action, ReviewState, Unit
from tsuyaku.text.passage import Edit, malformed
from tsuyaku.text.plurals import plural_samples

_CONTAINERS = ("file", "body", "group")
_UNITS = ("trans-unit", "unit")
_INHERITED = ("translate", "xml:space")
_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_APPROVED_STATES = ("final", "signed-off", "reviewed")
# Xcode exports each plural form as a unit, whose id ends in the category.
_XCODE_PLURAL = re.compile(r"\bplural\.(\w+)\Z|/(\w+):dict/:string\Z")
_REVIEW_MARK_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
# In 2.0 the state after "translated" is "reviewed", and it is the segment's.
_REVIEW_MARK_2 = {"state": "translated", "subState": "tsuyaku:needs-review"}


class _Unit(NamedTuple):
    element: Element
    path: tuple[str, ...]  # the ids of its file, its groups and itself
    inherited: dict[str, str]

    @property
    def key(self) -> str:
        attributes = self.element.attributes
        return attributes.get("resname") or attributes.get("name") or attributes.get("id", "")


def extract(file: SourceFile) -> Extract:
    text = read_xml(file)
    root = _parse(text)
    to_replace = {unit.path for unit in _units(root)} if _is_template(text, root, file) else set()
    _check_languages(root, file)
    sources = {
        unit.path: _source_text(text, unit, unit.path in to_replace) for unit in _units(root)
    }
    earlier: dict[tuple[str, ...], str] = {}
    is_template = bool(to_replace)
    if file.existing:
        with file.existing.naming_errors():
            existing_text = read_xml(file.existing)
            existing = _parse(existing_text)
            if _is_version_2(existing) != _is_version_2(root):
                raise InvalidRequestError("it is in another version of XLIFF than the source")
            _check_languages(existing, file)
            to_replace -= {unit.path for unit in _units(existing)}
            if not is_template:
                earlier = {
                    each.path: _source_text(existing_text, each) for each in _units(existing)
                }
            existing_text = _with_new_sources(existing_text, existing, text, root)
            merged = add_missing(
                existing_text, _as_entry(_parse(existing_text)), text, _as_entry(root)
            )
            text, source_root = declare_namespaces(merged, text), root
            if file.tracker.prunes:
                text = remove_left_over(text, _as_entry(_parse(text)), _as_entry(source_root))
            root = _parse(text)

    units = [each for each in _units(root) if each.path in sources and _is_wanted(each, file)]
    tracked = [
        _tracked(text, each, sources[each.path], earlier.get(each.path), each.path in to_replace)
        for each in units
    ]
    left_over = [
        Unit(each.path, each.key, "", "")
        for each in _units(existing if file.existing else root)
        if each.path not in sources
    ]
    decisions = file.tracker.decide(tracked, left_over)
    filler = _Filler(text, root, file)
    for unit, was, (action, _) in zip(units, tracked, decisions, strict=True):
        is_stale = action is Action.TRANSLATE and was.translation is not None
        filler.update(unit, action, is_stale=is_stale, replaces=unit.path in to_replace)
    return filler.extract()


def _segments(unit: _Unit) -> list[Element]:
    """In XLIFF 1.2, the unit itself holds the source and the target."""
    return [each for each in unit.element.children if each.local_name == "segment"] or [
        unit.element
    ]


def _contents(text: str, unit: _Unit, name: str) -> list[str]:
    found = (segment.find(name) for segment in _segments(unit))
    return [each.content(text) if each else "" for each in found]


def _source_text(text: str, unit: _Unit, is_template: bool = False) -> str:
    """Tools write the same text with other escapes and line breaks, which is no change."""
    contents = _contents(text, unit, "target") if is_template else []
    return " ".join(
        html.unescape(
            " ".join(contents if any(contents) else _contents(text, unit, "source"))
        ).split()
    )


def _tracked(text: str, unit: _Unit, source: str, earlier: str | None, is_source: bool) -> Unit:
    targets = _contents(text, unit, "target")
    states = {_state(segment) for segment in _segments(unit)}
    is_missing = is_source or not all(targets) or "needs-translation" in states
    is_missing |= targets == _contents(text, unit, "source") and states <= {*_UNTRANSLATED_STATES}
    is_missing |= bool(_empty_markers(text, unit.element))
    is_reviewed = states <= {*_APPROVED_STATES}
    return Unit(
        unit.path,
        unit.key,
        source,
        None
        if is_missing and not (is_reviewed and not is_source)
        else html.unescape(" ".join(targets)),
        ReviewState.REVIEWED if is_reviewed else ReviewState.NEEDS_REVIEW,
        is_plural=(is_reviewed and not all(targets)) or bool(_XCODE_PLURAL.search(unit.path[-1])),
        earlier_source=earlier,
    )


def _empty_markers(text: str, segment: Element) -> list[tuple[Element, Element]]:
    """Each with the source's marker that it stands for."""
    sources, targets = (
        {
            each.attributes.get("mid"): each
            for each in parent.children
            if each.attributes.get("mtype") == "seg"
        }
        if (parent := segment.find(name))
        else {}
        for name in ("seg-source", "target")
    )
    return [
        (sources[mid], each)
        for mid, each in targets.items()
        if mid in sources and not each.content(text).strip()
    ]


def _state(segment: Element) -> str | None:
    target = segment.find("target")
    return (target and target.attributes.get("state")) or segment.attributes.get("state")


def _with_new_sources(text: str, root: Element, source_text: str, source_root: Element) -> str:
    """A unit that is divided into other segments than before is replaced whole."""
    current, edits = {unit.path: unit for unit in _units(source_root)}, []
    for unit in _units(root):
        new = current.get(unit.path)
        if not new or _source_text(text, unit) == _source_text(source_text, new):
            continue
        olds, news = ([each.find("source") for each in _segments(one)] for one in (unit, new))
        if len(olds) != len(news) or unit.element.find("seg-source") or not all(olds + news):
            olds, news = [unit.element], [new.element]
        for old, fresh in zip(filter(None, olds), filter(None, news), strict=True):
            edits.append((old.start, old.end, source_text[fresh.start : fresh.end]))
    return declare_namespaces(splice(text, edits), source_text) if edits else text


def _is_wanted(unit: _Unit, file: SourceFile) -> bool:
    return unit.inherited.get("translate") != "no" and not file.excludes(unit.key)


def _parse(text: str) -> Element:
    root = parse_xml(text)
    if root.local_name != "xliff":
        raise malformed(text, root.start, f"the root is <{root.name:.40}>, not <xliff>")
    return root


def _is_version_2(root: Element) -> bool:
    return root.attributes.get("version", "").startswith("2")


def _language_scopes(root: Element) -> list[Element]:
    if _is_version_2(root):
        return [root]
    return [child for child in root.children if child.local_name == "file"]


def _language_attributes(scope: Element) -> tuple[str, str]:
    is_file = scope.local_name == "file"
    return ("source-language", "target-language") if is_file else ("srcLang", "trgLang")


def _languages(scope: Element) -> list[str]:
    return [scope.attributes.get(name, "") for name in _language_attributes(scope)]


def _is_template(text: str, root: Element, file: SourceFile) -> bool:
    """Whether the targets are in the source language, as in Symfony's messages.en.xlf."""
    languages = [_languages(scope) for scope in _language_scopes(root)]
    if any(target for _, target in languages):
        return any(is_language(target, source) for source, target in languages)
    in_name = PurePath(file.name).stem.rpartition(".")[2]
    if any(is_language(in_name, source) for source, _ in languages):
        return True
    pairs = ((unit.element.find("source"), unit.element.find("target")) for unit in _units(root))
    return all(
        source and target and source.content(text) == target.content(text)
        for source, target in pairs
    )


def _check_languages(root: Element, file: SourceFile) -> None:
    for source, target in map(_languages, _language_scopes(root)):
        check_source(source, file.source_language)
        if not is_language(target, source):
            check_target(target, file.target_language)


def _parts(parent: Element) -> Iterator[tuple[str, Element]]:
    """The files, groups and units in an element, each with the id that is unique among them."""
    parts = [child for child in parent.children if child.local_name in _CONTAINERS + _UNITS]
    for index, part in enumerate(parts):
        names = (part.attributes.get(name) for name in ("id", "original", "resname"))
        only_file = part.local_name == "file" and len(parts) == 1  # whatever its name has become
        yield f"{part.local_name} {'' if only_file else next(filter(None, names), index)}", part


def _as_entry(element: Element, key: str = "") -> Entry:
    children = [_as_entry(part, part_key) for part_key, part in _parts(element)]
    is_empty = not children and element.local_name not in _UNITS
    return Entry(key, element.start, element.end, children=children, is_empty=is_empty)


def _units(root: Element) -> Iterator[_Unit]:
    def visit(parent: _Unit) -> Iterator[_Unit]:
        for key, part in _parts(parent.element):
            own = {name: value for name, value in part.attributes.items() if name in _INHERITED}
            child = _Unit(part, (*parent.path, key), parent.inherited | own)
            yield from [child] if part.local_name in _UNITS else visit(child)

    return visit(_Unit(root, (), {}))


class _Filler:
    def __init__(self, text: str, root: Element, file: SourceFile) -> None:
        self.text, self.root, self.file = text, root, file
        self.line_at, self.spacer = line_finder(text), sibling_spacer(text)
        self.language = language_tag(file.target_language)
        self.rewrites: list[Rewrite] = []
        self.edits: list[Edit] = [
            set_attributes(text, scope, {_language_attributes(scope)[1]: self.language})
            for scope in _language_scopes(root)
            if not is_language(_languages(scope)[1], self.language)
        ]

    def extract(self) -> Extract:
        return extract_rewrites(self.text, self.rewrites, self.language, self.edits)

    def update(self, unit: _Unit, action: Action, *, is_stale: bool, replaces: bool) -> None:
        for segment in _segments(unit):
            rewrite = self._fill_segment(unit, segment, replaces, is_stale)
            filled = [] if rewrite else list(self._fill_markers(unit, segment))
            self.rewrites += [rewrite] if rewrite else filled
            if not (rewrite or filled or action is Action.MARK_FOR_REVIEW):
                continue
            if segment is not unit.element:
                self.edits.append(set_attributes(self.text, segment, _REVIEW_MARK_2))
                continue
            if segment.attributes.get("approved") == "yes":
                self.edits.append(set_attributes(self.text, segment, {"approved": "no"}))
            if not rewrite and (target := segment.find("target")):
                self.edits.append(
                    set_attributes(self.text, target, {"state": _REVIEW_MARK_1["state"]})
                )

    def _fill_markers(self, unit: _Unit, segment: Element) -> Iterator[Rewrite]:
        """XLIFF 1.2 divides a unit into segments by <mrk>, in <seg-source> and in the target."""
        for source, empty in _empty_markers(self.text, segment):
            tag = self.text[source.start : source.content_start]
            message = Message(source.content(self.text), unit.key, None, "xml")
            write = partial("{}{}</{name}>".format, tag, name=source.name)
            yield Rewrite(empty.start, empty.end, [message], write)

    def _fill_segment(
        self, unit: _Unit, segment: Element, replaces: bool, is_stale: bool
    ) -> Rewrite | None:
        source = segment.find("seg-source") or segment.find("source")
        target = segment.find("target")
        if not source or not source.content(self.text).strip():
            return None
        if not target:
            return self._rewrite(unit, source, None, source)
        state = _state(segment)
        if not target.has_markup and not target.text.strip():
            is_approved = state in _APPROVED_STATES or segment.attributes.get("approved") == "yes"
            is_open = replaces or not is_approved  # else it is empty on purpose
        elif replaces:
            return self._rewrite(unit, source, target, original=target)
        else:
            is_copy = target.content(self.text) == source.content(self.text)
            is_open = state == "needs-translation" or (is_copy and state in _UNTRANSLATED_STATES)
        return self._rewrite(unit, source, target, source) if is_open or is_stale else None

    def _rewrite(
        self, unit: _Unit, source: Element, target: Element | None, original: Element
    ) -> Rewrite:
        """Puts the translation of `original` in the place of the target, or after the source."""
        # Unless spaces are preserved, a line break in the file is only its layout.
        space = source.attributes.get("xml:space") or unit.inherited.get("xml:space")
        is_markup = original.has_markup or ("\n" in original.text and space != "preserve")
        message = Message(
            original.content(self.text) if is_markup else original.text,
            unit.key,
            None if self.file.existing else self.line_at(original.content_start),
            "xml" if is_markup else "text",
            self._count(unit),
            may_repeat_elements=not _is_version_2(self.root),
        )
        write = partial(self._write_target, source, target, is_markup)
        start, end = (target.start, target.end) if target else (source.end, source.end)
        return Rewrite(start, end, [message], write)

    def _count(self, unit: _Unit) -> int | None:
        match = _XCODE_PLURAL.search(unit.element.attributes.get("id", ""))
        return plural_samples(self.language).get(match[1] or match[2]) if match else None

    def _write_target(
        self, source: Element, target: Element | None, is_markup: bool, translation: str
    ) -> str:
        attributes = {} if _is_version_2(self.root) else dict(_REVIEW_MARK_1)
        if target and "xml:lang" in target.attributes:
            attributes["xml:lang"] = self.language
        if "xml:space" in source.attributes:
            attributes["xml:space"] = source.attributes["xml:space"]
        name = source.name.removesuffix(source.local_name) + "target"
        attributes = (target.attributes if target else {}) | attributes
        written = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        content = translation if is_markup else escape_text(translation)
        space = "" if target else self.spacer(source.start)
        return f"{space}<{name}{written}>{content}</{name}>"
