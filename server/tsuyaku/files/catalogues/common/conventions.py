"""JSON and YAML have no schema for messages. These are the conventions of their i18n libraries."""

import re
from collections.abc import Callable

from langcodes import tag_is_valid

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, Value, walk
from tsuyaku.files.catalogues.common.monolingual import Catalogue
from tsuyaku.text.plurals import CATEGORIES, find_locale

_MESSAGE_KEYS = {"message", "defaultMessage"}
# What Chrome's and FormatJS's catalogues keep beside a message, for translators and for programs.
_NOTE_KEYS = {"description", "placeholders", "id", "meaning", "file", "start", "end"}
# With an identifier for its value, as in "align": "left", such a key is a setting and no label.
_SETTING_KEYS = {
    "align",
    "class",
    "color",
    "icon",
    "id",
    "layout",
    "round_mode",
    "slug",
    "type",
    "variant",
}
_IDENTIFIER = re.compile(r"[a-z][A-Za-z0-9_.-]*")
_LANGUAGE_TAG = re.compile(r"[a-z]{2}(?:[-_][A-Za-z0-9]{2,4}){0,2}")
_COUNT = re.compile(r"\{\s*count\b")


def apply_conventions(text: str, root: Entry, encode_key: Callable[[str], str]) -> Catalogue:
    # Where most entries are a message with its notes, any other key beside a message is a note too.
    is_annotated = 2 * sum(map(_is_message_with_notes, root.children)) > len(root.children)
    for parent in (root, *(entry for _, entry in walk(root))):
        may_have_notes = parent is not root and (is_annotated or _is_message_with_notes(parent))
        _mark_notes_and_settings(parent, may_have_notes)
        _mark_plural_forms(parent)
        _key_items_by_id(parent)
    sections = [each for each in root.children if _is_language_section(each)]
    if not sections or len(sections) < len(root.children):
        return Catalogue(text, root)
    if len(sections) > 1:
        names = ", ".join(each.key for each in sections[:5])
        raise InvalidRequestError(f"it holds several languages ({names}): give each its own file")
    [section] = sections  # as in Rails, where everything is under the key "en"
    return Catalogue(text, section, Value(section.key, *section.key_range, encode_key))


def _is_language_section(entry: Entry) -> bool:
    """Not so in {"hi": {"message": "Hi"}}, although hi is Hindi."""
    if entry.value or _is_message_with_notes(entry) or not _LANGUAGE_TAG.fullmatch(entry.key):
        return False
    return tag_is_valid(entry.key) and find_locale(entry.key) is not None


def _is_message_with_notes(entry: Entry) -> bool:
    keys = {child.key for child in entry.children}
    return bool(keys & _MESSAGE_KEYS) and keys <= _MESSAGE_KEYS | _NOTE_KEYS


def _mark_notes_and_settings(parent: Entry, may_have_notes: bool) -> None:
    has_notes = may_have_notes and any(child.key in _MESSAGE_KEYS for child in parent.children)
    for child in parent.children:
        key, text = child.key, child.value.text if child.value else ""
        if key.startswith("@") or key == "$schema":
            child.translatable, child.optional = False, True
        elif (
            (has_notes and key not in _MESSAGE_KEYS)
            or (key in _SETTING_KEYS and text != key and _IDENTIFIER.fullmatch(text))
            or (parent.key, key) == ("date", "order")  # Rails: year, month, day
        ):
            child.translatable = False


def _mark_plural_forms(parent: Entry) -> None:
    texts = {child.key: child.value.text for child in parent.children if child.value}
    is_group = {"one", "other"} <= texts.keys() and all(
        child.key in (*CATEGORIES, "id", "description") for child in parent.children
    )
    for child in parent.children:
        stem, _, category = child.key.rpartition("_")
        if category in CATEGORIES and child.value:
            is_form = _has_i18next_forms(stem, texts) if stem else is_group
            child.plural = category if is_form else None


def _has_i18next_forms(stem: str, texts: dict[str, str]) -> bool:
    """Its forms are keys such as item_one and item_other. step_one and step_two are no forms."""
    forms = {each: texts[key] for each in CATEGORIES if (key := f"{stem}_{each}") in texts}
    has_count = any(map(_COUNT.search, forms.values()))
    is_pair = forms.keys() - {"zero"} == {"one", "other"}
    return (has_count or is_pair) and not stem.endswith("_ordinal")


def _key_items_by_id(parent: Entry) -> None:
    """In a list of messages with ids, an item is the same item wherever it moves."""
    for index, item in enumerate(parent.children):
        ids = [each.value.text for each in item.children if each.key == "id" and each.value]
        if ids and item.key == str(index) and item.key_range == (0, 0):
            item.key = ids[0]
