"""Runs the CPU's graphs, whose shapes follow the batch."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cpu.ancestry import Ancestry, whole_columns
from tsuyaku.engine.cpu.kv_cache import Cache
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.jobs import Flags, Floats, Integers
from tsuyaku.engine.runner import Beams, Candidates
from tsuyaku.engine.runtime import Session, Sessions

ENCODER_TOKENS = 256  # a run's activations then stay in the core's own cache
RESULTS = ("best_tokens", "best_log_probabilities", "wanted_log_probabilities", "attention")


class PackedRunner:
    def __init__(self, sessions: Sessions, spare_core: SpareCore | None = None) -> None:
        self._encoder, self._decoder = sessions
        self._spare_core = spare_core
        self.reset()

    def reset(self) -> None:
        ports = self._decoder.get_inputs()
        self._source = Cache(ports, "source_")
        self._target = Cache(ports, "target_")
        self._ancestry = Ancestry()
        self._source_lengths = np.zeros(0, np.int64)
        self._bindings: dict[Session, Any] = {}  # of the caches, until their shape or place changes
        self._batch_changed()

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        first = len(self._source_lengths)
        lengths = np.array([len(source) for source in sources])
        self._source_lengths = np.concatenate([self._source_lengths, lengths])
        self._source.resize(len(self._source_lengths), whole_columns(self._source_lengths.max()))
        self._ancestry.admit(len(sources))
        self._target.resize(len(self._source_lengths), self._ancestry.columns)
        self._batch_changed()

        group = max(1, ENCODER_TOKENS // int(lengths.max()))
        for start in range(0, len(sources), group):
            self._encode(sources[start : start + group], first + start)

    def keep(self, sentences: Integers) -> None:
        for part in (self._source, self._target, self._ancestry):
            part.keep(sentences)
        self._source_lengths = self._source_lengths[sentences]
        self._batch_changed()

    def step(self, beams: Beams) -> Candidates:
        sentences, places, grid = _pack(beams.live)
        columns = self._ancestry.advance(beams, sentences, places)
        inputs = {
            "tokens": beams.tokens[sentences, places],
            "positions": beams.positions[sentences],
            "line_positions": beams.positions[:, None],
            "key_positions": self._ancestry.key_positions(),
            "row_columns": columns,
            "candidate_count": np.array([beams.candidate_count]),
            "wanted_tokens": beams.wanted_tokens[sentences, places],
        }
        tokens, best, wanted, attention = self._decode(inputs, sentences, places, grid)
        return Candidates(
            tokens[grid], best[grid], wanted[grid], attention.copy() if beams.attention else None
        )

    def score(self, source: Sequence[int], inputs: Sequence[int], targets: Sequence[int]) -> Floats:
        """Each position runs as a beam whose ancestors are the positions before it."""
        self.admit([source])
        sentences, places, grid = _pack(np.ones((1, len(inputs)), bool))
        positions, columns = np.arange(len(inputs))[None], np.arange(whole_columns(len(inputs)))
        step = {
            "tokens": np.take(inputs, places),
            "positions": places,
            "line_positions": positions,
            "key_positions": np.where(columns <= positions[:, :, None], columns, -1),
            "row_columns": places,
            "candidate_count": np.array([1]),
            "wanted_tokens": np.take(targets, places)[:, None],
        }
        _, _, wanted, _ = self._decode(step, sentences, places, grid)
        scores = wanted[grid].ravel()
        self.keep(np.zeros(0, np.int64))
        return scores

    def _decode(
        self, inputs: dict[str, Integers], sentences: Integers, places: Integers, grid: Integers
    ) -> list[NDArray[Any]]:
        """The RESULTS, valid until the next run."""
        if (columns := inputs["key_positions"].shape[2]) != self._target.width:
            self._target.resize(len(grid), columns)
            self._bindings.clear()
        decoder = (self._spare_core and self._spare_core.decoder_for(len(places))) or self._decoder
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
        tensors = self._encoder.run(names, inputs)
        self._source.write(first_sentence, dict(zip(names, tensors, strict=True)))

    def _batch_changed(self) -> None:
        self._bindings.clear()
        if self._spare_core:
            self._spare_core.report(self, busy=len(self._source_lengths) > 0)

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
    rows = np.array(np.nonzero(real))
    # A lone row runs twice: an int8 product would round it otherwise than a row among others.
    sentences, places = rows if rows.shape[1] > 1 else rows.repeat(2, axis=1)
    grid = np.zeros(real.shape, np.int64)
    grid[sentences, places] = np.arange(len(sentences))
    return sentences, places, grid
