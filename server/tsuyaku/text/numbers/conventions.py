"""A language's separators, scale words, currency names and parts of the day, all from CLDR."""

import re
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tsuyaku.text.languages import UNSPACED_LETTER

if TYPE_CHECKING:
    from babel import Locale

# If this share of a language's countries swap its two separators, 1,250 may mean either.
_DIVIDED_SHARE = 0.2
_STEM_LETTERS = 4  # of a currency's name, which may be inflected
_SHORT_LETTERS = 2  # a scale as short as "m" may be a unit


class Separators(NamedTuple):
    group: str
    decimal: str


class Scale(NamedTuple):
    factor: int
    is_sure: bool


class Conventions:
    def __init__(self, locale: "Locale") -> None:
        self._locale = locale
        self.separators = _separators(locale)
        self.currency_names = lru_cache(maxsize=64)(self._currency_names)

    @cached_property
    def is_divided(self) -> bool:
        """Whether readers of the language disagree on what 1,250 is, as in Spain and Mexico."""
        swapped = [_separators(each).group == self.separators.decimal for each in self._countries]
        return not self._locale.territory and sum(swapped) > _DIVIDED_SHARE * len(swapped)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Such as "million", "bn" and "万", in small letters. Those of all its countries count."""
        found = {}
        for locale in (*self._countries, self._locale):
            for by_plural in locale.compact_decimal_formats.values():
                for size, pattern in (
                    each for forms in by_plural.values() for each in forms.items()
                ):
                    word = " ".join(re.sub("[0'.]", "", pattern.pattern).lower().split())
                    if word and pattern.pattern.count("0") == 1:
                        is_sure = len(word) > _SHORT_LETTERS or word.upper() == word
                        found[word] = Scale(int(size), is_sure)
        return found

    @cached_property
    def scale_word(self) -> re.Pattern[str]:
        """A long one may be inflected. One of a script without case needs no space behind it."""
        words = [
            re.escape(word) + ("" if len(word) > 4 or word.upper() == word else r"(?!\w)")
            for word in sorted(self.scales, key=len, reverse=True)
        ]
        return re.compile("|".join(words) or "(?!)", re.IGNORECASE)

    @cached_property
    def part_of_day(self) -> re.Pattern[str]:
        """Such as "p.m." and "abends", which show that a number may be an hour of twelve."""
        widths = self._locale.day_periods["format"]
        names = {name for width in ("abbreviated", "wide") for name in widths[width].values()}
        words = [re.escape(name) for name in names if len(name) > 2 or not name.isascii()]
        return re.compile("|".join([r"\d\s?[ap]\.?\s?m\b", *words]), re.IGNORECASE)

    def _currency_names(self, sign: str) -> re.Pattern[str]:
        """Any word of the name of any currency that has this sign, or its code."""
        from babel import Locale

        symbols, names = Locale("en").currency_symbols, self._locale._data["currency_names_plural"]
        stems = {sign}
        for code in (code for code, symbol in symbols.items() if symbol.endswith(sign)):
            stems |= {code, self._locale.currency_symbols.get(code, code)}
            for name in (self._locale.currencies.get(code, code), *names.get(code, {}).values()):
                # With no spaces, the unit is at the end: 美元, 米ドル.
                words = [name[-1]] if UNSPACED_LETTER.match(name) else re.split(r"[\s-]", name)
                stems |= {word[:_STEM_LETTERS] for word in words if not _is_slight(word)}
        return re.compile("|".join(map(re.escape, stems)), re.IGNORECASE)

    @cached_property
    def _countries(self) -> list["Locale"]:
        """Where the language is official."""
        from babel import Locale, localedata
        from babel.core import get_global

        language = self._locale.language
        return [
            Locale(language, country)
            for country, spoken in get_global("territory_languages").items()
            if spoken.get(language, {}).get("official_status")
            and localedata.exists(f"{language}_{country}")
        ]


@lru_cache(maxsize=256)
def conventions_of(language: str) -> Conventions | None:
    """Those of its region, if the tag has one. None if CLDR lacks the language."""
    from babel import Locale, UnknownLocaleError  # slow to import, and most sentences do without

    base, *subtags = language.split("-")
    for name in (language, *(f"{base}-{each}" for each in subtags), base):
        with suppress(UnknownLocaleError, ValueError):
            return Conventions(Locale.parse(name, sep="-"))
    return None


def _separators(locale: "Locale") -> Separators:
    symbols = locale.number_symbols["latn"]
    return Separators(symbols["group"], symbols["decimal"])


def _is_slight(word: str) -> bool:
    """Such as "US" and "de", which would be found inside many other words."""
    return len(word) < 3 and word.isascii()
