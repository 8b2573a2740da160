"""Xcode's string catalogues: one JSON file with every language, to which the target is added."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.apple_strings import BUNDLE_KEYS
from tsuyaku.files.catalogues.common.entries import MAX_DEPTH
from tsuyaku.files.catalogues.common.json_text import dump_json, load_json
from tsuyaku.files.catalogues.common.language_fields import (
    check_source,
    is_same_locale,
    language_tag,
)
from tsuyaku.files.catalogues.common.messages import Message, extract_messages
from tsuyaku.files.catalogues.common.plurals import choose_forms
from tsuyaku.files.extract import Extract, SourceFile, line_end
from tsuyaku.files.tracking.tracker import Action, ReviewState, Unit
from tsuyaku.text.plurals import plural_samples

Node = dict[str, Any]

_EMPTY_OBJECT = re.compile(r"^( *)(.* : )\{\}(,?)$", re.MULTILINE)


def extract(file: SourceFile) -> Extract:
    text = file.read_text()
    catalogue = _load(text)
    source_language = catalogue["sourceLanguage"]
    check_source(source_language, file.source_language)
    left_over = []
    if file.existing:
        with file.existing.naming_errors():
            text, keys = file.existing.read_text(), catalogue["strings"].keys()
            catalogue = _merge(_load(text), catalogue)
        left_over = [Unit(key, key, "", "") for key in catalogue["strings"] if key not in keys]

    language, gone = _language_in(catalogue, file.target_language), {each.key for each in left_over}
    wanted = {
        # A string that Xcode took from the code is its own key.
        key: entry.get("localizations", {}).get(source_language) or {"stringUnit": {"value": key}}
        for key, entry in catalogue["strings"].items()
        if entry.get("shouldTranslate") is not False and not BUNDLE_KEYS.fullmatch(key)
        if key.strip() and key not in gone and not file.excludes(key)
    }
    targets = {
        key: catalogue["strings"][key].get("localizations", {}).get(language, {}) for key in wanted
    }
    units = [_unit(key, wanted[key], targets[key]) for key in wanted]
    pending: list[tuple[Node, Message]] = []
    for unit, (action, _) in zip(units, file.tracker.decide(units, left_over), strict=True):
        entry, target = catalogue["strings"][unit.key], targets[unit.key]
        if action is Action.TRANSLATE and unit.translation is not None:
            target = {}
        for each in _string_units(target) if action is Action.MARK_FOR_REVIEW else ():
            each["state"] = "needs_review"
        if missing := list(_complete(target, wanted[unit.key], unit.key, language, count=None)):
            pending += missing
            entry["localizations"] = dict(
                sorted({**entry.get("localizations", {}), language: target}.items())
            )
    for key in gone if file.tracker.prunes else ():
        del catalogue["strings"][key]

    def write(translations: Iterator[str]) -> str:
        for (unit, _), translation in zip(pending, translations, strict=True):
            unit["value"] = translation
        return _dump(catalogue, like=text)

    return extract_messages([message for _, message in pending], language, write)


def _language_in(catalogue: Node, language: str) -> str:
    """As the catalogue spells it already: `zh` is its zh-Hans, but pt-BR is not its pt."""
    known = (
        each for entry in catalogue["strings"].values() for each in entry.get("localizations", {})
    )
    same = (each for each in dict.fromkeys(known) if is_same_locale(each, language))
    return next(same, language_tag(language))


def _string_units(node: Node) -> Iterator[Node]:
    for name, child in node.items():
        if isinstance(child, dict):
            yield from [child] if name == "stringUnit" else _string_units(child)


def _is_reviewed(node: Node) -> bool:
    return {each.get("state") for each in _string_units(node)} == {"translated"}


def _unit(key: str, source: Node, target: Node) -> Unit:
    given, written = (
        "\0".join(str(each.get("value", "")) for each in _string_units(node))
        for node in (source, target)
    )
    is_new = any(each.get("state") == "new" for each in _string_units(target))
    state = ReviewState.REVIEWED if _is_reviewed(target) else ReviewState.NEEDS_REVIEW
    translation = written if written.strip("\0") and not is_new else None
    return Unit(key, key, given, translation, state, is_plural="\0" in given + written)


def _load(text: str) -> Node:
    catalogue = load_json(text)
    if not isinstance(catalogue, dict) or not {"sourceLanguage", "strings"} <= catalogue.keys():
        raise InvalidRequestError("a string catalogue needs the keys sourceLanguage and strings")
    _check_kinds({"sourceLanguage": catalogue["sourceLanguage"]}, "", depth=1)
    for key, entry in _object(catalogue["strings"], "strings").items():
        for localization in _object(_object(entry, key).get("localizations", {}), key).values():
            _check_kinds(_object(localization, key), key, depth=1)
    return catalogue


def _object(node: Any, key: str) -> Node:
    if not isinstance(node, dict):
        raise InvalidRequestError(f"key {key!r:.60}: a JSON object is expected here")
    return node


def _check_kinds(node: Node, key: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InvalidRequestError(f"key {key!r:.60}: it is nested over {MAX_DEPTH} deep")
    for name, child in node.items():
        if name in ("stringUnit", "stringSet", "substitutions", "variations") or isinstance(
            child, dict
        ):
            _check_kinds(_object(child, key), key, depth + 1)
        if name in ("value", "sourceLanguage") and not isinstance(child, str | dict):
            raise InvalidRequestError(f"key {key!r:.60}: its {name} must be a string")


def _merge(existing: Node, source: Node) -> Node:
    """The existing catalogue with the source's new strings and languages, and its source texts."""
    language = source["sourceLanguage"]
    for key, entry in source["strings"].items():
        kept = existing["strings"].setdefault(key, entry)
        for name, localization in entry.get("localizations", {}).items():
            old = kept.get("localizations", {}).get(name)
            if (
                name == language
                or not old
                or (_is_reviewed(localization) and not _is_reviewed(old))
            ):
                kept.setdefault("localizations", {})[name] = localization
    return existing


