"""Which cache columns each beam attends to, on the CPU.

A sentence has one cache for all its beams, and it is never reordered. Beams share the columns of
their common prefix, and a column that no live beam refers to is used again. Each beam records the
position that it reads from each column, or -1. Here the beams "a b d" and "a b e" follow "a b",
after "a c" has died and left its column free:

    column     0  1  2  3
    holds      a  b  d  e
    "a b d"    0  1  2 -1
    "a b e"    0  1 -1  2
"""

import numpy as np

from tsuyaku.engine.jobs import Integers
from tsuyaku.engine.runner import Beams
from tsuyaku.engine.search.selection import pick

COLUMN_STEP = 16  # whole vector registers, so that padding never changes the order of a sum


def whole_columns(count: int) -> int:
    return -(-count // COLUMN_STEP) * COLUMN_STEP


class Ancestry:
    def __init__(self) -> None:
        self._positions = np.full((0, 1, COLUMN_STEP), -1, np.int16)  # [B, K, C]

    @property
    def columns(self) -> int:
        return self._positions.shape[2]

    def admit(self, sentences: int) -> None:
        """Appends empty sentences, and gives up the columns that those before no longer need."""
        used = np.flatnonzero((self._positions >= 0).any(axis=(0, 1)))
        kept = self._positions[:, :, : whole_columns(used.max(initial=0) + 1)]
        empty = np.full((sentences, *kept.shape[1:]), -1, np.int16)
        self._positions = np.concatenate([kept, empty])

    def keep(self, sentences: Integers) -> None:
        self._positions = self._positions[sentences]

    def advance(self, beams: Beams, sentences: Integers, places: Integers) -> Integers:
        """Gives each live beam, at those sentences and places, a free column: [R]."""
        positions = pick(self._positions, beams.parents)
        positions[~beams.live] = -1
        taken = positions.max(axis=1) >= 0
        # Free columns come first in this order. If a beam gets a taken one, there are too few.
        columns = taken.argsort(axis=1, kind="stable")[sentences, places]
        if np.count_nonzero(taken[sentences, columns]):
            positions = np.pad(positions, ((0, 0), (0, 0), (0, COLUMN_STEP)), constant_values=-1)
            taken = np.pad(taken, ((0, 0), (0, COLUMN_STEP)))
            columns = taken.argsort(axis=1, kind="stable")[sentences, places]
        positions[sentences, places, columns] = beams.positions[sentences]
        self._positions = positions
        return columns

    def key_positions(self) -> Integers:
        return self._positions.astype(np.int64)
