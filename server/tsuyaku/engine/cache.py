"""Keys and values on the CPU, in arrays that the decoder reads and updates in place."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku.engine.jobs import Integers

ELEMENT_TYPES = {"tensor(int8)": np.int8, "tensor(float)": np.float32}


class Cache:
    """The decoder's inputs whose names start with `prefix`, such as "target_keys.0".

    Each is [B, ...] with one other free axis, its width. All layers of a kind share an array.
    """

    def __init__(self, ports: Sequence[Any], prefix: str) -> None:
        ports = [port for port in ports if port.name.startswith(prefix) and "." in port.name]
        kinds = {port.name.partition(".")[0]: port for port in ports}
        self._shapes = {kind: port.shape[1:] for kind, port in kinds.items()}
        self._arrays: dict[str, NDArray[Any]] = {
            kind: np.zeros(
                (len(ports) // len(kinds), *self._shape(kind, 0, 0)), ELEMENT_TYPES[port.type]
            )
            for kind, port in kinds.items()
        }
        self.names = [port.name for port in ports]
        self.sentences = self.width = self._capacity = 0

    def resize(self, sentences: int, width: int) -> None:
        """Keeps what fits. New room is finite, since attention reads what it masks."""
        if sentences > self._capacity or width != self.width:
            # A little to spare saves a copy when sentences come and go one by one.
            self._capacity = sentences + min(sentences, 4)
            for kind, old in self._arrays.items():
                shape = self._shape(kind, self._capacity, width)
                new = np.zeros((len(old), *shape), old.dtype)
                shared = tuple(map(slice, map(min, new.shape, old[:, : self.sentences].shape)))
                new[shared] = old[shared]
                self._arrays[kind] = new
        self.sentences, self.width = sentences, width

    def write(self, first_sentence: int, tensors: Mapping[str, NDArray[Any]]) -> None:
        for name, layer in self.layers():
            tensor = tensors[name]
            layer[first_sentence:][tuple(map(slice, tensor.shape))] = tensor

    def keep(self, sentences: Integers) -> None:
        """Moves sentences into gaps: each stays where it is, or comes from past the new end."""
        for gap in np.flatnonzero(sentences != np.arange(len(sentences))):
            for array in self._arrays.values():
                array[:, gap] = array[:, sentences[gap]]
        self.sentences = len(sentences)
        if not self.sentences:
            self.resize(0, 0)  # an idle lane holds no memory

    def layers(self) -> Iterator[tuple[str, NDArray[Any]]]:
        for kind, array in self._arrays.items():
            for layer, tensor in enumerate(array[:, : self.sentences]):
                yield f"{kind}.{layer}", tensor

    def _shape(self, kind: str, sentences: int, width: int) -> tuple[int, ...]:
        return sentences, *(width if isinstance(size, str) else size for size in self._shapes[kind])
