"""Tells a text's language, with py3langid."""

import re
from collections.abc import Callable, Container

from tsuyaku.loading.detector import open_detector
from tsuyaku.messages import Detection
from tsuyaku.text.languages import UNSPACED_LETTER, base_language, uses_spaces

SAMPLE_CHARACTERS = 1000
UNDETERMINED = "und"

# A short text fits many languages, so each has a prior: the widely written ones are likelier.
_WIDELY_WRITTEN = {
    "ar", "bg", "bn", "cs", "da", "de", "el", "en", "es", "fa", "fi", "fr", "he", "hi", "hu", "id",
    "it", "ja", "ko", "nl", "no", "pl", "pt", "ro", "ru", "sk", "sv", "th", "tr", "uk", "vi", "zh",
}  # fmt: skip
WIDELY_WRITTEN_PRIOR = 10.0
SERVED_PRIOR = 25.0  # for a language that a model has
SERVED_UNSPACED_PRIOR = 100.0  # a few kanji are as good Chinese as they are Japanese
ENGLISH_FACTOR = 7.0  # English words occur in every language's text, and so are weak evidence
CLEAR_ODDS = 4.0  # how much likelier than the expected language another must be
OFF_TARGET_ODDS = 2000.0  # how much likelier than the target, for a translation to be rejected

_NO_LANGUAGE = re.compile(r"https?://\S+|\S+@\S+|<[^<>]*>|\{[^{}]*\}+|%\S+|&\w+;")
_WORD = re.compile(r"[^\W\d_]+")


def likelihoods_of(text: str) -> dict[str, float]:
    """Empty if the text has no letters."""
    sample = _NO_LANGUAGE.sub(" ", text.lstrip()[:SAMPLE_CHARACTERS])
    if not _WORD.search(sample):
        return {}
    # The detector knows nothing of a rare character, such as a lone kanji, but its script tells.
    # Of two scripts, that of more words counts. A word of the unspaced ones has two characters.
    unspaced = len(UNSPACED_LETTER.findall(sample))
    without_unspaced = UNSPACED_LETTER.sub(" ", sample) if unspaced else sample
    is_spaced = not unspaced or 2 * len(_WORD.findall(without_unspaced)) > unspaced
    sample = without_unspaced if is_spaced else sample
    # In small letters and between spaces, a short text has more of the n-grams that it knows.
    ranking = open_detector().rank(f" {sample.lower()} ")
    return {
        language: likelihood
        for language, likelihood in ranking
        if uses_spaces(language) == is_spaced and language != "zxx"
    }


def prior(language: str, is_served: Callable[[str], bool]) -> float:
    if is_served(language):
        weight = SERVED_PRIOR if uses_spaces(language) else SERVED_UNSPACED_PRIOR
    else:
        weight = WIDELY_WRITTEN_PRIOR if language in _WIDELY_WRITTEN else 1.0
    return weight * (ENGLISH_FACTOR if language == "en" else 1)


def detect(text: str, is_served: Callable[[str], bool]) -> Detection:
    weights = {each: prior(each, is_served) * share for each, share in likelihoods_of(text).items()}
    if not any(weights.values()):
        return Detection(UNDETERMINED, 0.0)
    best = max(weights, key=weights.__getitem__)
    return Detection(best, weights[best] / sum(weights.values()))


def detection_size(text: str) -> int:
    """Detection's cost, in characters of text work. Most of it is the same for any text."""
    return 200 + min(len(text), SAMPLE_CHARACTERS)


def is_off_target(translation: str, target: str, others: Container[str]) -> bool:
    """Whether it is, beyond doubt, in one of those other languages."""
    target = base_language(target)
    if target not in _WIDELY_WRITTEN:  # the detector confuses rarer languages with their neighbours
        return False
    likelihoods = likelihoods_of(translation)
    best = max(likelihoods, key=likelihoods.__getitem__, default=target)
    return (
        best in others
        and best in _WIDELY_WRITTEN
        and likelihoods[best] > max(0.9, OFF_TARGET_ODDS * likelihoods.get(target, 1.0))
    )


def written_in(text: str, expected: str, other: str) -> str | None:
    """`other` if the text is clearly in that language, `expected` if it may be, or else None."""
    if base_language(expected) == base_language(other):
        return expected
    likelihoods = likelihoods_of(text)
    of_expected, of_other = (
        likelihoods.get(base_language(each), 0.0) for each in (expected, other)
    )
    best = max(likelihoods.values(), default=0.0)
    if of_other > CLEAR_ODDS * of_expected and CLEAR_ODDS * of_other >= best:
        return other
    return (
        expected if of_expected >= of_other and WIDELY_WRITTEN_PRIOR * of_expected >= best else None
    )
