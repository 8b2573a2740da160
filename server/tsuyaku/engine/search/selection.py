"""Decides which of a step's candidates go on, and which finish, for all sentences at once."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Integers

# How far in log-probability the adaptive beam lets a candidate fall behind the best. A sentence's
# opening is its least certain part, and the cheapest to search, so it has more room.
OPENING_TOKENS = 12
OPENING_MARGIN = 1.2
LATER_MARGINS = np.array([0, 1.3, 0.9, 0.6], np.float32)  # by rank; the last holds from there on


class Ranking(NamedTuple):
    """Each sentence's best candidates in order, all [B, 2K]."""

    parents: Integers
    tokens: Integers
    totals: Floats
    allowed: Flags


def pick(array: NDArray[Any], places: Integers) -> NDArray[Any]:
    """array[b, places[b, i]], several times faster than indexing two axes."""
    sentences, width, *rest = array.shape
    flat_places = places + np.arange(0, sentences * width, width)[:, None]
    return array.reshape(sentences * width, *rest).take(flat_places, axis=0)


def rank(tokens: Integers, totals: Floats, priorities: Floats, beam_sizes: Integers) -> Ranking:
    """Flattens [B, K, N]. A beam can end in only one way, so 2K candidates hold K that go on."""
    sentences, _, count = tokens.shape
    costs = -priorities.reshape(sentences, -1)
    order = costs.argsort(axis=1, kind="stable")[:, : 2 * beam_sizes.max()]
    allowed = (pick(costs, order) < np.inf) & (np.arange(order.shape[1]) < 2 * beam_sizes[:, None])
    return Ranking(
        order // count,
        pick(tokens.reshape(sentences, -1), order),
        pick(totals.reshape(sentences, -1), order),
        allowed,
    )


def promising(ranking: Ranking, previous_tokens: Integers, lengths: Integers) -> Flags:
    """[B, 2K]: near the best and, after the opening, the first to end in its last two tokens.

    Two hypotheses that end alike mostly go on alike, so the worse one stays behind.
    """
    endings = (pick(previous_tokens, ranking.parents) << 32) | ranking.tokens
    first_alike = (endings[:, :, None] == endings[:, None, :]).argmax(axis=2)
    distinct = first_alike == np.arange(endings.shape[1])
    margins = LATER_MARGINS.take(distinct.cumsum(axis=1) - 1, mode="clip")
    totals, best = ranking.totals, ranking.totals[:, :1]
    return np.where(
        (lengths < OPENING_TOKENS)[:, None],
        totals >= best - OPENING_MARGIN,
        distinct & (totals >= best - margins),
    )


def survivors(going_on: Flags, beam_sizes: Integers) -> tuple[Integers, Flags]:
    """The places in the ranking of the next beams, and which of those are live: both [B, K]."""
    counts = np.minimum(going_on.sum(axis=1), beam_sizes)
    width = max(counts.max(), 1)
    places = (~going_on).argsort(axis=1, kind="stable")[:, :width]
    return places, np.arange(width) < counts[:, None]
