"""Finds the numbers of a text, and the values that each may have."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.numbers.conventions import Conventions, Scale

_SPACE = "[ \u00a0\u202f\u2009]"
_DIRECTION_MARKS = "[\u200e\u200f\u061c]*+"
_NUMBER = re.compile(
    rf"(?:(?<![^\s(\[=:~\u200e\u200f\u061c{UNSPACED}])(?P<sign>[-−–]){_DIRECTION_MARKS}[$€£]?)?"
    rf"(?P<digits>\d{{1,3}}(?:{_SPACE}\d{{3}}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,:'’٫٬，．：]\d++)*+"
    r"|(?<![^\s$€£(])\.\d++)"
)
_PLAIN_SEPARATORS = str.maketrans("’٫٬，．：\u00a0\u202f\u2009", "'.',.:   ")
_GAP = re.compile(rf"{_SPACE}?-?")
_IDEOGRAPHS = re.compile(rf"[{UNSPACED}]")
_MAX_DIGITS = 40  # a longer run is a code, and is compared by its start


@dataclass(slots=True)
class Number:
    start: int
    end: int  # of its digits
    written: str  # in ASCII, with its sign
    plain_values: set[Decimal]  # without any scale; empty if it is no single number, as a date is
    values: set[Decimal]
    parts: list[Decimal]  # the whole numbers between its separators
    scale: Scale | None = None


def read_numbers(text: str, conventions: Conventions | None) -> list[Number]:
    numbers: list[Number] = []
    previous_end = -1
    for match in _NUMBER.finditer(text):
        digits = _in_ascii(match["digits"][:_MAX_DIGITS])
        plain = _read(digits, conventions)
        if match["sign"]:
            # A dash may be punctuation, and so may a hyphen where words have no spaces.
            before = text[match.start() - 1 : match.start()]
            is_sure = match["sign"] != "–" and not _IDEOGRAPHS.match(before)
            plain = {-each for each in plain} | (set() if is_sure else plain)
        parts = [Decimal(each) for each in re.findall(r"\d+", digits)]
        number = Number(*match.span(), "-" * bool(match["sign"]) + digits, plain, plain, parts)
        number.scale, end = _read_scale(text, match.end(), conventions)
        if number.scale:
            scaled = {each * number.scale.factor for each in plain}
            number.values = scaled if number.scale.is_sure else scaled | plain
        if _continues(numbers, number, text[previous_end : match.start()]):
            _add_to(numbers[-1], number)
        else:
            numbers.append(number)
        previous_end = end
    return numbers


def _in_ascii(digits: str) -> str:
    if digits.isascii():
        return digits
    return re.sub(r"\d", lambda match: str(int(match[0])), digits.translate(_PLAIN_SEPARATORS))


def _read(digits: str, conventions: Conventions | None) -> set[Decimal]:
    """By the language's own decimal sign, or else by the other: a German may write 3.5 too."""
    if digits.isdecimal():
        return {Decimal(digits)}
    readings = {
        sign: Decimal(f"{re.sub('[^0-9]', '', match[1] or '0')}.{match[3] or 0}")
        for sign, pattern in _BY_DECIMAL_SIGN.items()
        if (match := pattern.fullmatch(digits))
    }
    if len(readings) > 1 and conventions and not conventions.is_divided:
        return {readings.get(conventions.separators.decimal, readings["."])}
    return set(readings.values())


def _well_formed(group: str, decimal: str) -> re.Pattern[str]:
    """Groups have three digits, or in India two, but for the last."""
    whole = rf"\d*|[1-9]\d{{0,2}}([{group}' ])(?:\d{{2,3}}\2)*\d{{3}}"
    return re.compile(rf"({whole})(?:[{decimal}](\d+))?")


_BY_DECIMAL_SIGN = {".": _well_formed(",", "."), ",": _well_formed(".", ",")}


def _read_scale(text: str, start: int, conventions: Conventions | None) -> tuple[Scale | None, int]:
    """The scale words from there on, multiplied as in 千万 and "mil millones", and their end."""
    total = None
    while conventions and (gap := _GAP.match(text, start)):
        following = text[gap.end() : gap.end() + 1]
        if word := conventions.scale_word.match(text, gap.end()):
            scale, end = conventions.scales.get(word[0].lower()), word.end()
        elif _IDEOGRAPHS.match(following) and (value := unicodedata.numeric(following, 0)) >= 10:
            scale, end = Scale(int(value), True), gap.end() + 1
        else:
            break
        if scale is None or (total and scale.factor <= total.factor):
            break
        total, start = Scale(scale.factor * (total.factor if total else 1), scale.is_sure), end
    return total, start


def _continues(numbers: list[Number], number: Number, between: str) -> bool:
    """Whether it is the smaller part of one amount, as in 1億2000万 or "2 million 300 thousand"."""
    scale = numbers[-1].scale if numbers and not between.strip() else None
    return bool(scale and scale.is_sure and number.values and max(number.values) < scale.factor)


def _add_to(first: Number, rest: Number) -> None:
    """Only the largest reading of each is kept, or their number would grow with each part."""
    first.values = {max(first.values, default=Decimal(0)) + max(rest.values)}
    first.end, first.scale = rest.end, rest.scale or Scale(1, True)
