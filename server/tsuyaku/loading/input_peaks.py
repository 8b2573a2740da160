"""Measures how large the input of each matrix usually gets, for engines with fixed int8 scales."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from tsuyaku.engine.cpu.output_layer import OutputLayer
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.runtime import cpu_session
from tsuyaku.loading.trials import Trial, random_sources
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs import build_graphs
from tsuyaku_export.target import Target

SENTENCES, BATCH_SENTENCES = 128, 16
SOURCE_TOKENS, TARGET_TOKENS = (4, 24), 24
# Above the mean of the runs' peaks. With less, more inputs clip; with more, all lose precision.
STANDARD_DEVIATIONS = 2.0


def measure_input_peaks(checkpoint: Checkpoint) -> dict[str, float]:
    """By the name of the matrix. It translates strings of random pieces, and so needs no text."""
    graphs = build_graphs(checkpoint, Target(device="cpu", precision="fp32"))
    runs: dict[str, list[float]] = defaultdict(list)
    encoder, decoder, output = (
        _PeakRecorder(graphs[name], runs) for name in ("encoder", "decoder", "output")
    )
    config = checkpoint.config
    runner = PackedRunner(CpuSessions(encoder, decoder, OutputLayer(output)))
    trial = Trial(runner, config, checkpoint.target_vocabulary.unknown_id)
    jobs = [
        Job(config.frame_source(config.first_pair, source), SearchOptions(1), None, TARGET_TOKENS)
        for source in random_sources(checkpoint.source_vocabulary, SENTENCES, SOURCE_TOKENS, 0.0)
    ]
    for start in range(0, len(jobs), BATCH_SENTENCES):
        trial.run(jobs[start : start + BATCH_SENTENCES])

    usual = {
        name: float(np.mean(peaks) + STANDARD_DEVIATIONS * np.std(peaks)) or 1.0
        for name, peaks in runs.items()
    }
    usual[config.architecture.output_name] = usual.pop("output")
    # Maps of one input are one product in the graphs, which has the name of the first.
    for first, second in ("query", "key"), ("key", "value"), ("forget", "input"):
        for name in [each for each in usual if each.endswith(f".{first}.weight")]:
            usual.setdefault(name.replace(first, second), usual[name])
    return usual


class _PeakRecorder:
    """Stands in for a graph's session, and notes the peak of each product's input in each run."""

    def __init__(self, graph: onnx.ModelProto, runs: dict[str, list[float]]) -> None:
        self._runs = runs
        constants = {tensor.name for tensor in graph.graph.initializer}
        self._inputs = {
            re.sub(r"_\d+$", "", node.input[1]): node.input[0]
            for node in graph.graph.node
            if node.op_type == "MatMul" and node.input[1] in constants
        }
        for matrix, value in self._inputs.items():
            graph.graph.node.append(onnx.helper.make_node("Abs", [value], [f"{matrix}.input"]))
            graph.graph.output.add(name=f"{matrix}.input")
        self._names = [f"{matrix}.input" for matrix in self._inputs]
        self._session = cpu_session(graph.SerializeToString())
        self.get_inputs, self.io_binding = self._session.get_inputs, self._session.io_binding

    def run(self, names: list[str], inputs: dict[str, Any]) -> list[Any]:
        outputs = self._session.run(names + self._names, inputs)
        self._note(outputs[len(names) :])
        return outputs[: len(names)]

    def run_with_iobinding(self, binding: Any) -> None:
        for name in self._names:
            binding.bind_output(name)
        self._session.run_with_iobinding(binding)
        self._note(binding.copy_outputs_to_cpu()[-len(self._names) :])

    def _note(self, magnitudes: Sequence[Any]) -> None:
        for matrix, values in zip(self._inputs, magnitudes, strict=True):
            self._runs[matrix].append(values.max())
