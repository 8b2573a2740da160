"""Finds the numbers of a source that its translation has changed."""

import re

from tsuyaku.text.passage import Range

_DIGIT = re.compile(r"\d")
# A number with its thousands, unless their separator goes on to mark decimals too.
_DIGITS = re.compile(r"\d{1,3}(?:([.,'， ])\d{3})++(?!\d|(?=[.,])\1\d)|\d+")
_WHOLE_NUMBER = re.compile(
    r"[$€£]?(?:\b[A-Za-z]{1,4})?\d++(?:[.,:，]\d++)*+(?:(?:'?s|st|nd|rd|th)\b)?"
)
_DECADE = re.compile(r"\b\d{3}0'?s\b")  # may become 80er or achtziger
_CURRENCIES = {
    "$": re.compile(r"\$|d[oó]ll?a|USD|ドル|美元|долл", re.IGNORECASE),
    "€": re.compile(r"€|eur|ユーロ|欧元|евро", re.IGNORECASE),
    "£": re.compile(r"£|pfund|pound|pond|li[vb]r|lir|sterlin|GBP|ポンド|英镑|фунт", re.IGNORECASE),
}
_SCALED = re.compile(r"\d[十百千万萬億亿兆割]")  # 3万 is rightly 30,000
_CLOCK_WORD = re.compile(
    r"\d ?[ap]\.? ?m\b|o['’]clock|\b(?:Uhr|uur|heures?)\b|[時点]", re.IGNORECASE
)
_HOUR = re.compile(r"(?<![\d.,:])(?:2[0-4]|[01]?\d)(?![\d,]\d)(?!\d)")
# 5pm, 5:30 p.m., and both hours of "5-7pm" and "5 to 7 pm".
_TWELVE_HOUR_TIME = re.compile(
    r"(?<![\d.,:$€£])\d\d?(?:[.:]\d\d)?(?=(?: ?(?:-|–|to|and) ?\d\d?(?:[.:]\d\d)?)? ?[ap]\.? ?m\b)",
    re.IGNORECASE,
)


def _values(text: str) -> set[str]:
    """In ASCII digits, whatever the script that they are written in."""
    digits = (map(int, _DIGIT.findall(each[0])) for each in _DIGITS.finditer(text))
    return {"".join(map(str, each)).lstrip("0") for each in digits} - {""}


def _other_clock(source: str, target: str) -> dict[str, str]:
    """For each number of the source that may be an hour, that hour on the other clock."""
    if not _CLOCK_WORD.search(f"{source} {target}"):
        return {}
    hours = map(int, _HOUR.findall(source))
    return {str(hour): str(hour + 12 if hour <= 12 else hour - 12) for hour in hours}


def invented_numbers(source: str, target: str) -> set[str]:
    return _values(target) - _values(source) - set(_other_clock(source, target).values())


def changed_numbers(source: str, target: str) -> list[Range]:
    """The numbers of the source that the target has altered, lost or left without their currency.

    Separators may differ, a small number may be spelt out, and 5 p.m. may become 17.00.
    """
    if not _DIGIT.search(source) or _SCALED.search(source) or _SCALED.search(target):
        return []
    present = _values(target)
    missing = _values(_DECADE.sub("", source)) - present
    if missing:
        missing -= {
            hour for hour, other in _other_clock(source, target).items() if other in present
        }
        if not invented_numbers(source, target):
            missing = {each for each in missing if len(each) > 2}
    lost = [
        sign for sign, name in _CURRENCIES.items() if sign in source and not name.search(target)
    ]
    return [
        match.span()
        for match in (_WHOLE_NUMBER.finditer(source) if missing or lost else ())
        if match[0][0] in lost or missing & _values(match[0])
    ]


def copyable(source: str, numbers: list[Range]) -> list[Range]:
    """Those that are right if copied. The 5 of "5pm" is not: "5 Uhr" is in the morning."""
    times = {match.start() for match in _TWELVE_HOUR_TIME.finditer(source)}
    return [number for number in numbers if number[0] not in times]
