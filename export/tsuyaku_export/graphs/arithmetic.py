"""Products with the weights, in floating point or in integers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsuyaku_export.checkpoint import InputPeaks
from tsuyaku_export.graphs.builder import Graph, Value, element_type
from tsuyaku_export.target import Target

FLOAT_TYPES: dict[str, Any] = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}
TINY = np.float32(1e-30)  # stands in for a scale of 0
ONE = np.float32(1)
WHOLE_ROW = 2**20  # a block of quantisation longer than any row
GRID_TOLERANCE = 1e-3  # of a step
BLOCK_ROWS = 256  # weights are quantised in blocks that stay in the processor's cache


@dataclass(frozen=True)
class LazyMatrix:
    """Computes rows as they are read, so that a large table never exists whole in fp32."""

    row_count: int
    compute: Callable[[slice], NDArray[np.float32]]

    def __len__(self) -> int:
        return self.row_count

    def __getitem__(self, rows: slice) -> NDArray[np.float32]:
        return self.compute(rows)


Matrix = NDArray[np.float32] | LazyMatrix
Bias = NDArray[np.float32] | None
Operand = Literal["left", "right", "relu", "non-negative"]


class FloatArithmetic:
    def __init__(self, graph: Graph, target: Target) -> None:
        self.graph = graph
        self.dtype = FLOAT_TYPES.get(target.precision, np.float32)

    def floats(self, values: ArrayLike, name: str = "constant") -> Value:
        return self.graph.constant(np.asarray(values).astype(self.dtype), name)

    def look_up(self, table: Matrix, indices: Value, name: str) -> Value:
        return self.graph.Gather(self.floats(table[:], name), indices)

    def linear(
        self, x: Value, weight: Matrix, bias: Bias, name: str, *, relu: bool = False
    ) -> Value:
        """x Wᵀ + b, or ReLU(x) Wᵀ + b."""
        matrix = self.floats(weight[:].T, name)
        return self._add_bias(self.graph.MatMul(self.graph.Relu(x) if relu else x, matrix), bias)

    def logits(self, x: Value, weight: Matrix, bias: NDArray[np.float32]) -> Value:
        """x Wᵀ + b, in fp32."""
        product = self.linear(x, weight, None, "output")
        if self.dtype != np.float32:
            product = self.graph.cast(product, np.float32)
        return self.graph.Add(product, self.graph.constant(bias, "logits_bias"))

    def _add_bias(self, product: Value, bias: Bias) -> Value:
        return product if bias is None else self.graph.Add(product, self.floats(bias, "bias"))


class Quantised(NamedTuple):
    """Stands for (integers - zero) * scales."""

    integers: Value
    scales: Value  # shaped like the integers, with a last axis of 1
    zero: np.integer[Any]


class Int8Arithmetic(FloatArithmetic):
    """No result depends on another row: each has a scale of its own, or all have a fixed one."""

    def __init__(self, graph: Graph, target: Target, input_peaks: InputPeaks) -> None:
        super().__init__(graph, target)
        self._input_peaks = input_peaks
        self._seven_bit = target.seven_bit
        self.signed_levels = 63 if target.seven_bit else 127
        self.quantise = cache(self._quantise)  # several products may share an input
        self._filled_tensors: dict[tuple[object, str], Value] = {}

    def _quantise(self, x: Value, axes: str, kind: Operand) -> Quantised:
        """`axes` are all but the last. Only a product's right side is stored with a sign."""
        graph = self.graph
        zero: np.integer[Any]
        # A row of zeros quantises to arbitrary integers, which its scale of zero cancels.
        if kind in ("left", "right"):
            peaks = graph.ReduceMax(graph.Abs(x), [-1])
            zero, levels = (
                (np.uint8(128), 127) if kind == "left" else (np.int8(0), self.signed_levels)
            )
        else:
            # Saturation at zero is the ReLU, and leaves all eight bits to the positive half.
            peaks = graph.ReduceMax(x, [-1])
            peaks = graph.Clip(peaks, TINY) if kind == "relu" else peaks
            zero, levels = np.uint8(0), 255
        scales = graph.Mul(peaks, self._filled(np.float32(1 / levels), peaks, axes))
        zero_points = [self._filled(zero, peaks, axes)] if zero else []
        layout = {"axis": -1, "block_size": WHOLE_ROW, "output_dtype": element_type(zero.dtype)}
        return Quantised(graph.QuantizeLinear(x, scales, *zero_points, **layout), scales, zero)

    def _filled(self, value: np.number[Any], like: Value, axes: str) -> Value:
        """One tensor for all layers. Broadcasting over a last axis of 1 would be much slower."""
        if (value, axes) not in self._filled_tensors:
            self._filled_tensors[value, axes] = self.graph.Expand(value, self.graph.Shape(like))
        return self._filled_tensors[value, axes]

    def look_up(self, table: Matrix, indices: Value, name: str) -> Value:
        graph = self.graph
        integers, scales = quantise_rows(table, 127)
        rows = graph.cast(graph.Gather(graph.constant(integers, name), indices), np.float32)
        return graph.Mul(rows, graph.Gather(scales[:, None], indices))

    def look_up_dot(self, table: Matrix, indices: Value, x: Value, name: str) -> Value:
        """[R, N]: the products of each row of x [R, D] with its own N rows of the table."""
        graph = self.graph
        integers, scales = quantise_rows(table, self.signed_levels)
        # The table is the left side, which is unsigned. With seven bits it stays below 128.
        zero = np.uint8(self.signed_levels + 1)
        rows = graph.Gather(graph.constant(integers.view(np.uint8) + zero, name), indices)
        x_scales = self.quantise(x, "R", "left").scales
        layout = {"axis": -1, "block_size": WHOLE_ROW, "output_dtype": element_type(np.int8)}
        columns = graph.Unsqueeze(graph.QuantizeLinear(x, x_scales, **layout), [2])
        products = graph.cast(graph.Flatten(graph.MatMulInteger(rows, columns, zero)), np.float32)
        return graph.Mul(graph.Mul(products, graph.Gather(scales, indices)), x_scales)

    def linear(
        self, x: Value, weight: Matrix, bias: Bias, name: str, *, relu: bool = False
    ) -> Value:
        graph = self.graph
        integers, scales = quantise_rows(weight, 127, bound_pairs=self._seven_bit)
        right = graph.constant(integers.T, name)
        if peak := self._input_peaks.get(name):
            # A fixed scale needs no pass to find it, and lets the product add the bias too.
            scale, zero = np.float32(peak / (255 if relu else 127)), np.uint8(0 if relu else 128)
            operands = graph.QuantizeLinear(x, scale, zero), right, scale, scales, zero
            return graph.MatMulIntegerToFloat(*operands, "", "" if bias is None else bias)
        rows = self.quantise(x, "R", "relu" if relu else "left")
        product = graph.MatMulIntegerToFloat(rows.integers, right, ONE, scales, rows.zero)
        # The operator could apply the rows' scales, but would round a lone row differently.
        return self._add_bias(graph.Mul(product, rows.scales), bias)

    def logits(self, x: Value, weight: Matrix, bias: NDArray[np.float32]) -> Value:
        return self.linear(x, weight, bias if bias.any() else None, "output")


