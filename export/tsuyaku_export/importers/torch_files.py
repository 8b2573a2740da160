"""Finds the tensors in a file written by `torch.save`, without PyTorch and without running code.

The file holds a pickle that describes each tensor as a view of a storage, and the storages' bytes.
Since PyTorch 1.6 these are members of a zip archive; before, they follow one another.
"""

import io
import math
import mmap
import pickle
import struct
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from tsuyaku_export.errors import ModelError
from tsuyaku_export.tensors import SAFETENSORS_TYPES, StoredTensor, map_file

LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STORAGE_TYPES = {
    "DoubleStorage": "F64",
    "FloatStorage": "F32",
    "HalfStorage": "F16",
    "BFloat16Storage": "BF16",
    "LongStorage": "I64",
}

Spans = dict[str, tuple[int, int]]  # where each storage's bytes start and end in the file


class View(NamedTuple):
    storage: str
    offset: int  # in elements, as are the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class TensorUnpickler(pickle.Unpickler):
    """A pickle can call only what `find_class` gives it: here, constructors of plain data."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file)
        self._path = path
        self.storage_types: dict[str, np.dtype[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch", _ if name in STORAGE_TYPES:
                return STORAGE_TYPES[name]
        raise ModelError(
            f"{self._path} holds code, or data other than weights, and was not run: "
            f"it names {f'{module}.{name}'!r:.80}"
        )

    def persistent_load(self, identifier: Any) -> str:
        _, storage_type, key, *_ = identifier
        self.storage_types[key] = np.dtype(SAFETENSORS_TYPES[storage_type])
        return key


def index_torch_file(path: Path) -> dict[str, StoredTensor]:
    file = map_file(path)
    read = _read_zip if file[:2] == b"PK" else _read_legacy
    views, storage_types, spans = read(path, file)
    tensors = {}
    for name, view in views.items():
        if not isinstance(view, View):
            raise NotImplementedError(f"its entry {name!r:.40} is no tensor")
        dtype, (start, end) = storage_types[view.storage], spans[view.storage]
        start += view.offset * dtype.itemsize
        size = math.prod(view.shape) * dtype.itemsize
        if min(view.offset, *view.strides, 0) < 0 or not start + size <= end <= len(file):
            raise ValueError(f"{name!r:.80} reaches beyond its data")
        strides = tuple(stride * dtype.itemsize for stride in view.strides)
        tensors[name] = StoredTensor(file, start, end, dtype, tuple(view.shape), strides)
    return tensors


def _read_zip(path: Path, file: mmap.mmap) -> tuple[Any, dict[str, np.dtype[Any]], Spans]:
    with zipfile.ZipFile(path) as archive:
        # All members lie in one folder, of any name.
        members = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        if any(each.compress_type != zipfile.ZIP_STORED for each in members.values()):
            raise NotImplementedError("it was compressed after PyTorch wrote it")
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise NotImplementedError("it is big-endian")
        unpickler = TensorUnpickler(io.BytesIO(archive.read(members["data.pkl"])), path)
    views, spans = unpickler.load(), {}
    for key in unpickler.storage_types:
        member = members[f"data/{key}"]
        # A member's header has 30 bytes, which end with the lengths of two fields that follow.
        name_length, extra_length = struct.unpack_from("<HH", file, member.header_offset + 26)
        start = member.header_offset + 30 + name_length + extra_length
        spans[key] = start, start + member.file_size
    return views, unpickler.storage_types, spans


def _read_legacy(path: Path, file: mmap.mmap) -> tuple[Any, dict[str, np.dtype[Any]], Spans]:
    with path.open("rb") as stream:

        def next_pickle() -> Any:
            return TensorUnpickler(stream, path).load()

        if next_pickle() != LEGACY_MAGIC_NUMBER:
            raise ValueError("PyTorch did not write it")
        _version, system = next_pickle(), next_pickle()
        if not system["little_endian"]:
            raise NotImplementedError("it is big-endian")
        unpickler = TensorUnpickler(stream, path)
        views, keys = unpickler.load(), next_pickle()
        end = stream.tell()
    spans = {}
    for key in keys:  # each storage is its number of elements, and then the elements
        [count] = struct.unpack_from("<Q", file, end)
        start = end + 8
        end = start + count * unpickler.storage_types[key].itemsize
        spans[key] = start, end
    return views, unpickler.storage_types, spans
