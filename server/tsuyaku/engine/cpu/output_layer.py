"""From the decoder's states to each row's likeliest tokens, by the whole layer or by its screen."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Flags, Floats, Integers
from tsuyaku.engine.runtime import Session

# The logits are a step's largest tensor by far, so they are computed for this many rows at a time.
CHUNK_ROWS = 64

BEST = ["best_tokens", "best_log_probabilities"]
BEST_AND_WANTED = [*BEST, "wanted_log_probabilities"]


class RowCandidates(NamedTuple):
    tokens: Integers  # [R, N]
    log_probabilities: Floats  # [R, N]
    wanted_log_probabilities: Floats  # [R, W]


class OutputLayer(NamedTuple):
    whole: Session
    screen: Session | None = None

    def best_tokens(
        self, states: Floats, count: int, wanted_tokens: Integers, screened: Flags | None
    ) -> RowCandidates:
        """A `screened` row may use the screen, which does not score its wanted tokens."""
        if self.screen is None or screened is None or not np.count_nonzero(screened):
            inputs: dict[str, NDArray[Any]] = {"states": states, "wanted_tokens": wanted_tokens}
            return RowCandidates(*_run_in_chunks(self.whole, BEST_AND_WANTED, inputs, count))
        wanted = np.zeros(wanted_tokens.shape, np.float32)
        if np.count_nonzero(screened) == len(states):
            tokens, best = _run_in_chunks(self.screen, BEST, {"states": states}, count)
            return RowCandidates(tokens, best, wanted)

        shape = len(states), count
        merged = RowCandidates(np.empty(shape, np.int64), np.empty(shape, np.float32), wanted)
        for rows in (screened, ~screened):
            part = self.best_tokens(states[rows], count, wanted_tokens[rows], screened[rows])
            merged.tokens[rows], merged.log_probabilities[rows], wanted[rows] = part
        return merged


def _run_in_chunks(
    session: Session, outputs: list[str], inputs: dict[str, NDArray[Any]], count: int
) -> list[NDArray[Any]]:
    rows = len(inputs["states"])
    if rows <= CHUNK_ROWS:
        return session.run(outputs, {**inputs, "candidate_count": np.array([count])})
    chunks = -(-rows // CHUNK_ROWS)
    results = [
        _run_in_chunks(session, outputs, {k: v[start:end] for k, v in inputs.items()}, count)
        for start, end in pairwise(rows * index // chunks for index in range(chunks + 1))
    ]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]
