"""The state of a batch of searches: arrays for what every step touches, objects for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Hypothesis, Integers, Job


@dataclass(eq=False)
class Sentence:
    job: Job
    finished: list[Hypothesis] = field(default_factory=list)  # best first
    # For each step, if asked for: its beams' attention [K, S], and their parents [K].
    trail: list[tuple[Floats, Integers]] = field(default_factory=list)

    def attention_of(self, beam: int) -> Floats:
        """[T, S], following one of the latest step's beams back to the start."""
        rows = []
        for attention, parents in reversed(self.trail):
            rows.append(attention[beam])
            beam = parents[beam]
        return np.array(rows[::-1])


@dataclass
class SearchState:
    # [B], fixed
    beam_sizes: Integers
    length_penalties: NDArray[np.float64]
    length_limits: Integers
    adaptive: Flags
    guided: Flags
    traced: Flags  # returns attention
    # [B], changing
    lengths: Integers
    scores_to_beat: NDArray[np.float64]  # -inf until enough hypotheses have finished
    # [B, K]
    tokens: Integers
    parents: Integers
    live: Flags
    totals: Floats
    # [B, K, T]
    histories: NDArray[np.int32]

    @classmethod
    def start(cls, jobs: Sequence[Job], start_token: int) -> Self:
        count, options = len(jobs), [job.options for job in jobs]
        guided = np.array([job.guide is not None for job in jobs], bool)
        # Pruning would leave too few alternatives.
        exact = np.array([option.exact_beam or option.hypotheses > 1 for option in options], bool)
        return cls(
            beam_sizes=np.array([option.beam_size for option in options], np.int64),
            length_penalties=np.array([option.length_penalty for option in options], np.float64),
            length_limits=np.array([job.length_limit for job in jobs], np.int64),
            adaptive=~(exact | guided),
            guided=guided,
            traced=np.array([option.attention for option in options], bool),
            lengths=np.zeros(count, np.int64),
            scores_to_beat=np.full(count, -np.inf),
            tokens=np.full((count, 1), start_token),
            parents=np.zeros((count, 1), np.int64),
            live=np.ones((count, 1), bool),
            totals=np.zeros((count, 1), np.float32),
            histories=np.zeros((count, 1, 0), np.int32),
        )

    def extend(self, other: Self) -> None:
        for name in _FIELDS:
            setattr(self, name, _stack(getattr(self, name), getattr(other, name)))

    def keep(self, sentences: Integers) -> None:
        for name in _FIELDS:
            setattr(self, name, getattr(self, name).take(sentences, axis=0))


_FIELDS = [entry.name for entry in fields(SearchState)]


def _stack(upper: NDArray[Any], lower: NDArray[Any]) -> NDArray[Any]:
    """Concatenates along the first axis, padding the others with zeros."""
    if upper.shape[1:] == lower.shape[1:]:
        return np.concatenate([upper, lower])
    sizes = map(max, upper.shape[1:], lower.shape[1:])
    joined = np.zeros((len(upper) + len(lower), *sizes), upper.dtype)
    joined[tuple(map(slice, upper.shape))] = upper
    joined[len(upper) :][tuple(map(slice, lower.shape))] = lower
    return joined
