"""Plural categories by CLDR, and the numbers that stand in for a count of each category."""

import re
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from tsuyaku.text.wrapping.function_words import function_words

if TYPE_CHECKING:
    from babel import Locale

# Models copy these and seldom spell them out. They are plural in nearly every language.
USUAL_COUNTS = (27, 38, 46, 57, 68, 79)

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_CANDIDATES = (1, *USUAL_COUNTS, 3, 2, *range(4, 112), 0, 1_000_000)  # the best first

_NOUN_PHRASE = re.compile(r"(?: [a-z]+\b(?!\(s\)|-)){1,4}")
_NO_SINGULAR = re.compile(
    r"\w+(?:ed|ing|able)|\w{1,2}|\w*(?:men|people|children|feet|data|media)|more|less|other|new|left"
)


def find_locale(language: str) -> "Locale | None":
    """CLDR's data for the language, whatever its region."""
    from babel import Locale, UnknownLocaleError  # slow to import, and plain text does without

    try:
        return Locale.parse(re.split("[-_]", language)[0])
    except (UnknownLocaleError, ValueError):
        return None


@lru_cache(maxsize=256)
def plural_samples(language: str, ordinal: bool = False) -> dict[str, int]:
    """The language's categories in CLDR's order, each with a number that selects it."""
    locale = find_locale(language)
    if locale is None:
        return {"one": 1, "other": USUAL_COUNTS[0]}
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


@lru_cache(maxsize=256)
def singular_numbers(language: str) -> frozenset[int]:
    """Just 1 in German, but also 0 in French (0 jour) and 21 in Russian (21 день)."""
    locale = find_locale(language)
    return frozenset(n for n in range(112) if n == 1 or (locale and locale.plural_form(n) == "one"))


def begins_with_singular(text: str, start: int) -> bool:
    """Whether the English words behind a count, as in "%d new file was", name one thing."""
    phrase, grammar = _NOUN_PHRASE.match(text, start), function_words("en").openers
    words = list(takewhile(lambda word: word not in grammar, phrase[0].split() if phrase else ()))
    if any(word.endswith("s") and not word.endswith("ss") for word in words):
        return False
    return any(not _NO_SINGULAR.fullmatch(word) for word in words)
