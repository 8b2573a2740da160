"""A lane's memory on the device, and the graphs that are bound to it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.cuda.device import empty_session
from tsuyaku.engine.cuda.lanes import cache_columns, encoder_batch
from tsuyaku.engine.jobs import WANTED_TOKENS, Integers
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.runtime import Session, Sessions, ort
from tsuyaku_export.checkpoint import SPARE_CANDIDATES

# The batch sizes that have a graph, besides the largest.
ENCODER_BUCKETS = (1, 8)
DECODER_BUCKETS = (1, 4, 16, 64, 128, 256, 512)

# ONNX's number for each element type, and a NumPy type of its size to allocate it as.
ELEMENT_TYPES = {
    "tensor(float)": (1, np.float32),
    "tensor(int64)": (7, np.int64),
    "tensor(float16)": (10, np.float16),
    "tensor(bfloat16)": (16, np.uint16),
}


class BufferPlace(NamedTuple):
    """Where buffers live. On "cpu", the same graphs run with no GPU."""

    kind: str
    number: int = 0


class Bucket:
    """A graph bound for one batch size. A replay uses the buffers that it was captured with."""

    def __init__(self, session: Session, size: int, graph_id: int) -> None:
        self.session, self.size = session, size
        self.binding = session.io_binding()
        self.buffers: dict[str, Any] = {}  # its own inputs and outputs
        self._options = ort.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(graph_id))

    def run(self, fields: Integers) -> None:
        """The first run captures the graph, and executes it three times. Later ones replay it."""
        self.buffers["fields"].update_inplace(fields)
        self.session.run_with_iobinding(self.binding, self._options)


class LaneBuffers:
    """KV caches and beam masks for a number of slots, with buckets from smallest to largest."""

    def __init__(self, lane: Lane, place: BufferPlace) -> None:
        self._lane, self._place = lane, place
        self._candidate_count = np.array([lane.beam_size + SPARE_CANDIDATES])
        self.free()

    def free(self) -> None:
        self.slots = 0
        self.encoders: list[Bucket] = []
        self.decoders: list[Bucket] = []
        self._state: dict[str, Any] = {}  # what the graphs update in place; slots are axis 0
        self._constants: dict[str, Any] = {}
        self._arena: Session = None

    def allocate(self, sessions: Sessions, slots: int, graph_ids: Iterator[int]) -> None:
        lane = self._lane
        # An arena of its own: that of the process never returns memory, and that of a model's
        # session would hand out the scratch memory that its captured graphs still write to.
        self._arena = empty_session(self._place.number) if self._place.kind == "cuda" else None
        columns = np.arange(cache_columns(lane))
        sizes = {"B": slots, "K": lane.beam_size, "S": lane.source_tokens, "C": len(columns)}
        sizes["slots"] = slots + 1  # the encoder's idle rows write to the slot past the last
        sizes["2N+W"] = 2 * self._candidate_count.item() + WANTED_TOKENS
        outputs = [port for session in sessions for port in session.get_outputs()]
        updates = [port for port in outputs if port.name.startswith("new_")]
        self._state = {port.name.removeprefix("new_"): self._zeros(port, sizes) for port in updates}
        _, self._float_type = ELEMENT_TYPES[updates[0].type]
        self._constants = {
            "columns": self._upload(columns),
            "column_positions": self._upload(
                np.minimum(columns // lane.beam_size, lane.target_tokens - 1)
            ),
            "source_positions": self._upload(np.arange(lane.source_tokens)),
        }

        def bind_buckets(session: Session, smaller: Sequence[int], largest: int) -> list[Bucket]:
            return [
                self._bind(Bucket(session, size, next(graph_ids)), sizes | {"B": size})
                for size in (*(size for size in smaller if size < largest), largest)
            ]

        self.encoders = bind_buckets(sessions.encoder, ENCODER_BUCKETS, encoder_batch(lane, slots))
        self.decoders = bind_buckets(sessions.decoder, DECODER_BUCKETS, slots)
        self.slots = slots

    def download(self) -> dict[str, NDArray[Any]]:
        return {name: buffer.numpy().copy() for name, buffer in self._state.items()}

    def restore(self, saved: dict[str, NDArray[Any]]) -> None:
        """Fills the first slots from a `download`, and all others with zeros."""
        for name, buffer in self._state.items():
            values = np.zeros(buffer.shape(), self._float_type)
            if name in saved:
                values[: len(saved[name])] = saved[name]
            buffer.update_inplace(values)

    def clear(self, slot: int) -> None:
        """Fills one slot of the state with zeros, and leaves the others untouched."""
        for bucket in (self.encoders[0], self.decoders[0]):
            for port in bucket.session.get_outputs():
                if not port.name.startswith("new_"):
                    continue
                buffer = self._state[port.name.removeprefix("new_")]
                zeros = np.zeros([1, *buffer.shape()[1:]], self._float_type)
                # Only a binding can make a tensor of part of a buffer. Nothing is run.
                part = bucket.session.io_binding()
                element_type, _ = ELEMENT_TYPES[port.type]
                pointer = buffer.data_ptr() + slot * zeros.nbytes
                part.bind_output(port.name, *self._place, element_type, zeros.shape, pointer)
                part.get_outputs()[0].update_inplace(zeros)

    def _bind(self, bucket: Bucket, sizes: dict[str, int]) -> Bucket:
        """A bucket sees the first slots of the state. `name` and `new_{name}` share a buffer."""
        shared = self._state | self._constants
        for bind, ports in (
            (bucket.binding.bind_input, bucket.session.get_inputs()),
            (bucket.binding.bind_output, bucket.session.get_outputs()),
        ):
            for port in ports:
                name = port.name.removeprefix("new_")
                if name == "candidate_count":  # TopK reads it on the host, at capture
                    bucket.binding.bind_cpu_input(name, self._candidate_count)
                    continue
                if name not in shared:
                    bucket.buffers[name] = self._zeros(port, sizes)
                pointer = (shared | bucket.buffers)[name].data_ptr()
                element_type, _ = ELEMENT_TYPES[port.type]
                bind(port.name, *self._place, element_type, _shape(port, sizes), pointer)
        return bucket

    def _zeros(self, port: Any, sizes: dict[str, int]) -> Any:
        _, dtype = ELEMENT_TYPES[port.type]
        return self._upload(np.zeros(_shape(port, sizes), dtype))

    def _upload(self, array: NDArray[Any]) -> Any:
        if self._arena is None:
            return ort.OrtValue.ortvalue_from_numpy(array)
        create = self._arena.create_ortvalue_from_shape_and_type
        buffer = create(array.shape, array.dtype.type, *self._place)
        buffer.update_inplace(array)
        return buffer


def smallest_bucket(buckets: Sequence[Bucket], size: int) -> Bucket:
    return next(bucket for bucket in buckets if bucket.size >= size)


def _shape(port: Any, sizes: dict[str, int]) -> list[int]:
    return [sizes.get(size, size) for size in port.shape]
