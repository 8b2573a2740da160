"""Plural categories by CLDR, and the numbers that stand in for a count of each category."""

import re
from functools import lru_cache

# Models copy these and seldom spell them out. They are plural in nearly every language.
USUAL_COUNTS = (27, 38, 46, 57, 68, 79)

COUNT_MARKER = re.compile(r"<\?count (\d{1,9})\?>")

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_CANDIDATES = (1, *USUAL_COUNTS, 3, 2, *range(4, 112), 0, 1_000_000)  # the best first


@lru_cache(maxsize=256)
def plural_samples(language: str, ordinal: bool = False) -> dict[str, int]:
    """The language's categories in CLDR's order, each with a number that selects it."""
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(re.split("[-_]", language)[0])
    except (UnknownLocaleError, ValueError):
        locale = Locale("en")
    rule = locale.ordinal_form if ordinal else locale.plural_form
    samples = {rule(number): number for number in reversed(_CANDIDATES)}
    if not rule.tags:  # there is no singular, so 1 would only mislead the model
        samples = {}
    # No whole number selects a category of fractions, such as "other" in Russian.
    return {
        category: samples.get(category, USUAL_COUNTS[0])
        for category in CATEGORIES
        if category in rule.tags or category == "other"
    }


def with_count(text: str, count: int) -> str:
    """Marks a text, in any format, to be translated as if its count were this number."""
    return f"<?count {count}?>{text}"


def without_count(translation: str) -> str:
    return COUNT_MARKER.sub("", translation, 1)
