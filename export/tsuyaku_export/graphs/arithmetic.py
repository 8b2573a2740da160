"""Products with the weights, in floating point or in integers."""

from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsuyaku_export.graphs.builder import Graph, Value
from tsuyaku_export.target import Target

FLOAT_TYPES: dict[str, Any] = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}
TINY = np.float32(1e-30)  # stands in for a scale of 0


class FloatArithmetic:
    def __init__(self, graph: Graph, target: Target) -> None:
        self.graph = graph
        self.dtype = FLOAT_TYPES.get(target.precision, np.float32)

    def floats(self, values: ArrayLike, name: str = "constant") -> Value:
        return self.graph.constant(np.asarray(values).astype(self.dtype), name)

    def look_up(self, table: NDArray[Any], indices: Value, name: str) -> Value:
        return self.graph.Gather(self.floats(table, name), indices)

    def multiply(self, x: Value, weight: NDArray[Any], name: str, *, relu: bool = False) -> Value:
        """x Wᵀ, or ReLU(x) Wᵀ."""
        return self.graph.MatMul(self.graph.Relu(x) if relu else x, self.floats(weight.T, name))

    def logits(self, x: Value, weight: NDArray[Any], bias: NDArray[np.float32]) -> Value:
        """x Wᵀ + b, in fp32."""
        product = self.multiply(x, weight, "output")
        if self.dtype != np.float32:
            product = self.graph.cast(product, np.float32)
        return self.graph.Add(product, self.graph.constant(bias, "logits_bias"))


class Quantised(NamedTuple):
    """Stands for (integers - zero) * peaks / levels."""

    integers: Value
    peaks: Value  # the largest magnitude along the last axis, which is kept with size 1
    zero: np.integer[Any]
    levels: int


class Int8Arithmetic(FloatArithmetic):
    """Every row has a scale of its own, so that no result depends on another row."""

    def __init__(self, graph: Graph, target: Target) -> None:
        super().__init__(graph, target)
        self.signed_levels = 63 if target.seven_bit else 127
        self.quantise = cache(self._quantise)  # several products may share an input

    def _quantise(self, x: Value, *, signed: bool = False, relu: bool = False) -> Quantised:
        """A product's left side is unsigned and its right side signed."""
        graph = self.graph
        zero: np.integer[Any]
        if relu:
            # Saturation at zero is the ReLU, and leaves all eight bits to the positive half.
            peaks = graph.Max(graph.ReduceMax(x, [-1]), TINY)
            zero, levels = np.uint8(0), 255
        else:
            # A row of zeros quantises to arbitrary integers, which its peak of zero cancels.
            peaks = graph.ReduceMax(graph.Abs(x), [-1])
            zero, levels = (np.int8(0), self.signed_levels) if signed else (np.uint8(128), 127)
        integers = graph.QuantizeLinear(graph.Div(x, peaks), np.float32(1 / levels), zero)
        return Quantised(integers, peaks, zero, levels)

    def look_up(self, table: NDArray[Any], indices: Value, name: str) -> Value:
        graph = self.graph
        integers, scales = quantise_rows(table, 127)
        rows = graph.cast(graph.Gather(graph.constant(integers, name), indices), np.float32)
        return graph.Mul(rows, graph.Gather(scales[:, None], indices))

    def multiply(self, x: Value, weight: NDArray[Any], name: str, *, relu: bool = False) -> Value:
        return self.graph.MatMulIntegerToFloat(*self._operands(x, weight, name, relu=relu))

    def logits(self, x: Value, weight: NDArray[Any], bias: NDArray[np.float32]) -> Value:
        if bias[np.isfinite(bias)].any():
            return super().logits(x, weight, bias)
        # The operator scales its bias along with the row, which only 0 and -inf can bear.
        # Where they are all there is, that saves a pass over the largest tensor of a step.
        left, right, peaks, *rest = self._operands(x, weight, "output")
        peaks = self.graph.Max(peaks, TINY)  # 0 · -inf is NaN
        return self.graph.MatMulIntegerToFloat(left, right, peaks, *rest, "", bias)

    def _operands(self, x: Value, weight: NDArray[Any], name: str, relu: bool = False) -> list[Any]:
        left = self.quantise(x, relu=relu)
        integers, scales = quantise_rows(weight, self.signed_levels)
        right = self.graph.constant(integers.T, name)
        return [left.integers, right, left.peaks, scales / left.levels, left.zero]


def quantise_rows(
    matrix: NDArray[Any], levels: int
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.maximum(np.abs(matrix).max(axis=1), TINY) / levels
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32)
