"""The CPU's graphs have a row for each real token or live beam, and none for padding."""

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
    sentences, places = at_least_two(np.array(np.nonzero(real)))
    grid = np.zeros(real.shape, np.int64)
    grid[sentences, places] = np.arange(len(sentences))
    return Rows(sentences, places, grid)


def at_least_two(rows: Integers) -> Integers:
    """Repeats a lone row, since an int8 product would round it otherwise than one among others."""
    return rows if rows.shape[-1] > 1 else rows.repeat(2, axis=-1)
