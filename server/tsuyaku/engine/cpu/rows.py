"""The CPU's graphs have a row for each real token or live beam, and none for padding."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tsuyaku.engine.jobs import Flags, Integers


class Rows(NamedTuple):
    sentences: Integers  # [R]
    places: Integers  # [R], each row's source position or beam
    grid: Integers  # [B, S or K], the row at each place, and 0 where there is none

    def inputs(self) -> dict[str, Integers]:
        return {"row_sentences": self.sentences, "row_places": self.places, "grid": self.grid}


def pack(real: Flags) -> Rows:
    """Most steps have the rows of the step before, and get the very same arrays. Do not write."""
    return _pack(real.shape, real.tobytes())


@lru_cache(maxsize=64)
def _pack(shape: tuple[int, int], flags: bytes) -> Rows:
    sentences, places = np.divmod(np.flatnonzero(np.frombuffer(flags, bool)), shape[1])
    grid = np.zeros(shape, np.int64)
    grid[sentences, places] = np.arange(len(sentences))
    return Rows(sentences, places, grid)