def _complete(
    target: Node, source: Node, key: str, language: str, count: int | None
) -> Iterator[tuple[Node, Message]]:
    """Adds to the target what the source has and it lacks. Yields each string unit to fill."""
    if _is_translated(target, source):
        shared = source.get("substitutions", {}).keys() & target.get("substitutions", {}).keys()
        for name in sorted(shared):
            own, original = (_object(each["substitutions"][name], key) for each in (target, source))
            yield from _complete(own, original, key, language, count)
        return
    for name, child in source.items():
        if name == "stringUnit":
            if _text(source).strip():
                target[name] = {"state": "needs_review", "value": ""}
                yield target[name], Message(_text(source), key, count=count, is_printf=True)
        elif name == "stringSet":  # the phrases of an App Shortcut, which Siri must match
            continue
        elif not isinstance(child, dict):
            target.setdefault(name, deepcopy(child))
        elif not isinstance(target.setdefault(name, {}), dict):
            continue
        elif name == "plural" and isinstance(child.get("other"), dict):
            yield from _complete_plural(target[name], child, key, language)
        else:
            yield from _complete(target[name], child, key, language, count)


def _is_translated(target: Node, source: Node) -> bool:
    """Whether it has a text, or varies in a way of its own, such as by device and not by plural."""
    if _text(target):
        return _text(target) != _text(source) or target["stringUnit"].get("state") != "new"
    kinds = target.get("variations", {}).keys()
    return bool(kinds) and kinds.isdisjoint(source.get("variations", {}))


def _complete_plural(
    target: Node, source: Node, key: str, language: str
) -> Iterator[tuple[Node, Message]]:
    texts = {name: _text(form) for name, form in source.items() if isinstance(form, dict)}
    for category, origin in sorted(choose_forms(texts, language).items()):
        form = _object(target.setdefault(category, {}), key)
        count = plural_samples(language).get(category, 0)
        yield from _complete(form, source[origin], key, language, count)


def _text(node: Node) -> str:
    return str(node.get("stringUnit", {}).get("value", ""))


def _dump(catalogue: Node, like: str) -> str:
    """In Xcode's layout, so that a diff shows only what was added."""
    text = dump_json(catalogue, indent=2, separators=(",", " : "))
    text = _EMPTY_OBJECT.sub(r"\1\2{\n\n\1}\3", text)
    return text.replace("\n", line_end(like)) + like[len(like.rstrip()) :]
