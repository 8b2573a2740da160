"""Runs the CPU's graphs, whose shapes follow the batch."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cpu.ancestry import whole_columns
from tsuyaku.engine.cpu.binding import BoundDecoder
from tsuyaku.engine.cpu.history import DecoderRun, history_for
from tsuyaku.engine.cpu.kv_cache import KVCache
from tsuyaku.engine.cpu.rows import pack
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.jobs import Floats, Integers
from tsuyaku.engine.runner import Beams, Candidates
from tsuyaku.engine.runtime import Session

ENCODER_TOKENS = 256  # a run's activations then stay in the core's own cache
KEPT_COLUMNS = 512  # an idle lane keeps caches this small, which its next sentence would need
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
        self._source_lengths = np.zeros(0, np.int64)
        self._decoder: BoundDecoder | None = None
        self._bound_width: int | None = None  # of the history; None once sentences join or leave

    def trim(self) -> None:
        """Between batches the memory is kept, since new pages would each cost a fault."""
        if self._source.reserved_columns > KEPT_COLUMNS:
            self.reset()

    def close(self) -> None:
        self.reset()

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        first = len(self._source_lengths)
        lengths = np.array([len(source) for source in sources])
        self._source_lengths = np.concatenate([self._source_lengths, lengths])
        self._source.resize(len(self._source_lengths), whole_columns(self._source_lengths.max()))
        self._history.admit(len(sources))
        self._bound_width = None

        start = 0
        while start < len(sources):  # they come longest first, if they are of one request
            end = start + max(1, ENCODER_TOKENS // int(lengths[start:].max()))
            self._encode(sources[start:end], first + start)
            start = end

    def keep(self, sentences: Integers) -> None:
        self._source.keep(sentences)
        self._history.keep(sentences)
        self._source_lengths = self._source_lengths[sentences]
        self._bound_width = None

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
        on_grid = tokens.take(grid, axis=0), best.take(grid, axis=0), wanted.take(grid, axis=0)
        return Candidates(*on_grid, attention if beams.attention else None)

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
            runs.append((states.copy(), run.rows.sentences, run.positions))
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
        """Returns the RESULTS, which the next run overwrites."""
        history = self._history
        if self._decoder is None or self._decoder.session is not decoder:
            self._decoder = BoundDecoder(decoder, [*RESULTS, *history.outputs])
            self._bound_width = None
        if self._bound_width != history.width:
            sources = {"source_lengths": self._source_lengths, **self._source.layers()}
            self._decoder.bind_caches(sources, history.buffers())
            self._bound_width = history.width
        inputs = {"tokens": tokens, "positions": run.positions, **run.inputs}
        outputs = self._decoder.run(run.rows, inputs)
        history.remember(run.rows, outputs[len(RESULTS) :])
        return outputs[: len(RESULTS)]

    def _encode(self, sources: Sequence[Sequence[int]], first_sentence: int) -> None:
        lengths = self._source_lengths[first_sentence : first_sentence + len(sources)]
        rows = pack(np.arange(whole_columns(lengths.max())) < lengths[:, None])
        tokens = np.fromiter(chain.from_iterable(sources), np.int64)
        inputs = {"tokens": tokens, "source_lengths": lengths, **rows.inputs()}
        names = self._source.names
        tensors = self._sessions.encoder.run(names, inputs)
        self._source.write(first_sentence, dict(zip(names, tensors, strict=True)))
