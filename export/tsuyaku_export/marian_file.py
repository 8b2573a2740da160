"""Marian's binary model file, in which Firefox's models are published. It is little-endian:

u64 version, u64 count
for each item: u64 length of its name, u64 type, u64 rank, u64 length of its data
the names, each ending in NUL
the shapes, as i32
u64 count of padding bytes, and those bytes, up to a multiple of 256
the data of each item
"""

import mmap
import re
import struct
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.tensors import StoredTensor

VERSION = 1
ALIGNMENT = 256
FLOAT32, BYTES = 0x0404, 0x0101
INT8 = 0x4101  # signed bytes, and then the float32 that they were multiplied by
SETTINGS_ITEM = "special:model.yml"
INPUT_MULTIPLIER_SUFFIX = "_QuantMultA"  # names the fixed int8 scale of a matrix's input

_ELEMENT_TYPES = {FLOAT32: "<f4", INT8: "i1", BYTES: "u1"}
_SUBLAYERS = {
    "self_attention": "self",
    "cross_attention": "context",
    "feed_forward": "ffn",
    "ssru": "rnn",
}
_PROJECTIONS = {"query": "q", "key": "k", "value": "v", "output": "o"}
_PROJECTIONS |= {"expand": "1", "contract": "2", "input": "", "forget": "f"}


class Item(NamedTuple):
    type: int
    shape: tuple[int, ...]
    data: bytes


def marian_name(name: str, architecture: Architecture) -> str:
    """Marian's name for one of `Architecture.weight_shapes`."""
    if name == "logits_bias":
        return "decoder_ff_logit_out_b"
    if name.endswith("_embedding.weight"):
        stack = "encoder" if name.startswith("source") else "decoder"
        return "Wemb" if architecture.tie_embeddings else f"{stack}_Wemb"
    stack, _, layer, sublayer, *projection, kind = name.split(".")
    prefix = f"{stack}_l{int(layer) + 1}_{_SUBLAYERS[sublayer.removesuffix('_norm')]}_"
    if projection:
        return prefix + ("W" if kind == "weight" else "b") + _PROJECTIONS[projection[0]]
    owner = "Wo" if "attention" in sublayer else "ffn"
    return f"{prefix}{owner}_ln_{'scale' if kind == 'weight' else 'bias'}"


def is_linear_map(name: str) -> bool:
    """Marian declares such an item as [inputs, outputs], and stores it transposed in int8."""
    return re.search(r"_W[qkvo12f]?$", name) is not None


def index_items(file: mmap.mmap | bytes) -> dict[str, StoredTensor]:
    """Each item with the shape that it is declared with."""
    position = 0

    def take(length: int) -> slice:
        nonlocal position
        if position + length > len(file):
            raise ValueError(f"it ends after {len(file):,} bytes, before its last item")
        position += length
        return slice(position - length, position)

    version, count = struct.unpack("<QQ", file[take(16)])
    if version != VERSION:
        raise ValueError("it does not begin as a Marian model does")
    headers = list(struct.iter_unpack("<4Q", file[take(32 * count)]))
    names = [file[take(length)].rstrip(b"\0").decode() for length, *_ in headers]
    shapes = [struct.unpack(f"<{rank}i", file[take(4 * rank)]) for _, _, rank, _ in headers]
    take(int.from_bytes(file[take(8)], "little"))
    return {
        name: _locate(file, name, type, shape, take(length))
        for name, shape, (_, type, _, length) in zip(names, shapes, headers, strict=True)
    }


def _locate(
    file: mmap.mmap | bytes, name: str, type: int, shape: tuple[int, ...], place: slice
) -> StoredTensor:
    if type not in _ELEMENT_TYPES:
        raise NotImplementedError(f"{name} is of type {type:#06x}, not float32 or intgemm8")
    dtype = np.dtype(_ELEMENT_TYPES[type])
    end = place.start + prod(shape) * dtype.itemsize
    if min(shape, default=0) < 1 or end + 4 * (type == INT8) > place.stop:
        raise ValueError(f"the data of {name} does not fit its shape")
    tensor = StoredTensor(file, place.start, end, dtype, shape)
    if type != INT8:
        return tensor
    [multiplier] = struct.unpack_from("<f", file, end)
    if not 0 < multiplier < np.inf and not name.endswith(INPUT_MULTIPLIER_SUFFIX):
        raise ValueError(f"{name} has the scale {multiplier}")
    strides = (1, shape[0]) if is_linear_map(name) else None
    return tensor._replace(strides=strides, multiplier=multiplier)


def float_item(values: NDArray[Any]) -> Item:
    values = np.atleast_2d(values).astype("<f4")
    return Item(FLOAT32, values.shape, values.tobytes())


def int8_item(name: str, values: NDArray[Any]) -> Item:
    """One scale for the whole tensor."""
    multiplier = np.float32(127 / (np.abs(values).max() or 1))
    integers = np.rint(values * multiplier).astype(np.int8)
    stored = integers.T if is_linear_map(name) else integers
    return Item(INT8, values.shape, stored.tobytes() + struct.pack("<f", multiplier))


def text_item(text: str) -> Item:
    data = text.encode() + b"\0"
    return Item(BYTES, (len(data),), data)


def serialise_items(items: Mapping[str, Item]) -> bytes:
    names = [name.encode() + b"\0" for name in items]
    blocks = [item.data + bytes(-len(item.data) % ALIGNMENT) for item in items.values()]
    head = struct.pack("<QQ", VERSION, len(items))
    for name, item, block in zip(names, items.values(), blocks, strict=True):
        head += struct.pack("<4Q", len(name), item.type, len(item.shape), len(block))
    head += b"".join(names)
    head += b"".join(struct.pack(f"<{len(item.shape)}i", *item.shape) for item in items.values())
    padding = -(len(head) + 8) % ALIGNMENT
    return b"".join([head, struct.pack("<Q", padding), bytes(padding), *blocks])