def arithmetic_for(graph: Graph, target: Target, input_peaks: InputPeaks) -> FloatArithmetic:
    if target.precision == "int8":
        return Int8Arithmetic(graph, target, input_peaks)
    return FloatArithmetic(graph, target)


def quantise_rows(
    matrix: Matrix, levels: int, *, bound_pairs: bool = False
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The integers, and a scale for each row.

    Without VNNI, x86 adds the products of two neighbouring weights in 16 bits. `bound_pairs` keeps
    each such pair's sum within `levels` too, which is safe, and finer than halving the range.
    A row that was quantised before keeps its integers if they fit, since rounding again adds error.
    """
    integers = np.empty((len(matrix), matrix[:1].shape[1]), np.int8)
    scales = np.empty(len(matrix), np.float32)
    for start in range(0, len(matrix), BLOCK_ROWS):
        part = slice(start, start + BLOCK_ROWS)
        block = matrix[part]
        magnitudes = np.abs(block)
        peaks = magnitudes.max(axis=1)
        if bound_pairs:
            pair_sums = block[:, :-1:2] + block[:, 1::2]
            peaks = np.maximum(peaks, np.abs(pair_sums).max(axis=1, initial=0))
        steps = grid_steps(magnitudes)
        keeps_grid = peaks < (levels + 0.5) * steps
        scales[part] = np.where(keeps_grid, steps, np.maximum(peaks, TINY) / levels)
        integers[part] = np.rint(block / scales[part, None])
    return integers, scales


def grid_steps(magnitudes: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each row, its smallest value if all others are int8 multiples of that, or else 0."""
    smallest = np.where(magnitudes > 0, magnitudes, np.inf).min(axis=1)
    rows = np.flatnonzero((magnitudes.max(axis=1) / 128 < smallest) & (smallest < np.inf))
    multiples = magnitudes[rows] / smallest[rows, None]
    rows = rows[np.abs(multiples - np.rint(multiples)).max(axis=1) < GRID_TOLERANCE]
    steps = np.zeros_like(smallest)
    steps[rows] = smallest[rows]
    return steps
