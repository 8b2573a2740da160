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

    def buffers(self) -> Iterator[tuple[str, NDArray[Any]]]:
        return self._cache.layers()

    def admit(self, sentences: int) -> None:
        self._ancestry.admit(sentences)
        self._cache.resize(self._cache.sentences + sentences, self._ancestry.columns)

    def keep(self, sentences: Integers) -> None:
        self._cache.keep(sentences)
        self._ancestry.keep(sentences)

    def free(self) -> None:
        self._cache.free()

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

    width = 0

    def __init__(self, ports: Sequence[Any]) -> None:
        self._zeros = {
            port.name: np.zeros((1, port.shape[1]), np.float32)
            for port in ports
            if port.name.startswith("cells.")
        }
        self.outputs: Sequence[str] = [f"new_{name}" for name in self._zeros]
        self._cells = self._zeros  # for each layer, [P, D]
        self._grid = np.zeros((0, 1), np.int64)  # [B, K], each beam's row of the cells

    def buffers(self) -> Iterator[tuple[str, NDArray[Any]]]:
        return iter(())

    def admit(self, sentences: int) -> None:
        """The newcomers share a row of zeros, which is put first."""
        self._cells = {
            name: np.concatenate([zeros, self._cells[name]]) for name, zeros in self._zeros.items()
        }
        newcomers = np.zeros((sentences, self._grid.shape[1]), np.int64)
        self._grid = np.concatenate([self._grid + 1, newcomers])

    def keep(self, sentences: Integers) -> None:
        self._grid = self._grid[sentences]

    def free(self) -> None:
        self._cells = self._zeros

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
        self._cells = dict(zip(self._zeros, outputs, strict=True))
        self._grid = rows.grid

    def _run(self, rows: Rows, parents: Integers, positions: Integers) -> DecoderRun:
        parent_rows = self._grid[rows.sentences, parents]
        return DecoderRun(rows, positions, {"parent_rows": parent_rows, **self._cells})


def history_for(ports: Sequence[Any]) -> CachedKeysAndValues | RecurrentCells:
    """The kind that the decoder with those inputs needs."""
    is_recurrent = any(port.name == "parent_rows" for port in ports)
    return RecurrentCells(ports) if is_recurrent else CachedKeysAndValues(ports)
