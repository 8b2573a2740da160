"""The state of a batch of searches, as arrays with one line for each task."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Integers, Job

HISTORY_STEP = 32  # target tokens by which the histories grow
NO_LANGUAGE_TOKEN = -1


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

    def extend(self, other: Self) -> None:
        was_empty = not len(self.lengths)
        for name in _FIELDS:
            added = getattr(other, name)
            setattr(self, name, added if was_empty else _stack(getattr(self, name), added))

    def keep(self, lines: Integers) -> None:
        for name in _FIELDS:
            setattr(self, name, getattr(self, name).take(lines, axis=0))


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
