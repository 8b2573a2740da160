"""The engine's unit of work, one sentence, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS, target_limit
from tsuyaku_export.target import WANTED_TOKENS as WANTED_TOKENS

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class SearchOptions:
    beam_size: int = 4
    length_penalty: float = 0.6
    exact_beam: bool = False  # neither prune nor recombine hypotheses
    hypotheses: int = 1  # how many to return, at most beam_size
    attention: bool = False  # return each hypothesis's cross-attention


class Guide(Protocol):
    """Steers one sentence's search, in place of pruning and recombination. It serves one job.

    Each step calls `wanted`, `rank` and `advance`, in that order. A sentence starts with one beam.
    """

    def wanted(self) -> Sequence[Sequence[int]]:
        """For each live beam, up to WANTED_TOKENS tokens to add to its likeliest candidates."""

    def rank(
        self, tokens: Integers, cumulative: Floats, attention: Floats, steps_left: int
    ) -> Floats:
        """Priorities [beams, N] for the candidates: the highest survive, and -inf forbids.

        `cumulative` [beams, N] is the log-probability of each beam with that token, and -inf for a
        filler. `attention` [beams, S] is where each beam looks as it chooses. `steps_left` counts
        the steps after this one. EOS among the `beam_size` highest finishes a hypothesis.
        If every candidate is forbidden, the likeliest survive.
        """

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new live beams, best first: the beam that each continues, and its new token."""


class ForcedTarget:
    """The guide that allows one target alone, so that the search scores it."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self.tokens = tokens
        self._position = 0

    def wanted(self) -> list[list[int]]:
        return [[self.tokens[self._position]]]

    def rank(
        self, tokens: Integers, cumulative: Floats, attention: Floats, steps_left: int
    ) -> Floats:
        return np.where(tokens == self.tokens[self._position], cumulative, -np.inf)

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        self._position += 1


@dataclass(frozen=True)
class Job:
    source: Sequence[int]  # with the language prefix and EOS
    options: SearchOptions = SearchOptions()
    guide: Guide | None = None
    max_length: int | None = None  # target tokens, if not target_limit(len(source))
    # Fed to the decoder after the start token. It is no part of a hypothesis, its length or score.
    language_token: int | None = None

    @property
    def length_limit(self) -> int:
        # The decoder's last position is kept for a language token.
        return self.max_length or min(target_limit(len(self.source)), MAX_TARGET_TOKENS - 1)

    @property
    def decoder_positions(self) -> int:
        return self.length_limit + (self.language_token is not None)


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without EOS
    log_probability: float
    score: float  # with the length penalty
    ended: bool  # False if the length limit stopped it
    attention: Floats | None = None  # [len(tokens), S], the mean over one layer's heads
