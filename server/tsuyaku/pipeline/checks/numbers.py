"""Finds the numbers of a source that its translation has changed.

Numbers are compared as signed decimal values, each side read by its own language's conventions.
"""

import re
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from tsuyaku.text.numbers.conventions import conventions_of
from tsuyaku.text.numbers.reading import Number, read_numbers
from tsuyaku.text.passage import Range

MAX_SPELT = 100  # a whole number up to this may be written in words
_DIGIT = re.compile(r"\d")
_TIME = re.compile(r"(?:2[0-4]|[01]?\d)(?:[.:][0-5]\d)?")
_CURRENCY_SIGNS = "$€£¥₹₩"
_PREFIX = re.compile(rf"[{_CURRENCY_SIGNS}]?(?:\b[A-Za-z]{{1,4}})?\Z")  # $5, A380
_DECADE = re.compile(r"\d{3}0'?s\b")  # which may become "the eighties"
_ENGLISH_ENDING = re.compile(r"(?:'?s|st|nd|rd|th)\b")


class NumberFaults(NamedTuple):
    changed: list[Range]  # the source's numbers that are altered, lost or without their currency
    copyable: list[Range]  # those of them that are sure to be right if they are copied
    invented: list[str]  # the target's numbers that the source does not account for


def compare_numbers(
    source: str, target: str, source_language: str, target_language: str
) -> NumberFaults:
    if not (_DIGIT.search(source) or _DIGIT.search(target)):
        return NumberFaults([], [], [])
    ours, theirs = conventions_of(source_language), conventions_of(target_language)
    sources, targets = read_numbers(source, ours), read_numbers(target, theirs)
    is_clock = any(
        conventions and conventions.part_of_day.search(text)
        for conventions, text in ((ours, source), (theirs, target))
    )
    missing = _unmatched(sources, targets, is_clock)
    invented = _unmatched(targets, sources, is_clock)
    if not invented:
        has_scale_word = bool(theirs and theirs.scale_word.search(target))
        missing = [
            each
            for each in missing
            if not (_may_be_spelt(each, has_scale_word) or _DECADE.match(source, each.start))
        ]

    faults = NumberFaults([], [], [each.written for each in invented])
    for number in sources:
        start, end = _with_affixes(source, number)
        sign = source[start] if source[start] in _CURRENCY_SIGNS else None
        has_lost_currency = sign and theirs and not theirs.currency_names(sign).search(target)
        if has_lost_currency or any(number is each for each in missing):
            faults.changed.append((start, end))
            # "5 Uhr" is no translation of "5 pm", and Korean writes 2.8 billion as 28억.
            is_hour = is_clock and _TIME.fullmatch(number.written)
            factors = {each.factor for each in theirs.scales.values()} if theirs else set()
            if not is_hour and (not number.scale or number.scale.factor in factors):
                faults.copyable.append((start, end))
    return faults


def _unmatched(numbers: list[Number], others: list[Number], is_clock: bool) -> list[Number]:
    loose_parts = Counter(part for each in others for part in _separate_parts(each, is_clock))
    loose_parts += Counter(value for each in others for value in each.values)
    if is_clock:
        loose_parts += Counter((hour + 12) % 24 for hour in loose_parts if 0 <= hour <= 24)

    def is_found(number: Number) -> bool:
        if any(_are_equal(number, other) for other in others):
            return True
        parts = _separate_parts(number, is_clock)
        return bool(number.values & loose_parts.keys()) or (
            bool(parts) and Counter(filter(None, parts)) <= loose_parts
        )

    return [number for number in numbers if not is_found(number)]


def _are_equal(first: Number, second: Number) -> bool:
    if first.values & second.values:
        return True
    if not (first.scale and second.scale):
        # A copy gets its separators mended later. A scale may be shared, as in "5 or 6 million".
        scale = first.scale or second.scale
        if first.written == second.written or (scale and first.plain_values & second.plain_values):
            return True
    return _is_short_year(first, second) or _is_short_year(second, first)


def _is_short_year(short: Number, year: Number) -> bool:
    """As in "2018-19" and "the 80s"."""
    return re.fullmatch(r"(?:19|20)(\d\d)\1", year.written + short.written) is not None and (
        len(short.written) == 2
    )


def _separate_parts(number: Number, is_clock: bool) -> list[Decimal]:
    """The numbers that a date, a time or a list is made of. They may come in another order."""
    is_time = is_clock and _TIME.fullmatch(number.written)
    is_several = not number.plain_values or " " in number.written or is_time
    return number.parts if is_several and len(number.parts) > 1 else []


def _may_be_spelt(number: Number, has_scale_word: bool) -> bool:
    """Such as "twelve", "one and a half" and "two million"."""
    return any(
        (0 <= value <= MAX_SPELT and value % 1 == 0)
        or value == Decimal("1.5")
        or (has_scale_word and len(value.normalize().as_tuple().digits) <= 2)
        for value in number.values
    )


def _with_affixes(text: str, number: Number) -> Range:
    prefix = _PREFIX.search(text, max(number.start - 5, 0), number.start)
    ending = _ENGLISH_ENDING.match(text, number.end)
    return prefix.start() if prefix else number.start, ending.end() if ending else number.end
