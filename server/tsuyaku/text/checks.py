"""Signs that a translation has gone wrong."""

import re
from collections import Counter

from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import Range

LOW_CONFIDENCE = -1.2  # the mean log-probability of a token

_WORDS = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_REPEATED = re.compile(r"(.+?)\1+", re.DOTALL)
_ENDLESS = re.compile(r"(.{1,40}?)\1{3}.{0,40}$")
_DIGITS = re.compile(r"\d{1,3}(?:[.,' ]\d{3})+(?!\d)|\d+")  # with or without thousands separators
_WHOLE_NUMBER = re.compile(r"(?<![A-Za-z\d])\d++(?:[.,:]\d++)*+(?![A-Za-z])")
_SCALED = re.compile(r"\d[十百千万萬億亿兆割]")  # 3万 is rightly 30,000
_TWELVE_HOUR = re.compile(r"\d ?[ap]\.?m\b|o'clock|[時点]", re.IGNORECASE)


def most_repeats(text: str) -> int:
    """The most times that any word or phrase comes in a row."""
    letters: dict[str, str] = {}
    words = _WORDS.findall(text.lower())
    coded = "".join([letters.setdefault(word, chr(len(letters))) for word in words])
    return max((len(run[0]) // len(run[1]) for run in _REPEATED.finditer(coded)), default=1)


def has_loop(source: str, target: str, ended: bool) -> bool:
    """A translation that has not `ended` ran into the length limit, as a loop of any kind does."""
    if not ended and _ENDLESS.search(target):
        return True
    repeats = most_repeats(target)
    return repeats >= 3 and repeats > most_repeats(source) + 1


def _values(text: str) -> Counter[str]:
    return Counter(re.sub(r"\D", "", each).lstrip("0") for each in _DIGITS.findall(text))


def changed_numbers(source: str, target: str) -> list[Range]:
    """The numbers of the source that the target has altered or lost.

    Separators may differ, a small number may be spelt out, and 5 p.m. may become 17.00.
    """
    if not _DIGITS.search(source) or _SCALED.search(source) or _SCALED.search(target):
        return []
    wanted, found = _values(source), _values(target)
    missing, invented = wanted.keys() - found.keys() - {""}, found.keys() - wanted.keys() - {""}
    if missing and _TWELVE_HOUR.search(source + target):
        hours = {each for each in missing if len(each) <= 2}
        shifted = {hour: str((int(hour) + 12) % 24) for hour in hours}
        missing -= {hour for hour in hours if shifted[hour] in invented}
        invented -= set(shifted.values())
    if not invented:
        missing = {each for each in missing if len(each) > 2}
    numbers = _WHOLE_NUMBER.finditer(source) if missing else ()
    return [match.span() for match in numbers if missing & _values(match[0]).keys()]
