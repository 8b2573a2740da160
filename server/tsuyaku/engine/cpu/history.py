"""What the decoder remembers of each beam's earlier tokens: a KV cache, or an SSRU's cells."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cpu.ancestry import Ancestry, whole_columns
from tsuyaku.engine.cpu.kv_cache import KVCache
from tsuyaku.engine.cpu.rows import Rows, pack
from tsuyaku.engine.jobs import Flags, Floats, Integers
from tsuyaku.engine.runner import Beams


class DecoderRun(NamedTuple):
    rows: Rows
    positions: Integers  # [R]
    inputs: dict[str, NDArray[Any]]  # those that only this kind of decoder has


class CachedKeysAndValues:
    """For self-attention. The decoder updates the cache in place."""

    outputs: Sequence[str] = ()

    def __init__(self, ports: Sequence[Any]) -> None:
        self._cache = KVCache(ports, "target_")
        self._ancestry = Ancestry()

    @property
    def width(self) -> int:
        """When it changes, the buffers must be bound again."""
        return self._cache.width

    def buffers(self) -> dict[str, NDArray[Any]]:
        return self._cache.layers()

    def admit(self, sentences: int) -> None:
        self._ancestry.admit(sentences)
        self._cache.resize(self._cache.sentences + sentences, self._ancestry.columns)

    def keep(self, sentences: Integers) -> None:
        self._cache.keep(sentences)
        self._ancestry.keep(sentences)

    def search_step(self, beams: Beams) -> DecoderRun:
        rows = pack(beams.live)
        columns = self._ancestry.advance(beams, rows.sentences, rows.places)
        inputs = self._inputs(beams.positions[:, None], self._ancestry.key_positions(), columns)
        return DecoderRun(rows, beams.positions[rows.sentences], inputs)

    def forced_steps(self, real: Flags) -> Iterator[DecoderRun]:
        """One run for all of [B, T]. Each position is a beam that sees the positions before it."""
        rows = pack(real)
        positions = np.tile(np.arange(real.shape[1]), (len(real), 1))
        columns = np.arange(whole_columns(real.shape[1]))
        key_positions = np.where(columns <= positions[:, :, None], columns, -1)
        yield DecoderRun(rows, rows.places, self._inputs(positions, key_positions, rows.places))

    def remember(self, rows: Rows, outputs: Sequence[Floats]) -> None:
        """The decoder has already written into the cache."""

    def _inputs(
        self, line_positions: Integers, key_positions: Integers, columns: Integers
    ) -> dict[str, NDArray[Any]]:
        if key_positions.shape[2] != self._cache.width:
            self._cache.resize(len(key_positions), key_positions.shape[2])
        return {
            "line_positions": line_positions,
            "key_positions": key_positions,
            "row_columns": columns,
        }


class RecurrentCells:
    """For an SSRU. Each step reads the cells of the step before, and returns new ones."""

    outputs: Sequence[str] = ("new_cells",)
    width = 0

    def __init__(self, size: int) -> None:
        self._cells = np.zeros((0, size), np.float32)  # [rows of the step before, layers · D]
        self._grid = np.zeros((0, 1), np.int64)  # [B, K], each beam's row of the cells

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {}

    def admit(self, sentences: int) -> None:
        """The newcomers share a row of zeros, which is put first."""
        self._cells = np.concatenate([np.zeros((1, self._cells.shape[1]), np.float32), self._cells])
        newcomers = np.zeros((sentences, self._grid.shape[1]), np.int64)
        self._grid = np.concatenate([self._grid + 1, newcomers])

    def keep(self, sentences: Integers) -> None:
        self._grid = self._grid[sentences]

    def search_step(self, beams: Beams) -> DecoderRun:
        rows = pack(beams.live)
        parents = beams.parents[rows.sentences, rows.places]
        return self._run(rows, parents, beams.positions[rows.sentences])

    def forced_steps(self, real: Flags) -> Iterator[DecoderRun]:
        """One run for each position of [B, T], since each needs the cells of the one before."""
        for position in range(real.shape[1]):
            rows = pack(real[:, position, None])
            yield self._run(rows, rows.places, np.full_like(rows.places, position))

    def remember(self, rows: Rows, outputs: Sequence[Floats]) -> None:
        [self._cells] = outputs
        self._grid = rows.grid

    def _run(self, rows: Rows, parents: Integers, positions: Integers) -> DecoderRun:
        cells = self._cells.take(self._grid[rows.sentences, parents], axis=0)
        return DecoderRun(rows, positions, {"cells": cells})


def history_for(ports: Sequence[Any]) -> CachedKeysAndValues | RecurrentCells:
    """The kind that the decoder with those inputs needs."""
    cells = next((port for port in ports if port.name == "cells"), None)
    return RecurrentCells(cells.shape[1]) if cells else CachedKeysAndValues(ports)
