"""The KV cache on the CPU, in arrays that the decoder reads and updates in place."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Integers

ELEMENT_TYPES = {"tensor(int8)": np.int8, "tensor(float)": np.float32}


class KVCache:
    """The decoder's inputs whose names start with `prefix`, such as "target_keys.0".

    Each is [B, ...] with one other free axis, its width. They are resized one by one, so that
    two copies of the whole cache never exist.
    """

    def __init__(self, ports: Sequence[Any], prefix: str) -> None:
        ports = [port for port in ports if port.name.startswith(prefix) and "." in port.name]
        self._shapes = {port.name: port.shape[1:] for port in ports}
        self._arrays: dict[str, NDArray[Any]] = {
            port.name: np.zeros(self._shape(port.name, 0, 0), ELEMENT_TYPES[port.type])
            for port in ports
        }
        self.names = list(self._arrays)
        self.sentences = self.width = self._capacity = 0

    def resize(self, sentences: int, width: int) -> None:
        """Keeps what fits. New room is finite, since attention reads what it masks."""
        if sentences > self._capacity or width != self.width:
            # A little to spare saves a copy when sentences come and go one by one.
            self._capacity = sentences + min(sentences, 4)
            for name, old in self.layers():
                new = np.zeros(self._shape(name, self._capacity, width), old.dtype)
                shared = tuple(map(slice, map(min, new.shape, old.shape)))
                new[shared] = old[shared]
                self._arrays[name] = new
        self.sentences, self.width = sentences, width

    def write(self, first_sentence: int, tensors: Mapping[str, NDArray[Any]]) -> None:
        for name, layer in self.layers():
            tensor = tensors[name]
            layer[first_sentence:][tuple(map(slice, tensor.shape))] = tensor

    def keep(self, sentences: Integers) -> None:
        """Moves sentences into gaps: each stays where it is, or comes from past the new end."""
        moves = [(gap, old) for gap, old in enumerate(sentences.tolist()) if gap != old]
        for array in self._arrays.values():
            for gap, old in moves:
                array[gap] = array[old]
        self.sentences = len(sentences)
        if not self.sentences:
            self.resize(0, 0)  # an idle lane holds no memory

    def layers(self) -> Iterator[tuple[str, NDArray[Any]]]:
        return ((name, array[: self.sentences]) for name, array in self._arrays.items())

    def _shape(self, name: str, sentences: int, width: int) -> tuple[int, ...]:
        return sentences, *(width if isinstance(size, str) else size for size in self._shapes[name])
