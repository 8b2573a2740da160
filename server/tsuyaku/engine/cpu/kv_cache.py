"""The KV cache on the CPU, in arrays that the decoder reads and updates in place."""

import mmap
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Integers

ELEMENT_TYPES = {"tensor(int8)": np.int8, "tensor(float)": np.float32}
RESERVE_FACTOR = 4  # reserved pages cost nothing until they are written


class KVCache:
    """The decoder's inputs whose names start with `prefix`, such as "target_keys.0".

    Each is [B, ...] with one other free axis, its width. They live in memory that is mapped for
    them and are reshaped in place. Allocating them anew as they widen would fragment the heap.
    """

    def __init__(self, ports: Sequence[Any], prefix: str) -> None:
        ports = [port for port in ports if port.name.startswith(prefix) and "." in port.name]
        self._shapes = {port.name: port.shape[1:] for port in ports}
        self._types = {port.name: np.dtype(ELEMENT_TYPES[port.type]) for port in ports}
        self.names = list(self._shapes)
        self._buffers: dict[str, NDArray[Any]] = {}
        self._arrays: dict[str, NDArray[Any]] = {}
        self.sentences = self.width = self.reserved_columns = 0

    def resize(self, sentences: int, width: int) -> None:
        """Keeps what fits. New room is finite, since attention reads what it masks."""
        old_arrays = self.layers() if self.sentences else {}
        is_restrided = width != self.width
        if sentences * width > self.reserved_columns:
            self._reserve(RESERVE_FACTOR * sentences * width)
            is_restrided = True
        self.sentences, self.width = sentences, width
        for name, buffer in self._buffers.items():
            shape = self._shape(name, sentences, width)
            self._arrays[name] = new = buffer[: prod(shape)].reshape(shape)
            if is_restrided and name in old_arrays:
                shared = tuple(map(slice, map(min, shape, old_arrays[name].shape)))
                new[shared] = old_arrays.pop(name)[shared]  # NumPy copies first if they overlap

    def write(self, first_sentence: int, tensors: Mapping[str, NDArray[Any]]) -> None:
        for name, layer in self.layers().items():
            tensor = tensors[name]
            layer[first_sentence:][tuple(map(slice, tensor.shape))] = tensor

    def keep(self, sentences: Integers) -> None:
        """Moves sentences into gaps: each stays where it is, or comes from past the new end."""
        moves = [(gap, old) for gap, old in enumerate(sentences.tolist()) if gap != old]
        for array in self._arrays.values():
            for gap, old in moves:
                array[gap] = array[old]
        self.sentences = len(sentences)

    def layers(self) -> dict[str, NDArray[Any]]:
        return {name: array[: self.sentences] for name, array in self._arrays.items()}

    def _reserve(self, columns: int) -> None:
        """Room for that many columns, over all sentences."""
        counts = {name: prod(self._shape(name, 1, columns)) for name in self.names}
        sizes = [count * self._types[name].itemsize for name, count in counts.items()]
        memory, offset = mmap.mmap(-1, sum(sizes), access=mmap.ACCESS_COPY), 0
        for name, size in zip(self.names, sizes, strict=True):
            self._buffers[name] = np.frombuffer(memory, self._types[name], counts[name], offset)
            offset += size
        self.reserved_columns = columns

    def _shape(self, name: str, sentences: int, width: int) -> tuple[int, ...]:
        return sentences, *(width if isinstance(size, str) else size for size in self._shapes[name])
