"""The state of a batch of searches, as arrays with one line for each task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Integers, Job

HISTORY_STEP = 32  # target tokens by which the histories grow
NO_LANGUAGE_TOKEN = -1


class Summary(NamedTuple):
    """What holds for a whole batch until a task joins or leaves it."""

    beam_size: int  # the largest
    may_prune_to_one: bool  # every task is greedy or adaptive, and has no guide
    has_adaptive: bool
    has_guides: bool
    needs_attention: bool


@dataclass
class SearchState:
    # [B], fixed
    beam_sizes: Integers
    length_penalties: NDArray[np.float64]
    length_limits: Integers
    language_tokens: Integers
    adaptive: Flags  # prunes and recombines, and may use the screened output layer
    guided: Flags
    returns_attention: Flags
    # [B], changing
    positions: Integers  # of the decoder's next input
    lengths: Integers  # target tokens so far; -1 until the language token is in
    scores_to_beat: NDArray[np.float64]  # -inf until enough hypotheses have finished
    # [B, K]
    tokens: Integers
    parents: Integers
    live: Flags
    cumulative_log_probabilities: Floats
    # [B, K, T]
    histories: NDArray[np.int32]

    @classmethod
    def start(cls, jobs: Sequence[Job], start_token: int) -> Self:
        """One beam for each job, which holds the start token."""
        count, options = len(jobs), [job.options for job in jobs]
        guided = np.array([job.guide is not None for job in jobs], bool)
        # Pruning would leave too few alternatives.
        exact = np.array([option.exact_beam or option.hypotheses > 1 for option in options], bool)
        language_tokens = np.array(
            [
                NO_LANGUAGE_TOKEN if job.language_token is None else job.language_token
                for job in jobs
            ],
            np.int64,
        )
        return cls(
            beam_sizes=np.array([option.beam_size for option in options], np.int64),
            length_penalties=np.array([option.length_penalty for option in options], np.float64),
            length_limits=np.array([job.length_limit for job in jobs], np.int64),
            language_tokens=language_tokens,
            adaptive=~(exact | guided),
            guided=guided,
            returns_attention=np.array([option.attention for option in options], bool),
            positions=np.zeros(count, np.int64),
            lengths=np.where(language_tokens == NO_LANGUAGE_TOKEN, 0, -1),
            scores_to_beat=np.full(count, -np.inf),
            tokens=np.full((count, 1), start_token),
            parents=np.zeros((count, 1), np.int64),
            live=np.ones((count, 1), bool),
            cumulative_log_probabilities=np.zeros((count, 1), np.float32),
            histories=np.zeros((count, 1, HISTORY_STEP), np.int32),
        )

    @cached_property
    def summary(self) -> Summary:
        beam_sizes, adaptive = self.beam_sizes.tolist(), self.adaptive.tolist()
        has_guides = any(self.guided.tolist())
        wide_beams_adapt = all(a or size == 1 for a, size in zip(adaptive, beam_sizes, strict=True))
        return Summary(
            beam_size=max(beam_sizes),
            may_prune_to_one=wide_beams_adapt and not has_guides,
            has_adaptive=any(adaptive),
            has_guides=has_guides,
            needs_attention=has_guides or any(self.returns_attention.tolist()),
        )

    def joined(self, other: Self) -> Self:
        if not len(self.lengths):
            return other
        return type(self)(*(_stack(getattr(self, name), getattr(other, name)) for name in _FIELDS))

    def kept(self, lines: Integers) -> Self:
        return type(self)(*[getattr(self, name).take(lines, axis=0) for name in _FIELDS])

    def count_step(self) -> None:
        self.lengths = self.lengths + 1
        self.positions = self.positions + 1

    def record_tokens(self) -> None:
        """Appends each beam's latest token to its history."""
        if np.count_nonzero(self.lengths > self.histories.shape[2]):
            self.histories = np.pad(self.histories, ((0, 0), (0, 0), (0, HISTORY_STEP)))
        # A language token lands in the last place, which is overwritten before it is read.
        self.histories[np.arange(len(self.lengths)), :, self.lengths - 1] = self.tokens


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
