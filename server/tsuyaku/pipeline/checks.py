"""Signs that a translation has gone wrong."""

import re

from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.passage import Range

LOW_CONFIDENCE = -1.0  # the mean log-probability of a token

_WORDS = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_REPEATED = re.compile(r"(.+?)\1+", re.DOTALL)
_ENDLESS = re.compile(r"(.{1,40}?)\1{3}.{0,40}$")
# A number with its thousands, unless their separator goes on to mark decimals too.
_DIGITS = re.compile(r"\d{1,3}(?:([.,' ])\d{3})++(?!\d|(?=[.,])\1\d)|\d+")
_WHOLE_NUMBER = re.compile(
    r"[$€£]?(?:\b[A-Za-z]{1,4})?\d++(?:[.,:]\d++)*+(?:(?:'?s|st|nd|rd|th)\b)?"
)
_DECADE = re.compile(r"\b\d{3}0'?s\b")  # may become 80er or achtziger
_CURRENCIES = {
    "$": re.compile(r"\$|d[oó]ll?a|USD|ドル|美元|долл", re.IGNORECASE),
    "€": re.compile(r"€|eur|ユーロ|欧元|евро", re.IGNORECASE),
    "£": re.compile(r"£|pfund|pound|pond|li[vb]r|lir|sterlin|GBP|ポンド|英镑|фунт", re.IGNORECASE),
}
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


def is_untranslated(source: str, target: str) -> bool:
    """A name or a title may rightly stay as it is, but not a run of ordinary words."""
    return source == target and sum(word.islower() for word in source.split()) >= 4


def _values(text: str) -> set[str]:
    return {re.sub(r"\D", "", each[0]).lstrip("0") for each in _DIGITS.finditer(text)} - {""}


def invented_numbers(source: str, target: str) -> set[str]:
    return _values(target) - _values(source)


def changed_numbers(source: str, target: str) -> list[Range]:
    """The numbers of the source that the target has altered, lost or left without their currency.

    Separators may differ, a small number may be spelt out, and 5 p.m. may become 17.00.
    """
    if not _DIGITS.search(source) or _SCALED.search(source) or _SCALED.search(target):
        return []
    missing = _values(_DECADE.sub("", source)) - _values(target)
    invented = invented_numbers(source, target)
    if missing and _TWELVE_HOUR.search(source + target):
        hours = {each for each in missing if len(each) <= 2}
        shifted = {hour: str((int(hour) + 12) % 24) for hour in hours}
        missing -= {hour for hour in hours if shifted[hour] in invented}
        invented -= set(shifted.values())
    if not invented:
        missing = {each for each in missing if len(each) > 2}
    lost = [
        sign for sign, name in _CURRENCIES.items() if sign in source and not name.search(target)
    ]
    return [
        match.span()
        for match in (_WHOLE_NUMBER.finditer(source) if missing or lost else ())
        if match[0][0] in lost or missing & _values(match[0])
    ]
