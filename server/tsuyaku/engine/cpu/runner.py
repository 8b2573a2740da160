"""Runs the CPU's graphs, whose shapes follow the batch."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cpu.ancestry import whole_columns
from tsuyaku.engine.cpu.history import DecoderRun, history_for
from tsuyaku.engine.cpu.kv_cache import KVCache
from tsuyaku.engine.cpu.rows import pack
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.jobs import Floats, Integers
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
        self._history = history_for(ports)
        self._outputs = [*RESULTS, *self._history.outputs]
        self._source_lengths = np.zeros(0, np.int64)
        # Of the caches, by decoder and width, until sentences join or leave.
        self._bindings: dict[tuple[Session, int], Any] = {}

    def trim(self) -> None:
        """Between batches the memory is kept, since new pages would each cost a fault."""
        self._source.free()
        self._history.free()

    def close(self) -> None:
        self.reset()

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        first = len(self._source_lengths)
        lengths = np.array([len(source) for source in sources])
        self._source_lengths = np.concatenate([self._source_lengths, lengths])
        self._source.resize(len(self._source_lengths), whole_columns(self._source_lengths.max()))
        self._history.admit(len(sources))
        self._bindings.clear()

        group = max(1, ENCODER_TOKENS // int(lengths.max()))
        for start in range(0, len(sources), group):
            self._encode(sources[start : start + group], first + start)

    def keep(self, sentences: Integers) -> None:
        self._source.keep(sentences)
        self._history.keep(sentences)
        self._source_lengths = self._source_lengths[sentences]
        self._bindings.clear()

    def step(self, beams: Beams) -> Candidates:
        run = self._history.search_step(beams)
        sentences, places, grid = run.rows
        _, decoder, output_layer = self._sessions_for(len(places))
        states, attention = self._decode(decoder, run, beams.tokens[sentences, places])
        tokens, best, wanted = output_layer.best_tokens(
            states,
            beams.candidate_count,
            beams.wanted_tokens[sentences, places],
            None if beams.screened is None else beams.screened[sentences],
        )
        return Candidates(
            tokens[grid], best[grid], wanted[grid], attention if beams.attention else None
        )

    def score(self, sources: Sequence[Sequence[int]], sequences: Sequence[Sequence[int]]) -> Floats:
        self.admit(sources)
        lengths = np.array([len(sequence) for sequence in sequences])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        tokens = np.zeros(is_token.shape, np.int64)
        tokens[is_token] = np.fromiter(chain.from_iterable(sequences), np.int64)
        is_scored = is_token[:, 1:]
        _, decoder, output_layer = self._sessions_for(is_scored.sum())

        runs = []
        for run in self._history.forced_steps(is_scored):
            states, _ = self._decode(decoder, run, tokens[run.rows.sentences, run.positions])
            runs.append((states, run.rows.sentences, run.positions))
        self.keep(np.zeros(0, np.int64))

        states, sentences, positions = map(np.concatenate, zip(*runs, strict=True))
        next_tokens = tokens[sentences, positions + 1, None]
        *_, wanted = output_layer.best_tokens(states, 1, next_tokens, None)
        scores = np.zeros(is_scored.shape, np.float32)
        scores[sentences, positions] = wanted[:, 0]
        return scores

    def _sessions_for(self, rows: int) -> CpuSessions:
        return (self._spare_core and self._spare_core.sessions_for(rows)) or self._sessions

    def _decode(self, decoder: Session, run: DecoderRun, tokens: Integers) -> list[NDArray[Any]]:
        """Returns the RESULTS."""
        key = decoder, self._history.width
        if key not in self._bindings:
            self._bindings = {key: self._bind_caches(decoder)}
        binding = self._bindings[key]
        inputs = {"tokens": tokens, "positions": run.positions, **run.rows.inputs(), **run.inputs}
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for name in self._outputs:
            binding.bind_output(name)  # anew, since their shapes change
        decoder.run_with_iobinding(binding)
        values = binding.get_outputs_as_ortvaluevector()
        outputs = [values[index].numpy().copy() for index in range(len(self._outputs))]
        self._history.remember(run.rows, outputs[len(RESULTS) :])
        return outputs[: len(RESULTS)]

    def _encode(self, sources: Sequence[Sequence[int]], first_sentence: int) -> None:
        lengths = self._source_lengths[first_sentence : first_sentence + len(sources)]
        rows = pack(np.arange(whole_columns(lengths.max())) < lengths[:, None])
        tokens = np.resize(np.fromiter(chain.from_iterable(sources), np.int64), len(rows.places))
        inputs = {"tokens": tokens, "source_lengths": lengths, **rows.inputs()}
        names = self._source.names
        tensors = self._sessions.encoder.run(names, inputs)
        self._source.write(first_sentence, dict(zip(names, tensors, strict=True)))

    def _bind_caches(self, decoder: Session) -> Any:
        binding = decoder.io_binding()
        for name in self._outputs:
            binding.bind_output(name)  # outputs come back in the order of their first binding
        binding.bind_cpu_input("source_lengths", self._source_lengths)
        for name, array in chain(self._source.layers(), self._history.buffers()):
            binding.bind_cpu_input(name, array)
        for name, array in self._history.buffers():
            binding.bind_output(
                f"new_{name}", "cpu", 0, array.dtype, array.shape, array.ctypes.data
            )
        return binding
