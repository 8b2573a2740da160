"""Gives a message with plural forms the forms that the target language has."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from langcodes import Language

from tsuyaku.files.catalogues.common.entries import Entry, sibling_spacer, walk
from tsuyaku.files.extract import splice
from tsuyaku.text.passage import Edit
from tsuyaku.text.plurals import CATEGORIES, plural_samples
from tsuyaku.text.protection.placeholders import find_placeholders


@lru_cache(maxsize=256)
def cldr_locale(language: str) -> Locale | None:
    try:
        return Locale.parse(Language.get(language).language)
    except (UnknownLocaleError, ValueError, TypeError):
        return None


def spells_out_count(singular: str, plural: str) -> bool:
    """As "One file" does beside "%d files". It would be wrong in a form that 21 also takes."""
    return len(list(find_placeholders(singular))) < len(list(find_placeholders(plural)))


def choose_forms(texts: Mapping[str, str], language: str) -> dict[str, str]:
    """For each category that the translation needs, the source's category to translate it from.

    `texts` are the source's forms. Its "zero" always stays, since Rails, i18next and Apple use
    that for 0 in every language.
    """
    needed = plural_samples(language).keys() | texts.keys() & {"zero"}
    forms = {each: each if each in texts else "other" for each in CATEGORIES if each in needed}
    locale = cldr_locale(language)
    one_is_general = locale and any(
        locale.plural_form(count) == "one" for count in (2, 11, 21, 101)
    )
    if one_is_general and spells_out_count(texts.get("one", ""), texts["other"]):
        forms["one"] = "other"
    return forms


def adapt_plural_forms(text: str, root: Entry, language: str, keep_unused: bool) -> str:
    """The catalogue, still untranslated, with the target's forms in each group of plural forms."""
    spacer = sibling_spacer(text)
    edits: list[Edit] = []
    for parent in (root, *(entry for _, entry in walk(root))):
        following = dict(zip(map(id, parent.children), parent.children[1:], strict=False))
        for group in _plural_groups(parent):
            texts = {name: entry.value.text if entry.value else "" for name, entry in group.items()}
            forms = choose_forms(texts, language)
            other = group["other"]
            added = ""
            for category in CATEGORIES:
                entry, wanted = group.get(category), forms.get(category)
                if wanted and not entry:
                    added += (
                        _as_form(text, other, category) + parent.separator + spacer(other.start)
                    )
                elif entry and wanted and wanted != category:
                    edits.append((entry.start, entry.end, _as_form(text, other, category)))
                elif entry and not wanted and not keep_unused and id(entry) in following:
                    edits.append((entry.start, following[id(entry)].start, ""))
            edits += [(other.start, other.start, added)] if added else []
    return splice(text, edits)


def _plural_groups(parent: Entry) -> Iterator[dict[str, Entry]]:
    groups: dict[str, dict[str, Entry]] = {}
    for child in parent.children:
        if child.plural and child.translatable:
            groups.setdefault(child.key.removesuffix(child.plural), {})[child.plural] = child
    return (group for group in groups.values() if "other" in group)


def _as_form(text: str, other: Entry, category: str) -> str:
    start, end = other.key_range
    key = category.join(text[start:end].rsplit("other", 1))
    return text[other.start : start] + key + text[end : other.end]
