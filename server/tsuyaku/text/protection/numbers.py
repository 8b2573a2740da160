"""Gives the numbers that a model has copied the target language's separators."""

import re
from collections.abc import Sequence

from tsuyaku.text.numbers.conventions import Separators, conventions_of
from tsuyaku.text.passage import Range
from tsuyaku.text.protection.masking import Masked
from tsuyaku.text.protection.restoring import Piece

# Only with three digits behind it can a separator be misread: 1,250 is 1.25 to a German.
AMBIGUOUS_SEPARATOR = re.compile(r"[.,](?<=\d.)\d{3}(?!\d)")

_NUMBER = re.compile(r"(?<![\d.,])\d++(?:[.,]\d++)++")
_AMOUNT = re.compile(r"[A-Z]{0,3}[^\w\s{%`]?[\d.,]+[^\s\d]{0,2}")  # with a currency or a unit
_LABELLED = re.compile(r"(?:\b(?:v|versions?|sections?|articles?|rules?|no\.)|§) ?$", re.IGNORECASE)


def mend_separators(
    pieces: Sequence[Piece], masked: Masked, source: str, source_language: str, target_language: str
) -> list[Piece]:
    """Rewrites the sentence's own numbers, where the model copied them or saw a stand-in."""
    restored = {
        each.source: source[slice(*each.source)]
        for each in masked.required
        if _AMOUNT.fullmatch(source, *each.source)
    }
    text = " ".join([masked.passage.text, *restored.values()])
    mended = _mended_numbers(text, source_language, target_language)

    def mend(content: str | Range) -> str | Range:
        if not isinstance(content, str) and content not in restored:
            return content
        old = content if isinstance(content, str) else restored[content]
        return _NUMBER.sub(lambda match: mended.get(match[0], match[0]), old)

    return [Piece(mend(content), aligned) for content, aligned in pieces]


def _mended_numbers(source: str, source_language: str, target_language: str) -> dict[str, str]:
    source_symbols, target_symbols = _symbols(source_language), _symbols(target_language)
    if not source_symbols or not target_symbols:
        return {}
    group, decimal = source_symbols
    table = dict(zip(map(ord, source_symbols), target_symbols, strict=True))
    group, decimal = re.escape(group), re.escape(decimal)
    well_formed = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:{decimal}\d+)?|\d{{1,3}}{decimal}\d{{3}}"
    mended = {
        match[0]: match[0].translate(table)
        for match in _NUMBER.finditer(source)
        if re.fullmatch(well_formed, match[0])
        and not _LABELLED.search(source, max(match.start() - 10, 0), match.start())
    }
    # With both 1,250 and 1.250 in the source, there is no telling which one the model has written.
    return {old: new for old, new in mended.items() if old not in mended.values()}


def _symbols(language: str) -> Separators | None:
    """None where they are in doubt, since a wrong guess would change the value."""
    conventions = conventions_of(language)
    return conventions.separators if conventions and not conventions.is_divided else None
