"""Runs the decoder on arrays that stay bound, since binding costs as much as a small step."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from tsuyaku.engine.cpu.rows import Rows
from tsuyaku.engine.jobs import Floats
from tsuyaku.engine.runtime import Session

Arrays = Mapping[str, NDArray[Any]]


class BoundDecoder:
    def __init__(self, session: Session, outputs: Sequence[str]) -> None:
        self.session = session
        self._binding = session.io_binding()
        self._output_names = outputs
        self._outputs: list[Floats] = []
        self._rows: Rows | None = None
        self._unbind_outputs()  # outputs come back in the order of their first binding

    def bind_caches(self, read: Arrays, updated: Arrays) -> None:
        """Needed again whenever a cache changes its shape. The `updated` are written in place."""
        self._bind_inputs([*read.items(), *updated.items()])
        for name, array in updated.items():
            place = array.dtype, array.shape, array.ctypes.data
            self._binding.bind_output(f"new_{name}", "cpu", 0, *place)
        self._rows = None

    def run(self, rows: Rows, inputs: Arrays) -> list[Floats]:
        """The outputs, which the next run overwrites."""
        has_new_shapes = rows is not self._rows
        if has_new_shapes:
            self._bind_inputs(rows.inputs().items())
            self._unbind_outputs()
        self._bind_inputs(inputs.items())
        self.session.run_with_iobinding(self._binding)
        if has_new_shapes:
            values = self._binding.get_outputs_as_ortvaluevector()
            self._outputs = [values[index].numpy() for index in range(len(self._output_names))]
            self._rows = rows
        return self._outputs

    def _bind_inputs(self, arrays: Iterable[tuple[str, NDArray[Any]]]) -> None:
        for name, array in arrays:
            self._binding.bind_cpu_input(name, array)

    def _unbind_outputs(self) -> None:
        """The next run allocates them, and the runs after it write into the same memory."""
        for name in self._output_names:
            self._binding.bind_output(name)
