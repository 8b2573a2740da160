"""Attention for packed rows, in fp32 or in integers.

Only real tokens have a row. For the two products of attention, and nothing else, rows are spread
over a grid with a line for each sentence. With sentences of 2, 1 and 3 rows:

    row_sentences  [0, 0, 1, 2, 2, 2]      grid  [[0, 1, 0],      any row fills a gap
    row_places     [0, 1, 0, 0, 1, 2]             [2, 0, 0],
                                                  [3, 4, 5]]
"""

from typing import Any, NamedTuple

import numpy as np

from tsuyaku_export.graphs.arithmetic import Int8Arithmetic
from tsuyaku_export.graphs.builder import Shape, Value
from tsuyaku_export.graphs.transformer import Stack

# The tensors that queries attend to, by name: "keys" and "values", and their scales in int8.
Memory = dict[str, Value]


class Port(NamedTuple):
    dtype: Any
    shape: Shape


class PackedAttention:
    def __init__(self, stack: Stack, places: str) -> None:
        """`places` names the grid's second axis."""
        self.graph = graph = stack.graph
        self.heads, self.head_size = stack.architecture.heads, stack.architecture.head_size
        self.int8 = stack.arithmetic if isinstance(stack.arithmetic, Int8Arithmetic) else None
        self.row_sentences = graph.input("row_sentences", np.int64, ["R"])
        self.row_places = graph.input("row_places", np.int64, ["R"])
        self.grid = graph.input("grid", np.int64, ["B", places])
        self.width = graph.Shape(self.grid, start=1)

        # Indices with a head axis let one Gather do the transposition too.
        heads = np.arange(self.heads)
        first_heads = graph.Mul(graph.Unsqueeze(self.grid, [1]), self.heads)
        self._spread_indices = graph.Add(first_heads, heads[:, None])  # [B, H, K]
        lines = graph.Add(graph.Mul(graph.Unsqueeze(self.row_sentences, [1]), self.heads), heads)
        places_by_row = graph.Unsqueeze(self.row_places, [1])
        self._collect_indices = graph.Add(graph.Mul(lines, self.width), places_by_row)  # [R, H]

    def ports(self, columns: str, *, transposed: bool) -> dict[str, Port]:
        """The type of each tensor of a memory. Keys are [B, H, E, C] if `transposed`."""
        dtype = np.int8 if self.int8 else np.float32
        vectors = Port(dtype, ["B", self.heads, columns, self.head_size])
        keys = Port(dtype, ["B", self.heads, self.head_size, columns]) if transposed else vectors
        scales = Port(np.float32, ["B", self.heads, columns])
        extra = {"key_scales": scales, "value_scales": scales} if self.int8 else {}
        return {"keys": keys, "values": vectors, **extra}

    def entries(self, keys: Value, values: Value) -> Memory:
        """What a memory holds for each row: vectors [R, H, E] and scales [R, H]."""
        graph = self.graph
        entries = {"keys": self._split_heads(keys), "values": self._split_heads(values)}
        if self.int8:
            for name in ("key", "value"):
                integers, scales, _ = self.int8.quantise(entries[f"{name}s"], "R, H", signed=True)
                entries |= {f"{name}s": integers, f"{name}_scales": graph.Squeeze(scales, [2])}
        return entries

    def remember(self, keys: Value, values: Value) -> Memory:
        """The memory of the rows themselves, with its keys transposed."""
        graph, memory = self.graph, {}
        for name, entry in self.entries(keys, values).items():
            rows = graph.Reshape(entry, [-1]) if "scales" in name else graph.Flatten(entry, axis=2)
            memory[name] = graph.Gather(rows, self._spread_indices)
        return self.transpose_keys(memory)

    def transpose_keys(self, memory: Memory) -> Memory:
        return {**memory, "keys": self.graph.Transpose(memory["keys"], perm=[0, 1, 3, 2])}

    def attend(self, queries: Value, memory: Memory, bias: Value) -> tuple[Value, Value]:
        """softmax(Q Kᵀ + bias) V as [R, H · E], and the weights [R, H, C]."""
        graph = self.graph
        scores = self._multiply(self._split_heads(queries), memory["keys"])
        if self.int8:
            scores = graph.Mul(scores, graph.Gather(memory["key_scales"], self.row_sentences))
        shares = weights = graph.Softmax(graph.Add(scores, bias), axis=-1)
        if self.int8:
            shares = graph.Mul(weights, graph.Gather(memory["value_scales"], self.row_sentences))
        mixed = self._multiply(shares, memory["values"], non_negative=True)
        return graph.Flatten(mixed, axis=1), weights

    def _split_heads(self, x: Value) -> Value:
        return self.graph.Reshape(x, [0, self.heads, self.head_size])

    def _multiply(self, rows: Value, matrices: Value, *, non_negative: bool = False) -> Value:
        """Each row [R, H, X] times its own sentence's matrices [B, H, X, Y]: [R, H, Y]."""
        graph = self.graph
        if not self.int8:
            return self._collect(graph.MatMul(self._spread(rows), matrices))
        left = self.int8.quantise(rows, "R, H", relu=non_negative)
        product = graph.MatMulInteger(self._spread(left.integers), matrices, left.zero)
        return graph.Mul(graph.cast(self._collect(product), np.float32), left.scales)

    def _spread(self, rows: Value) -> Value:
        return self.graph.Gather(self.graph.Flatten(rows, axis=2), self._spread_indices)

    def _collect(self, grid: Value) -> Value:
        return self.graph.Gather(self.graph.Flatten(grid, axis=3), self._collect_indices)
