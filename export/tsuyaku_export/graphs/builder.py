"""Writes an ONNX graph one operator a line: `graph.Add(x, y)` adds a node and names its result."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

Value = str  # the name of a tensor in the graph
Shape = Sequence[int | str]

OPSET = 24
IR_VERSION = 11
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = {"MatMulIntegerToFloat", "QuickGelu"}


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    def __init__(self, name: str) -> None:
        self._model = helper.make_model(
            helper.make_graph([], name, [], []),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
            producer_name="tsuyaku",
        )
        self._graph = self._model.graph
        self._numbers = count()
        self._small_constants: dict[tuple[object, ...], Value] = {}
        self._output_names: dict[Value, str] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self._graph.input.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def output(self, name: str, value: Value, dtype: DTypeLike, shape: Shape) -> None:
        """Renames the value itself: a copy by Identity would defeat an update in place."""
        self._output_names[value] = name
        self._graph.output.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    def constant(self, values: ArrayLike, name: str = "constant") -> Value:
        array = np.asarray(values)
        key = (array.dtype, array.shape, array.tobytes()) if array.size <= 8 else None
        if key in self._small_constants:
            return self._small_constants[key]
        value = f"{name}_{next(self._numbers)}"
        self._graph.initializer.append(numpy_helper.from_array(array, value))
        if key:
            self._small_constants[key] = value
        return value

    def node(self, operator: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> Any:
        """Adds a node with that many outputs. An input that is no Value becomes a constant."""
        names = [value if isinstance(value, Value) else self.constant(value) for value in inputs]
        name = f"{operator}_{next(self._numbers)}"
        results = [f"{name}.{index}" for index in range(outputs)]
        domain = RUNTIME_DOMAIN if operator in RUNTIME_OPERATORS else ""
        node = helper.make_node(operator, names, results, name, domain=domain, **attributes)
        self._graph.node.append(node)
        return results

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return partial(self._single_output_node, operator)

    def _single_output_node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.node(operator, inputs, 1, **attributes)[0]

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self.Cast(value, to=element_type(dtype))

    def split(self, value: Value, sizes: Sequence[int]) -> list[Value]:
        """Cuts the last axis into parts."""
        return self.node("Split", [value, sizes], len(sizes), axis=-1) if sizes[1:] else [value]

    def finish(self) -> onnx.ModelProto:
        for node in self._graph.node:
            for names in (node.input, node.output):
                names[:] = [self._output_names.get(name, name) for name in names]
        return self._model
