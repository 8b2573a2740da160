"""Finds translations that the source did not say: inventions, and copies of the source.

An invention is about as likely after an unrelated source, a decoy, as after its own. The measure
of that is the contrast, in nats a token:

    (log P(target | source) - log P(target | decoy)) / tokens
"""

import re
from collections.abc import Sequence

from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.pipeline.direction import Direction
from tsuyaku.pipeline.searches import Scoring, Searches
from tsuyaku.text.languages import UNSPACED

# Choosing a whole sentence with no help from the source costs this many nats at least, and this
# many more for each token. Only a translation that costs so much is doubtful, and is checked.
SENTENCE_COST, TOKEN_COST = 3.0, 0.35

# These are confidences, as `confidence` gives them.
LOW_CONFIDENCE = -1.0
DOUBTFUL, DOUBTFUL_IF_LONG, LONG_TOKENS = -0.55, -0.65, 20  # long ones cost more to check
# An invention is fluent. Below this the model is guessing, as an untrained one does at any source.
GUESSING = -2.5
CERTAIN = -0.15  # a model that is so sure of a copy would copy again

INVENTED_CONTRAST = 1.0  # a translation with less, against either decoy, is an invention
FAITHFUL_CONTRAST = 2.0  # one with more against the empty source needs no second decoy
DECOY_SENTENCE = "The weather was awful."

MIN_DETECTED_TOKENS = 4  # fewer do not tell their language

COPIED_SHARE = 0.8  # a translation with this much of the source's words is a copy
_WORD = re.compile(rf"[{UNSPACED}]|\b[^\W\d_{UNSPACED}]++(?!\d)")  # a stand-in is none


def mean_log_probability(hypothesis: Hypothesis) -> float:
    return hypothesis.log_probability / (len(hypothesis.tokens) + 1)


def confidence(direction: Direction, hypothesis: Hypothesis) -> float:
    """The mean log-probability of a token, less what even the surest token costs this model."""
    return mean_log_probability(hypothesis) + direction.smoothing_cost


def is_doubtful(direction: Direction, hypothesis: Hypothesis) -> bool:
    found, tokens = confidence(direction, hypothesis), len(hypothesis.tokens) + 1
    limit = DOUBTFUL_IF_LONG if len(hypothesis.tokens) > LONG_TOKENS else DOUBTFUL
    return (
        -found * tokens > SENTENCE_COST + TOKEN_COST * tokens
        and GUESSING < found < limit
        and hypothesis.ended
    )


def copied_share(source: str, target: str) -> float:
    """The share of the target's words that the source has too, or 0 if that is under a third.

    Capitalised words that both have are taken for names, which count on neither side.
    """
    if " " in target:  # the quick way to the usual answer
        parts = set(target.split())
        if 4 * len(parts.intersection(source.split())) < len(parts) - 2:
            return 0.0
    known, words = set(_WORD.findall(source)), _WORD.findall(target)
    copied = [word for word in words if word in known]
    if 3 * len(copied) <= len(words):
        return 0.0
    names = sum(word[0].isupper() for word in copied)
    return (len(copied) - names) / max(len(words) - names, 1)


def may_be_off_target(direction: Direction, hypothesis: Hypothesis) -> bool:
    """A model of several target languages can write a short sentence in the wrong one."""
    return (
        bool(direction.other_targets)
        and MIN_DETECTED_TOKENS <= len(hypothesis.tokens) <= LONG_TOKENS
        and not is_certain(direction, hypothesis)
    )


def is_certain(direction: Direction, hypothesis: Hypothesis) -> bool:
    return confidence(direction, hypothesis) > CERTAIN


async def find_inventions(
    searches: Searches, translations: Sequence[tuple[Direction, Hypothesis]]
) -> list[bool]:
    """Whether each is an invention. A hypothesis holds its log-probability given its source."""

    async def contrasts(indices: Sequence[int], decoy: str) -> list[float]:
        chosen = [translations[index] for index in indices]
        decoys = {direction: direction.encode(decoy) for direction in dict(chosen)}
        scored = await searches.score(
            [
                Scoring(direction, decoys[direction], tuple(each.tokens))
                for direction, each in chosen
            ]
        )
        return [
            mean_log_probability(hypothesis) - mean_log_probability(after_decoy)
            for (_, hypothesis), after_decoy in zip(chosen, scored, strict=True)
        ]

    first = await contrasts(range(len(translations)), "")
    invented = [contrast < INVENTED_CONTRAST for contrast in first]
    unclear = [i for i, each in enumerate(first) if INVENTED_CONTRAST <= each < FAITHFUL_CONTRAST]
    for index, contrast in zip(unclear, await contrasts(unclear, DECOY_SENTENCE), strict=True):
        invented[index] = contrast < INVENTED_CONTRAST
    return invented
