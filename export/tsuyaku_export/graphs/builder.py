"""Writes an ONNX graph one operator a line: `graph.Add(x, y)` adds a node and names its result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

Value = str  # the name of a tensor in the graph
Shape = Sequence[int | str]

OPSET = 24
IR_VERSION = 11
RUNTIME_DOMAIN = "com.microsoft"
RUNTIME_OPERATORS = {"MatMulIntegerToFloat", "QuickGelu"}
TABLES_SUFFIX = ".tables"
MAPPED_BYTES = 2**27  # of an embedding this large, only the rows in use should take memory

_matrix_folder: ContextVar[Path | None] = ContextVar("matrix_folder", default=None)


@contextmanager
def streaming_matrices_to(folder: Path) -> Iterator[None]:
    """A graph built in this block writes each product's weights to NAME.onnx.data as it goes.

    That saves memory, and that file has no 2 GB limit. ONNX Runtime repacks these matrices as it
    loads. Any other tensor there stays mapped, and would break if the file were overwritten. So
    only tables of `MAPPED_BYTES` or more leave the graph, for NAME.onnx.tables.
    """
    token = _matrix_folder.set(folder)
    try:
        yield
    finally:
        _matrix_folder.reset(token)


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
        self._arrays: dict[Value, NDArray[Any]] = {}  # constants that are not yet in the graph
        folder = _matrix_folder.get()
        self._matrix_file = folder / f"{name}.onnx.data" if folder else None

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
        self._arrays[value] = array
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
        if self._matrix_file:
            if "MatMul" in operator and names[1] in self._arrays:
                self._write_matrix(names[1], self._matrix_file)
            elif operator == "Gather" and self._is_large_table(names[0]):
                self._write_matrix(names[0], self._matrix_file.with_suffix(TABLES_SUFFIX))
        return results

    def _is_large_table(self, value: Value) -> bool:
        return value in self._arrays and self._arrays[value].nbytes >= MAPPED_BYTES

    def _write_matrix(self, value: Value, path: Path) -> None:
        matrix = np.ascontiguousarray(self._arrays.pop(value))
        with path.open("ab") as file:
            place = {"location": path.name, "offset": file.tell(), "length": matrix.nbytes}
            file.write(matrix.view(np.uint8).data)
        self._graph.initializer.add(
            name=value,
            dims=matrix.shape,
            data_type=element_type(matrix.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(entry)} for key, entry in place.items()],
        )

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
        for value in list(self._arrays):
            self._graph.initializer.append(numpy_helper.from_array(self._arrays.pop(value), value))
        for node in self._graph.node:
            for names in (node.input, node.output):
                names[:] = [self._output_names.get(name, name) for name in names]
        return self._model
