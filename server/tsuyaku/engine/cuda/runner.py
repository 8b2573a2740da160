"""Runs the CUDA graphs: fixed buffers, a few batch sizes, and one replay a step."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import WANTED_TOKENS, Integers
from tsuyaku.engine.runner import Beams, Candidates, Lane
from tsuyaku.engine.runtime import Session, Sessions, ort
from tsuyaku_export.target import DECODER_FIELDS, ENCODER_FIELDS

DECODER_BUCKETS = (1, 4, 16, 64, 128)  # and the lane's own size
ENCODER_BUCKETS = (1, 8)
ENCODER_TOKENS = 2048  # of the largest bucket

# ONNX's number for each element type, and a NumPy type of its size to allocate it as.
ELEMENT_TYPES = {
    "tensor(float)": (1, np.float32),
    "tensor(int64)": (7, np.int64),
    "tensor(float16)": (10, np.float16),
    "tensor(bfloat16)": (16, np.uint16),
}


class Place(NamedTuple):
    """Where buffers live. On "cpu", the same graphs run with no GPU."""

    kind: str
    number: int = 0


class Bucket(NamedTuple):
    """A graph bound for one batch size. A replay keeps to the buffers that it was captured with."""

    session: Session
    size: int
    binding: Any
    options: Any
    buffers: dict[str, Any]

    def run(self, fields: Integers) -> None:
        self.buffers["fields"].update_inplace(fields)
        self.session.run_with_iobinding(self.binding, self.options)


class FixedRunner:
    def __init__(
        self, sessions: Sessions, lane: Lane, place: Place, graph_ids: Iterator[int]
    ) -> None:
        """Allocates all that the lane will ever need, and captures its graphs."""
        self._lane, self._place, self._graph_ids = lane, place, graph_ids
        self._candidates = lane.beam_size + 2
        columns = np.arange(lane.beam_size * lane.target_tokens)
        # The slot past the last takes what the encoder's idle rows write.
        sizes = {"B": lane.slots + 1, "K": lane.beam_size, "C": len(columns)}
        self._sizes = sizes | {"S": lane.source_tokens}
        self._state = {
            port.name: self._allocate(port, self._sizes)
            for port in sessions.decoder.get_inputs()
            if "." in port.name or port.name == "masks"
        }
        self._constants = {
            "columns": self._upload(columns),
            "column_positions": self._upload(columns // lane.beam_size),
            "source_positions": self._upload(np.arange(lane.source_tokens)),
        }
        self._count = np.array([self._candidates])  # TopK reads it on the host, at capture
        largest = min(lane.slots, max(1, ENCODER_TOKENS // lane.source_tokens))
        self._encoders = self._bind_buckets(sessions.encoder, ENCODER_BUCKETS, largest)
        self._decoders = self._bind_buckets(sessions.decoder, DECODER_BUCKETS, lane.slots)
        self._slots = np.zeros(0, np.int64)  # of each sentence; a cache never moves
        self._source_lengths = np.ones(lane.slots, np.int64)  # of each slot

        for bucket in self._encoders:
            bucket.run(self._encoder_fields(bucket.size, [], self._slots))
        for bucket in self._decoders:
            bucket.run(self._idle_fields(bucket.size))

    def reset(self) -> None:
        # Attention reads what it masks, so a NaN would outlive its sentence.
        for buffer in self._state.values():
            buffer.update_inplace(np.zeros_like(buffer.numpy()))
        self._slots = self._slots[:0]

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        free = np.ones(self._lane.slots, bool)
        free[self._slots] = False
        slots = np.flatnonzero(free)[: len(sources)]  # the lowest, to keep the bucket small
        self._source_lengths[slots] = [len(source) for source in sources]
        self._slots = np.concatenate([self._slots, slots])
        group = self._encoders[-1].size
        for start in range(0, len(sources), group):
            part = slice(start, start + group)
            bucket = _smallest(self._encoders, len(sources[part]))
            bucket.run(self._encoder_fields(bucket.size, sources[part], slots[part]))

    def keep(self, sentences: Integers) -> None:
        self._slots = self._slots[sentences]

    def step(self, beams: Beams) -> Candidates:
        slots, beam_size = self._slots, self._lane.beam_size
        bucket = _smallest(self._decoders, slots.max() + 1)
        fields = self._idle_fields(bucket.size)
        token, position, parent, _, column, _ = fields.transpose(2, 0, 1)[:-WANTED_TOKENS]
        width = beams.live.shape[1]
        used = np.s_[slots, :width]
        token[used] = beams.tokens
        parent[used] = slots[:, None] * beam_size + beams.parents
        position[slots] = beams.positions[:, None]
        column += position * beam_size
        if wanted_count := beams.wanted_tokens.shape[2]:
            fields[:, :, -WANTED_TOKENS:][used] = beams.wanted_tokens
        bucket.run(fields)

        results = bucket.buffers["results"].numpy().take(slots, axis=0)[:, :width]
        if np.isnan(results).any():
            raise FloatingPointError("its activations overflowed; try the precision bf16 or fp32")
        count = self._candidates
        return Candidates(
            results[:, :, : beams.candidate_count].astype(np.int64),
            results[:, :, count : count + beams.candidate_count],
            results[:, :, 2 * count : 2 * count + wanted_count],
            bucket.buffers["attention"].numpy()[used] if beams.attention else None,
        )

    def _idle_fields(self, size: int) -> Integers:
        """A step in which every beam is at position 0, and so sees only its own column."""
        fields = np.zeros((size, self._lane.beam_size, sum(DECODER_FIELDS.values())), np.int64)
        _, _, _, slot, column, source_length = fields.transpose(2, 0, 1)[:-WANTED_TOKENS]
        slot[:] = np.arange(size)[:, None]
        column[:] = np.arange(self._lane.beam_size)
        source_length[:] = self._source_lengths[:size, None]
        return fields

    def _encoder_fields(
        self, size: int, sources: Sequence[Sequence[int]], slots: Integers
    ) -> Integers:
        fields = np.zeros((size, self._lane.source_tokens, len(ENCODER_FIELDS)), np.int64)
        token, slot, source_length = fields.transpose(2, 0, 1)
        slot[:], source_length[:] = self._lane.slots, 1
        slot[: len(slots)] = slots[:, None]
        source_length[: len(slots)] = self._source_lengths[slots, None]
        for row, source in enumerate(sources):
            token[row, : len(source)] = source
        return fields

    def _bind_buckets(self, session: Session, sizes: Sequence[int], largest: int) -> list[Bucket]:
        return [self._bind(session, size) for size in (*(s for s in sizes if s < largest), largest)]

    def _bind(self, session: Session, size: int) -> Bucket:
        """Smaller buckets see a prefix of the lane's state, and each update is bound in place."""
        sizes = self._sizes | {"B": size, "slots": self._lane.slots + 1}
        sizes["2N+W"] = 2 * self._candidates + WANTED_TOKENS
        binding, buffers = session.io_binding(), self._state | self._constants
        for bind, ports in (
            (binding.bind_input, session.get_inputs()),
            (binding.bind_output, session.get_outputs()),
        ):
            for port in ports:
                name = port.name.removeprefix("new_")
                if name == "candidate_count":
                    binding.bind_cpu_input(name, self._count)
                    continue
                if name not in buffers:
                    buffers[name] = self._allocate(port, sizes)
                element_type, pointer = ELEMENT_TYPES[port.type][0], buffers[name].data_ptr()
                bind(port.name, *self._place, element_type, _shape(port, sizes), pointer)
        options = ort.RunOptions()
        options.add_run_config_entry("gpu_graph_id", str(next(self._graph_ids)))
        return Bucket(session, size, binding, options, buffers)

    def _allocate(self, port: Any, sizes: dict[str, int]) -> Any:
        return self._upload(np.zeros(_shape(port, sizes), ELEMENT_TYPES[port.type][1]))

    def _upload(self, array: NDArray[Any]) -> Any:
        return ort.OrtValue.ortvalue_from_numpy(array, *self._place)


def _shape(port: Any, sizes: dict[str, int]) -> list[int]:
    return [sizes.get(size, size) for size in port.shape]


def _smallest(buckets: Sequence[Bucket], size: int) -> Bucket:
    return next(bucket for bucket in buckets if bucket.size >= size)
