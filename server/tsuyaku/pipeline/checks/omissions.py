"""Finds translations that have left out a part of their source.

A translation that is short for its source is only a suspect, since languages differ. The model
itself settles it: if it writes much more for the two halves than for the whole, it left some out.
"""

import re

from tsuyaku.text.languages import UNSPACED, base_language

MIN_LENGTH = 24  # of a source that is worth halving
# The ratios are of a translation's length to the expected one.
SUSPECT_RATIO = 0.67
SUSPECT_RATIO_WITH_STOP = 0.78  # where the translation lacks a full stop from inside the source
HALVES_GAIN = 1.4  # how much longer the halves' translations must be than that of the whole
SURE_RATIO = 0.35  # so short a translation gets a warning, whatever the halves give

# A character of these scripts says about as much as so many letters.
_DENSE_SCRIPTS = (
    (re.compile("[\u3400-\u9fff\uf900-\ufaff]"), 3.0),
    (re.compile("[\uac00-\ud7af]"), 2.2),
    (re.compile("[\u3040-\u30ff]"), 1.4),
)
# The median length of human translations of English news, in NTREX-128. Any other language has 1.
_LANGUAGES_BY_LENGTH = {
    0.7: "am ti",
    0.8: "he ja",
    0.9: "ar ee ff sd zh",
    1.1: "af az bg cy eu fi gl ha hi hu hy is ka kk km kn ku lb lo lv mi mk mn mr ms mt ny pl "
    "pt ru sm sw tg tk tr uz vi xh",
    1.2: "bo ca de dv el es fj fr ga id it my nd nl ro rw sn so sq ss ta ty ve",
    1.4: "mg ml tn to ug yo",
}
_LENGTHS = {each: size for size, codes in _LANGUAGES_BY_LENGTH.items() for each in codes.split()}
_IS_DENSE = re.compile(f"[{UNSPACED}\uac00-\ud7af]")
_MIN_HALF = 6
_BOUNDARIES = (
    re.compile(r"[.!?;](?= )|[。！？；]"),
    re.compile(r"[,:](?= )|[、，：]|\S(?= [-–—(\[])"),
)
_INNER_STOP = re.compile(r"[^\W\d]{2}[.!?] |[。！？].")


def length_of(text: str) -> float:
    """In letters, so that it can be compared between scripts."""
    if text.isascii() or not _IS_DENSE.search(text):
        return len(text)
    return len(text) + sum(
        (size - 1) * len(script.findall(text)) for script, size in _DENSE_SCRIPTS
    )


def usual_growth(source_language: str, target_language: str) -> float:
    """How much longer than its source a translation is."""
    source, target = (
        _LENGTHS.get(base_language(each), 1) for each in (source_language, target_language)
    )
    return target / source


def clause_boundary(source: str) -> int | None:
    """Where to halve it: at the full stop, or else the clause's end, that is nearest its middle.

    Halves that are cut anywhere else translate too badly to judge by.
    """
    for pattern in _BOUNDARIES:
        inside = pattern.finditer(source, _MIN_HALF, len(source) - _MIN_HALF + 1)
        if places := [match.end() for match in inside]:
            return min(places, key=lambda place: abs(2 * place - len(source)))
    return None


def may_have_omitted(source: str, target: str, growth: float) -> bool:
    length = length_of(source)
    if (
        length < MIN_LENGTH
        or (ratio := length_of(target) / length / growth) >= SUSPECT_RATIO_WITH_STOP
    ):
        return False
    stops = [len(_INNER_STOP.findall(text)) for text in (source, target)]
    return ratio < SUSPECT_RATIO or stops[1] < stops[0]


def has_omitted(source: str, target: str, growth: float, length_of_halves: float) -> bool:
    if not may_have_omitted(source, target, growth):
        return False
    length = length_of(target)
    return HALVES_GAIN * length < length_of_halves or length < SURE_RATIO * growth * length_of(
        source
    )
