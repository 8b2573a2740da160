"""Weights that stay in their files until they are used, so that they need little memory."""

import json
import mmap
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from safetensors import safe_open

SAFETENSORS_TYPES: dict[str, DTypeLike] = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "I64": np.int64,
}
MULTIPLIER_SUFFIX = ".multiplier"  # names the scalar that goes with an int8 tensor


class StoredTensor(NamedTuple):
    file: mmap.mmap | bytes
    start: int  # in bytes, as are `end` and `strides`
    end: int
    dtype: DTypeLike
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None
    multiplier: float | None = None  # of an int8 tensor, whose values are its integers over this

    def read(self) -> NDArray[Any]:
        """An array in fp16 or fp32, not to be written to."""
        array = self.read_as_stored()
        if self.multiplier is not None:
            return array / np.float32(self.multiplier)
        return array if array.dtype == np.float16 else array.astype(np.float32, copy=False)

    def read_as_stored(self) -> NDArray[Any]:
        """A view of the file. Its memory is given back when it is dropped."""
        stored = np.frombuffer(self.file, np.uint8, self.end - self.start, self.start)
        array = np.ndarray(self.shape, self.dtype, stored, strides=self.strides)
        if isinstance(self.file, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            first_page = self.start - self.start % mmap.PAGESIZE
            pages = first_page, self.end - first_page
            weakref.finalize(stored, self.file.madvise, mmap.MADV_DONTNEED, *pages)
        return array


class StoredWeights(Mapping[str, NDArray[Any]]):
    def __init__(self, tensors: Mapping[str, StoredTensor]) -> None:
        self._tensors = tensors

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._tensors[name].read()

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def for_saving(self) -> dict[str, NDArray[Any]]:
        """The arrays of a safetensors file in which int8 weights stay int8."""
        arrays = {}
        for name, tensor in self._tensors.items():
            if tensor.multiplier is None:
                arrays[name] = tensor.read()
            else:
                arrays[name] = tensor.read_as_stored()
                arrays[name + MULTIPLIER_SUFFIX] = np.array([tensor.multiplier], np.float32)
        return arrays


def map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def index_safetensors(path: Path) -> dict[str, StoredTensor]:
    """The library validates the header, but tells no offsets: it only hands out copies."""
    with safe_open(path, "numpy") as validated:
        names = validated.keys()
    file = map_file(path)
    data_start = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:data_start])

    def locate(name: str) -> StoredTensor:
        entry = header[name]
        start, end = (data_start + offset for offset in entry["data_offsets"])
        shape = tuple(entry["shape"])
        if entry["dtype"] == "I8" and name + MULTIPLIER_SUFFIX in header:
            multiplier = locate(name + MULTIPLIER_SUFFIX).read().item()
            return StoredTensor(file, start, end, np.int8, shape, multiplier=multiplier)
        if entry["dtype"] not in SAFETENSORS_TYPES:
            raise NotImplementedError(f"{name} is of type {entry['dtype']}")
        return StoredTensor(file, start, end, SAFETENSORS_TYPES[entry["dtype"]], shape)

    return {name: locate(name) for name in names if not name.endswith(MULTIPLIER_SUFFIX)}
