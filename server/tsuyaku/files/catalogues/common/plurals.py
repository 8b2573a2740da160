"""Gives a message with plural forms the forms that the target language has."""

import gettext
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from babel.messages.plurals import get_plural

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, sibling_spacer, walk
from tsuyaku.files.extract import splice
from tsuyaku.text.languages import base_language, standard_tag
from tsuyaku.text.passage import Edit
from tsuyaku.text.plurals import CATEGORIES, USUAL_COUNTS, find_locale, plural_samples
from tsuyaku.text.protection.placeholders import find_placeholders

FORMULA = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*([^;]+)")

_MILLION = 1_000_000


@dataclass(frozen=True)
class NumberedForm:
    """A plural form that a formula selects, such as gettext's msgstr[1]."""

    count: int  # a number that selects it
    takes_one: bool
    takes_more: bool

    def choose_source(self, singular: str, plural: str) -> str:
        is_too_narrow = self.takes_more and _spells_out_count(singular, plural)
        return singular if self.takes_one and not is_too_narrow else plural


def everyday_categories(language: str) -> set[str]:
    """Without the `many` that French, Spanish and their kin have for whole millions only."""
    return {name for name, count in plural_samples(language).items() if count != _MILLION}


@lru_cache(maxsize=256)
def default_formula(language: str) -> str:
    """CLDR's rule in gettext's syntax. As in msginit's tables, millions get no form."""
    if "many" in plural_samples(language) and everyday_categories(language) == {"one", "other"}:
        zero_is_singular = base_language(language) == "fr" or standard_tag(language) == "pt-BR"
        return f"nplurals=2; plural=(n {'>' if zero_is_singular else '!='} 1);"
    return get_plural(find_locale(language) or "en").plural_forms


@lru_cache(maxsize=256)
def numbered_forms(formula: str, language: str) -> tuple[NumberedForm, ...]:
    match = FORMULA.match(formula)
    assert match
    candidates = [1, *USUAL_COUNTS, 3, *range(2, 112), 0, _MILLION]  # the best first
    try:
        select = gettext.c2py(match[2])
        selected = {count: select(count) for count in candidates}
    except (ValueError, ArithmeticError) as error:
        raise InvalidRequestError(f"the header's Plural-Forms is wrong: {error}") from error
    forms = []
    for index in range(int(match[1])):
        counts = [count for count, form in selected.items() if form == index] or [USUAL_COUNTS[0]]
        takes_one = 1 in counts and len(counts) < len(selected)  # else there is no singular
        count = next(count for count in counts if takes_one or count != 1)
        forms.append(NumberedForm(count, takes_one, takes_more=max(counts) > 1))
    return tuple(forms)


def _spells_out_count(singular: str, plural: str) -> bool:
    """As "One file" does beside "%d files". It would be wrong in a form that 21 also takes."""
    return len(list(find_placeholders(singular))) < len(list(find_placeholders(plural)))


def choose_forms(texts: Mapping[str, str], language: str) -> dict[str, str]:
    """For each category that the translation needs, the source's category to translate it from.

    `texts` are the source's forms. Its "zero" always stays, since Rails, i18next and Apple use
    that for 0 in every language.
    """
    needed = plural_samples(language).keys() | texts.keys() & {"zero"}
    forms = {each: each if each in texts else "other" for each in CATEGORIES if each in needed}
    locale = find_locale(language)
    one_is_general = locale and any(
        locale.plural_form(count) == "one" for count in (2, 11, 21, 101)
    )
    if one_is_general and _spells_out_count(texts.get("one", ""), texts["other"]):
        forms["one"] = "other"
    return forms


def adapt_plural_forms(text: str, root: Entry, language: str, keep_unused: bool) -> str:
    """The catalogue, still untranslated, with the target's forms in each group of plural forms."""
    spacer = sibling_spacer(text)
    edits: list[Edit] = []
    for parent in (root, *(entry for _, entry in walk(root))):
        next_starts = {each.start: after.start for each, after in pairwise(parent.children)}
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
                elif entry and not wanted and not keep_unused and entry.start in next_starts:
                    edits.append((entry.start, next_starts[entry.start], ""))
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
