"""From the decoder's states to each row's likeliest tokens, by the whole layer or by its screen."""

from typing import NamedTuple

import numpy as np

from tsuyaku.engine.cpu.rows import at_least_two
from tsuyaku.engine.jobs import Flags, Floats, Integers
from tsuyaku.engine.runtime import Session

# The logits are a step's largest tensor by far, so they are computed for this many rows at a time.
WHOLE_CHUNK_ROWS, SCREEN_CHUNK_ROWS = 64, 32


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
        rows = len(states)
        tokens, best = np.empty((rows, count), np.int64), np.empty((rows, count), np.float32)
        wanted = np.zeros(wanted_tokens.shape, np.float32)
        if self.screen is None or screened is None:
            screened = np.zeros(rows, bool)
        counts = np.array([count])
        for chunk in _chunks(screened.nonzero()[0], SCREEN_CHUNK_ROWS):
            assert self.screen is not None
            inputs = {"states": states[chunk], "candidate_count": counts}
            tokens[chunk], best[chunk] = self.screen.run(None, inputs)
        for chunk in _chunks((~screened).nonzero()[0], WHOLE_CHUNK_ROWS):
            inputs = {"states": states[chunk], "candidate_count": counts}
            inputs["wanted_tokens"] = wanted_tokens[chunk]
            tokens[chunk], best[chunk], wanted[chunk] = self.whole.run(None, inputs)
        return RowCandidates(tokens, best, wanted)


def _chunks(rows: Integers, size: int) -> list[Integers]:
    if len(rows) <= size:
        return [at_least_two(rows)] if len(rows) else []
    return np.array_split(rows, -(-len(rows) // size))
