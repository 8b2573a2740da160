"""Ranks a step's candidates, and picks the next beams, for all tasks of a batch at once."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Integers

# How far in log-probability the adaptive beam lets a candidate fall behind the best. A sentence's
# opening is its least certain part, and the cheapest to search, so it has a wider margin.
OPENING_TOKENS = 12
OPENING_MARGIN = 1.2
LATER_MARGINS = np.array([0, 1.3, 0.9, 0.6], np.float32)  # by rank; the last holds from there on
WIDEST_MARGIN = max(np.float32(OPENING_MARGIN), *LATER_MARGINS)


class Ranking(NamedTuple):
    """Each task's best candidates in order, all [B, 2K]."""

    parents: Integers
    tokens: Integers
    cumulative_log_probabilities: Floats
    allowed: Flags


@lru_cache(maxsize=1024)
def line_numbers(lines: int, width: int = 1) -> Integers:
    """[B, 1]: where each line of that width starts. It is shared, so do not write to it."""
    return np.arange(0, lines * width, width)[:, None]


def flat_places(places: Integers, width: int) -> Integers:
    """For `take`, which is several times faster than indexing two axes."""
    return places + line_numbers(len(places), width)


def pick(array: NDArray[Any], places: Integers) -> NDArray[Any]:
    """array[b, places[b, i]]."""
    lines, width, *rest = array.shape
    return array.reshape(lines * width, *rest).take(flat_places(places, width), axis=0)


def rank(
    tokens: Integers, cumulative: Floats, priorities: Floats, beam_sizes: Integers, widest: int
) -> Ranking:
    """Flattens [B, K, N]. Each beam has one EOS, so the best 2K candidates hold K that continue."""
    lines, beams, count = tokens.shape
    order = (-priorities.reshape(lines, -1)).argsort(axis=1, kind="stable")[:, : 2 * widest]
    flat_order = flat_places(order, beams * count)
    within_limit = np.arange(order.shape[1]) < 2 * beam_sizes[:, None]
    allowed = (priorities.take(flat_order) > -np.inf) & within_limit
    return Ranking(order // count, tokens.take(flat_order), cumulative.take(flat_order), allowed)


def has_no_rivals(cumulative: Floats) -> bool:
    """Whether pruning would leave each task of [B, 1, N] nothing but its best candidate."""
    in_order = np.sort(cumulative, axis=2)
    is_far_behind = in_order[:, 0, -2] < in_order[:, 0, -1] - WIDEST_MARGIN
    return np.count_nonzero(is_far_behind) == len(cumulative)


def survives_pruning(ranking: Ranking, previous_tokens: Integers, lengths: Integers) -> Flags:
    """[B, 2K]: near the best and, after the opening, not recombined with a better candidate.

    Two hypotheses that end in the same two tokens mostly continue alike, so only the better stays.
    """
    cumulative = ranking.cumulative_log_probabilities
    best = cumulative[:, :1]
    near_in_opening = cumulative >= best - OPENING_MARGIN
    in_opening = lengths < OPENING_TOKENS
    if np.count_nonzero(in_opening) == len(lengths):
        return near_in_opening
    bigrams = (pick(previous_tokens, ranking.parents) << 32) | ranking.tokens
    first_with_bigram = (bigrams[:, :, None] == bigrams[:, None, :]).argmax(axis=2)
    distinct = first_with_bigram == np.arange(bigrams.shape[1])
    margins = LATER_MARGINS.take(distinct.cumsum(axis=1) - 1, mode="clip")
    near_later = distinct & (cumulative >= best - margins)
    return np.where(in_opening[:, None], near_in_opening, near_later)


def next_beams(continues: Flags, beam_sizes: Integers) -> tuple[Integers, Flags]:
    """The ranks of the best candidates that continue, and which of those are live: both [B, K]."""
    counts = np.minimum(continues.sum(axis=1), beam_sizes)
    width = max(counts.max(), 1)
    ranks = (~continues).argsort(axis=1, kind="stable")[:, :width]
    return ranks, np.arange(width) < counts[:, None]
