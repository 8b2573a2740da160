"""Runs the CPU's graphs, whose shapes follow the batch."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cpu.ancestry import Ancestry, whole_columns
from tsuyaku.engine.cpu.kv_cache import KVCache
from tsuyaku.engine.cpu.output_layer import at_least_two
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.jobs import Flags, Floats, Integers
from tsuyaku.engine.runner import Beams, Candidates
from tsuyaku.engine.runtime import Session

ENCODER_TOKENS = 256  # a run's activations then stay in the core's own cache
RESULTS = ("states", "attention")


class PackedRunner:
    def __init__(self, sessions: CpuSessions, spare_core: SpareCore | None = None) -> None:
        self._sessions = sessions
        self._spare_core = spare_core
        self.reset()

    def reset(self) -> None:
        ports = self._sessions.decoder.get_inputs()
        self._source = KVCache(ports, "source_")
        self._target = KVCache(ports, "target_")
        self._ancestry = Ancestry()
        self._source_lengths = np.zeros(0, np.int64)
        self._bindings: dict[Session, Any] = {}  # of the caches, until their shape or place changes

    def trim(self) -> None:
        """Between batches the memory is kept, since new pages would each cost a fault."""
        self._source.free()
        self._target.free()

    def close(self) -> None:
        self.reset()

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        first = len(self._source_lengths)
        lengths = np.array([len(source) for source in sources])
        self._source_lengths = np.concatenate([self._source_lengths, lengths])
        self._source.resize(len(self._source_lengths), whole_columns(self._source_lengths.max()))
        self._ancestry.admit(len(sources))
        self._target.resize(len(self._source_lengths), self._ancestry.columns)
        self._bindings.clear()

        group = max(1, ENCODER_TOKENS // int(lengths.max()))
        for start in range(0, len(sources), group):
            self._encode(sources[start : start + group], first + start)

    def keep(self, sentences: Integers) -> None:
        for part in (self._source, self._target, self._ancestry):
            part.keep(sentences)
        self._source_lengths = self._source_lengths[sentences]
        self._bindings.clear()

    def step(self, beams: Beams) -> Candidates:
        sentences, places, grid = _pack(beams.live)
        columns = self._ancestry.advance(beams, sentences, places)
        inputs = {
            "tokens": beams.tokens[sentences, places],
            "positions": beams.positions[sentences],
            "line_positions": beams.positions[:, None],
            "key_positions": self._ancestry.key_positions(),
            "row_columns": columns,
        }
        _, decoder, output_layer = self._sessions_for(len(places))
        states, attention = self._decode(decoder, inputs, sentences, places, grid)
        tokens, best, wanted = output_layer.best_tokens(
            states,
            beams.candidate_count,
            beams.wanted_tokens[sentences, places],
            None if beams.screened is None else beams.screened[sentences],
        )
        return Candidates(
            tokens[grid], best[grid], wanted[grid], attention.copy() if beams.attention else None
        )

    def score(self, sources: Sequence[Sequence[int]], sequences: Sequence[Sequence[int]]) -> Floats:
        """Each position runs as a beam whose ancestors are the positions before it."""
        self.admit(sources)
        lengths = np.array([len(sequence) for sequence in sequences])
        positions = np.tile(np.arange(lengths.max() - 1), (len(sources), 1))
        columns = np.arange(whole_columns(positions.shape[1]))
        sentences, places, grid = _pack(positions < lengths[:, None] - 1)
        tokens = np.fromiter(chain.from_iterable(sequences), np.int64)
        token_places = (lengths.cumsum() - lengths)[sentences] + places
        inputs = {
            "tokens": tokens[token_places],
            "positions": places,
            "line_positions": positions,
            "key_positions": np.where(columns <= positions[:, :, None], columns, -1),
            "row_columns": places,
        }
        _, decoder, output_layer = self._sessions_for(len(places))
        states, _ = self._decode(decoder, inputs, sentences, places, grid)
        *_, wanted = output_layer.best_tokens(states, 1, tokens[token_places + 1, None], None)
        self.keep(np.zeros(0, np.int64))
        return wanted[grid, 0]

    def _sessions_for(self, rows: int) -> CpuSessions:
        return (self._spare_core and self._spare_core.sessions_for(rows)) or self._sessions

    def _decode(
        self,
        decoder: Session,
        inputs: dict[str, Integers],
        sentences: Integers,
        places: Integers,
        grid: Integers,
    ) -> list[NDArray[Any]]:
        """The RESULTS, valid until the next run."""
        if (columns := inputs["key_positions"].shape[2]) != self._target.width:
            self._target.resize(len(grid), columns)
            self._bindings.clear()
        if decoder not in self._bindings:
            self._bindings[decoder] = self._bind_caches(decoder)
        binding = self._bindings[decoder]
        rows = {"row_sentences": sentences, "row_places": places, "grid": grid}
        for name, array in (inputs | rows | {"source_lengths": self._source_lengths}).items():
            binding.bind_cpu_input(name, array)
        for name in RESULTS:
            binding.bind_output(name)  # anew, since their shapes change
        decoder.run_with_iobinding(binding)
        outputs = binding.get_outputs_as_ortvaluevector()
        return [outputs[index].numpy() for index in range(len(RESULTS))]

    def _encode(self, sources: Sequence[Sequence[int]], first_sentence: int) -> None:
        lengths = self._source_lengths[first_sentence : first_sentence + len(sources)]
        sentences, places, grid = _pack(np.arange(whole_columns(lengths.max())) < lengths[:, None])
        inputs = {
            "tokens": np.resize(np.fromiter(chain.from_iterable(sources), np.int64), len(places)),
            "row_sentences": sentences,
            "row_places": places,
            "grid": grid,
            "source_lengths": lengths,
        }
        names = self._source.names
        tensors = self._sessions.encoder.run(names, inputs)
        self._source.write(first_sentence, dict(zip(names, tensors, strict=True)))

    def _bind_caches(self, decoder: Session) -> Any:
        binding = decoder.io_binding()
        for name in RESULTS:
            binding.bind_output(name)  # outputs come back in the order of their first binding
        for name, array in chain(self._source.layers(), self._target.layers()):
            binding.bind_cpu_input(name, array)
        for name, array in self._target.layers():
            binding.bind_output(
                f"new_{name}", "cpu", 0, array.dtype, array.shape, array.ctypes.data
            )
        return binding


def _pack(real: Flags) -> tuple[Integers, Integers, Integers]:
    """The sentence and place of each row, and the grid of rows."""
    sentences, places = at_least_two(np.array(np.nonzero(real)))
    grid = np.zeros(real.shape, np.int64)
    grid[sentences, places] = np.arange(len(sentences))
    return sentences, places, grid
