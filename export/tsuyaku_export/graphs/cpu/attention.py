"""Attention for packed rows, in fp32 or in integers.

Only real tokens have a row. For attention, and nothing else, rows are spread over a grid with a
line for each sentence. With sentences of 2, 1 and 3 rows:

    row_sentences  [0, 0, 1, 2, 2, 2]      grid  [[0, 1, 0],      any row fills a gap
    row_places     [0, 1, 0, 0, 1, 2]             [2, 0, 0],
                                                  [3, 4, 5]]
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tsuyaku_export.graphs.arithmetic import ONE, Int8Arithmetic, Operand
from tsuyaku_export.graphs.builder import Shape, Value
from tsuyaku_export.graphs.transformer import StackBuilder

# The tensors that queries attend to, by name: "keys" and "values", and their scales in int8.
KVCache = dict[str, Value]


class Port(NamedTuple):
    dtype: Any
    shape: Shape


class PackedAttention:
    def __init__(self, stack: StackBuilder, places: str) -> None:
        """`places` names the grid's second axis."""
        self.graph = graph = stack.graph
        self.heads, self.head_size = stack.architecture.heads, stack.architecture.head_size
        self.int8 = stack.arithmetic if isinstance(stack.arithmetic, Int8Arithmetic) else None
        self.row_sentences = graph.input("row_sentences", np.int64, ["R"])
        self.row_places = graph.input("row_places", np.int64, ["R"])
        grid = graph.input("grid", np.int64, ["B", places])
        self.width = graph.Shape(grid, start=1)

        # Indices with a head axis let one Gather do the transposition too.
        heads = np.arange(self.heads)
        first_heads = graph.Mul(graph.Unsqueeze(grid, [1]), self.heads)
        self._spread_indices = graph.Add(first_heads, heads[:, None])  # [B, H, K]
        lines = graph.Add(graph.Mul(graph.Unsqueeze(self.row_sentences, [1]), self.heads), heads)
        places_by_row = graph.Unsqueeze(self.row_places, [1])
        self._collect_indices = graph.Add(graph.Mul(lines, self.width), places_by_row)  # [R, H]

    def ports(self, columns: str, *, transposed: bool) -> dict[str, Port]:
        """The type of each tensor of a KV cache. Keys are [B, H, E, C] if `transposed`."""
        dtype = np.int8 if self.int8 else np.float32
        vectors = Port(dtype, ["B", self.heads, columns, self.head_size])
        keys = Port(dtype, ["B", self.heads, self.head_size, columns]) if transposed else vectors
        scales = Port(np.float32, ["B", self.heads, 1, columns])
        extra = {"key_scales": scales, "value_scales": scales} if self.int8 else {}
        return {"keys": keys, "values": vectors, **extra}

    def entries(self, keys: Value, values: Value, *, stored: bool = True) -> KVCache:
        """What a KV cache holds for each row and head: vectors [R · H, E] and scales [R · H, 1].

        Only a cache that is `stored`, and read at every step, repays its quantising.
        """
        entries = {"keys": self._split_heads(keys), "values": self._split_heads(values)}
        if self.int8 and stored:
            for name in ("key", "value"):
                integers, scales, _ = self.int8.quantise(entries[f"{name}s"], "R · H", "right")
                entries |= {f"{name}s": integers, f"{name}_scales": scales}
        return entries

    def build_kv_cache(self, keys: Value, values: Value, *, stored: bool = True) -> KVCache:
        """The KV cache of the rows themselves, with its keys transposed."""
        kv_cache = {}
        for name, entry in self.entries(keys, values, stored=stored).items():
            lines = self._spread(entry)
            kv_cache[name] = self.graph.Reshape(lines, [0, 0, 1, -1]) if "scales" in name else lines
        return self.transpose_keys(kv_cache)

    def transpose_keys(self, kv_cache: KVCache) -> KVCache:
        return {**kv_cache, "keys": self.graph.Transpose(kv_cache["keys"], perm=[0, 1, 3, 2])}

    def for_every_query(self, bias: Value) -> Value:
        """Broadcasts to [B, H, K, C] once, since each layer would do so more slowly."""
        graph = self.graph
        return graph.Expand(bias, graph.Concat(graph.Shape(self._spread_indices), [1], axis=0))

    def attend(self, queries: Value, kv_cache: KVCache, bias: Value) -> tuple[Value, Value]:
        """softmax(Q Kᵀ + bias) V as [R, H · E], and the weights [B, H, K, C]."""
        graph = self.graph
        lines = self._spread(self._split_heads(queries))
        if "key_scales" in kv_cache:
            scores = self._multiply(lines, "left", kv_cache["keys"], kv_cache["key_scales"])
            weights = graph.Softmax(graph.Add(scores, bias), axis=-1)
            shares = graph.Mul(weights, kv_cache["value_scales"])
            mixed = self._multiply(shares, "non-negative", kv_cache["values"], ONE)
        else:
            weights = graph.Softmax(graph.Add(graph.MatMul(lines, kv_cache["keys"]), bias), axis=-1)
            mixed = graph.MatMul(weights, kv_cache["values"])
        rows = graph.Gather(graph.Flatten(mixed, axis=3), self._collect_indices)
        return graph.Flatten(rows, axis=1), weights

    def _split_heads(self, x: Value) -> Value:
        return self.graph.Reshape(x, [-1, self.head_size])

    def _spread(self, rows: Value) -> Value:
        return self.graph.Gather(rows, self._spread_indices)

    def _multiply(self, left: Value, kind: Operand, right: Value, scales: Any) -> Value:
        """[B, H, K, X] times the integers [B, H, X, Y], whose columns have those `scales`."""
        assert self.int8
        rows = self.int8.quantise(left, "B, H, K", kind)
        product = partial(self.graph.MatMulIntegerToFloat, rows.integers, right)
        if self.heads == 1:  # the operator would round a lone row's scale otherwise
            return self.graph.Mul(product(ONE, scales, rows.zero), rows.scales)
        return product(rows.scales, scales, rows.zero)
