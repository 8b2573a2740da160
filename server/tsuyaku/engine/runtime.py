"""ONNX Runtime, imported with its telemetry off, and the sessions of a bundle's graphs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads

import onnxruntime as ort

from tsuyaku_export.checkpoint import reading

__all__ = ["Graphs", "Session", "Sessions", "cpu_session", "open_sessions", "ort"]

ort.disable_telemetry_events()

Session = Any
Graphs = Mapping[str, Path | bytes]  # by name, as files or serialised


class Sessions(NamedTuple):
    """Of the CUDA graphs, whose decoder includes the output layer."""

    encoder: Session
    decoder: Session


def session_options(threads: int = 1) -> Any:
    options = ort.SessionOptions()
    # Each worker runs its own batch on its own core, which beats sharing a batch among cores.
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs
    # The graphs are built as they should run. Fusing would couple a row's rounding to its batch.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False  # shapes change at every step
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    return options


def cpu_session(graph: Path | bytes, threads: int = 1, *, arena: bool = False) -> Session:
    """An `arena` keeps its peak memory for good, which pays only for very large tensors."""
    with reading(graph if isinstance(graph, Path) else Path("the graph")):
        options = session_options(threads)
        options.enable_cpu_mem_arena = arena
        return ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def open_sessions(graphs: Graphs) -> Sessions:
    """Runs the CUDA graphs on the CPU, to check them where there is no GPU."""
    return Sessions(*(cpu_session(graphs[name]) for name in Sessions._fields))
