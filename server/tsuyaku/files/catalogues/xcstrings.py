"""Xcode's string catalogues: one JSON file with every language, to which the target is added."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.apple_strings import BUNDLE_KEYS
from tsuyaku.files.catalogues.common.entries import MAX_DEPTH
from tsuyaku.files.catalogues.common.json_text import dump_json, load_json
from tsuyaku.files.catalogues.common.language_fields import check_source, language_tag
from tsuyaku.files.catalogues.common.messages import Message, extract_messages
from tsuyaku.files.catalogues.common.plurals import choose_forms
from tsuyaku.files.extract import Extract, SourceFile, line_end
from tsuyaku.text.plurals import plural_samples

Node = dict[str, Any]

_EMPTY_OBJECT = re.compile(r"^( *)(.* : )\{\}(,?)$", re.MULTILINE)


def extract(file: SourceFile) -> Extract:
    text = file.read_text()
    catalogue = _load(text)
    source_language = catalogue["sourceLanguage"]
    check_source(source_language, file.source_language)
    if file.existing:
        with file.existing.naming_errors():
            text = file.existing.read_text()
            catalogue = _merge(_load(text), catalogue)

    language = language_tag(file.target_language)
    pending: list[tuple[Node, Message]] = []
    for key, entry in catalogue["strings"].items():
        is_locked = entry.get("shouldTranslate") is False or BUNDLE_KEYS.fullmatch(key)
        if is_locked or not key.strip() or file.excludes(key):
            continue
        localizations = entry.get("localizations", {})
        # A string that Xcode took from the code is its own key.
        source = localizations.get(source_language) or {"stringUnit": {"value": key}}
        target = localizations.get(language, {})
        if missing := list(_complete(target, source, key, language, count=None)):
            pending += missing
            entry["localizations"] = dict(sorted({**localizations, language: target}.items()))

    def write(translations: Iterator[str]) -> str:
        for (unit, _), translation in zip(pending, translations, strict=True):
            unit["value"] = translation
        return _dump(catalogue, like=text)

    return extract_messages([message for _, message in pending], language, write)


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
            if name == language or name not in kept.get("localizations", {}):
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
