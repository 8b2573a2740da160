"""Messages that hold several wordings, of which the program chooses one by a number.

Each wording is translated on its own. ICU's plural and select arguments are the text layer's.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tsuyaku.files.catalogues.common.plurals import default_formula, numbered_forms
from tsuyaku.text.plurals import USUAL_COUNTS

# Symfony and Laravel: "{0} No apples|]0,Inf[ %count% apples", or "One apple|%count% apples".
_BAR = re.compile(r"(?<!\|)\|(?!\|)")
_BOUND = r"\s*+(?:[-+]?Inf|\*|-?[\d.]++)\s*+"
_INTERVAL = re.compile(rf"\s*+(?:\{{[-\d., ]++\}}|[\[\]]{_BOUND},{_BOUND}[\[\]])\s*+")
_COUNT = re.compile(r"%count%|:count\b|\{\{ (?:count|limit|min|max) \}\}")

# Java: "{0,choice,0#no apples|0<{0} apples}". One that is glued to a word holds only its endings.
_CHOICE = re.compile(r"(?<!\w)\{\d+,\s*choice\s*,(?:[^{}]|\{[^{}]*+\})*+\}")
_LIMIT = re.compile(r"((?:\A[^,]*,[^,]*,|\|)\s*+-?[\d.∞]++\s*+[#<≤]|\}\Z)")
_WITHOUT_CHOICE_SYNTAX = str.maketrans("'|#<≤", "’｜＃＜≦")


@dataclass(frozen=True, slots=True)
class Wording:
    text: str
    count: int | None = None  # a number that selects it in the target language


class Choices(NamedTuple):
    wordings: Sequence[Wording]
    join: Callable[[Sequence[str]], str]  # from their translations to the message's


def find_choices(text: str, language: str) -> Choices | None:
    if "|" not in text:
        return None
    return _split_java_choices(text) or _split_at_bars(text, language)


def _split_at_bars(text: str, language: str) -> Choices | None:
    parts = _BAR.split(text)
    if len(parts) == 1 or any(part.count("{") != part.count("}") for part in parts):
        return None  # the bar is inside a placeholder, as in {{ name|upper }}
    intervals = [match[0] if (match := _INTERVAL.match(part)) else "" for part in parts]
    # With no range and no count, the {0} and {1} of "{0} cats | {1} dogs" are placeholders.
    if any(intervals) and (_COUNT.search(text) or any("," in each for each in intervals)):
        wordings = list(map(_after_interval, parts, intervals))
    elif len(parts) == 2 and " | " not in text and _COUNT.search(parts[1]):
        # These libraries number the forms as gettext does.
        forms = numbered_forms(default_formula(language), language)
        wordings = [Wording(form.choose_source(*parts), form.count) for form in forms]
        intervals = [""] * len(forms)
    else:
        return None

    def join(translations: Sequence[str]) -> str:
        texts = (_BAR.sub("｜", each) for each in translations)
        return "|".join(interval + text for interval, text in zip(intervals, texts, strict=True))

    return Choices(wordings, join)


def _after_interval(part: str, interval: str) -> Wording:
    """An interval without an upper bound is the plural."""
    is_plural = re.search(r",\s*(?:\+?Inf|\*)", interval) and _COUNT.search(part)
    return Wording(part.removeprefix(interval), USUAL_COUNTS[0] if is_plural else None)


def _split_java_choices(text: str) -> Choices | None:
    """The whole message, in which the text layer keeps each choice as it is, and the branches."""
    # Each choice is split into its syntax, at the odd indices, and the branches between.
    choices = {match[0]: _LIMIT.split(match[0]) for match in _CHOICE.finditer(text)}
    if not choices:
        return None
    branches = [branch for parts in choices.values() for branch in parts[2:-1:2]]

    def join(translations: Sequence[str]) -> str:
        written = {
            old: new.translate(_WITHOUT_CHOICE_SYNTAX)
            for old, new in zip(branches, translations[1:], strict=True)
            if new != old
        }

        def rewrite(match: re.Match[str]) -> str:
            return "".join(written.get(part, part) for part in choices.get(match[0], [match[0]]))

        return _CHOICE.sub(rewrite, translations[0])

    return Choices([Wording(each) for each in (text, *branches)], join)
