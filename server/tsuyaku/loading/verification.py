"""Checks that a bundle is whole, and that its graphs keep the promises of docs/spec.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from tsuyaku.engine.cpu.processor import int8_products_saturate
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.runtime import Graphs
from tsuyaku.errors import ModelError
from tsuyaku.loading.screening import check_screen
from tsuyaku.loading.trials import SourceAndTarget, Trial, made_up_sources, open_runners
from tsuyaku_export.bundle import Manifest, check_files, graph_files
from tsuyaku_export.checkpoint import Checkpoint, load_checkpoint, reading
from tsuyaku_export.graphs import build_graphs
from tsuyaku_export.target import Precision, Target

# What rounding may cost, in nats a token. docs/verify.md lists them.
ROUNDING: dict[Precision, float] = {"fp32": 0.001, "fp16": 0.02, "bf16": 0.15, "int8": 0.15}

NARROW, WIDE = 16, 48  # source tokens: the two widths that a sentence is padded to


class Effort(NamedTuple):
    source_lengths: tuple[int, ...]
    beam_size: int
    steps: int


# Greedy, since beams change the order of sums, and a sensitive int8 model magnifies that.
QUICK = Effort(source_lengths=(9, 12), beam_size=1, steps=3)
FULL = Effort(source_lengths=(9, 12, 7, 15, 8, 13, 10, 16), beam_size=4, steps=12)


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str


def verify_bundle(folder: Path, manifest: Manifest, gpu: int | None = None) -> Iterator[Check]:
    """Every check. With no `gpu`, the graphs for CUDA run on the CPU."""
    try:
        check_files(folder, manifest)
    except ModelError as error:
        yield Check("checksums", "failed", str(error))
        yield Check("all others", "skipped", "a damaged bundle is not run")
        return
    yield Check("checksums", "passed", f"{len(manifest.files)} files")
    checkpoint = load_checkpoint(folder)
    yield _check_weights(folder, checkpoint, manifest.target)
    yield from _check_behaviour(graph_files(folder), checkpoint, manifest.target, FULL, gpu)


def verify_quickly(graphs: Graphs, checkpoint: Checkpoint, target: Target) -> Iterator[Check]:
    """The checks that a bundle just written needs, at a cost that every export can bear."""
    return _check_behaviour(graphs, checkpoint, target, QUICK, None)


def _check_weights(folder: Path, checkpoint: Checkpoint, target: Target) -> Check:
    """Finds damage that came before the checksums, which running a few sentences could miss."""
    count = 0
    for name, rebuilt in build_graphs(checkpoint, target).items():
        with reading(folder / f"{name}.onnx") as path:
            stored = {tensor.name: tensor for tensor in onnx.load(path).graph.initializer}
        for tensor in rebuilt.graph.initializer:
            count += 1
            if tensor.name not in stored or not _alike(stored[tensor.name], tensor):
                return Check("weights", "failed", f"{tensor.name} in {path.name} differs")
    return Check("weights", "passed", f"{count} tensors of the graphs match the checkpoint")


def _alike(stored: onnx.TensorProto, rebuilt: onnx.TensorProto) -> bool:
    found, expected = to_array(stored), to_array(rebuilt)
    if found.shape != expected.shape:
        return False
    # Another machine's sines may differ in their last bit.
    return np.array_equal(found, expected) or np.allclose(found, expected, rtol=1e-6, atol=1e-7)


def _check_behaviour(
    graphs: Graphs, checkpoint: Checkpoint, target: Target, effort: Effort, gpu: int | None
) -> Iterator[Check]:
    if target.precision == "bf16" and gpu is None:
        yield Check("running the graphs", "skipped", "bf16 runs only on a GPU")
        return
    try:
        yield from _run_trials(graphs, checkpoint, target, effort, gpu)
    except Exception as error:  # ONNX Runtime's errors have no narrower class in common
        yield Check("running the graphs", "failed", " ".join(str(error).split()))


def _run_trials(
    graphs: Graphs, checkpoint: Checkpoint, target: Target, effort: Effort, gpu: int | None
) -> Iterator[Check]:
    narrow, wide = _open_trials(graphs, checkpoint, target, effort, gpu)
    *sources, long_source = made_up_sources(checkpoint.config, [*effort.source_lengths, WIDE])
    pairs, searched = narrow.translate(sources, effort.beam_size, effort.steps)
    together = narrow.force(pairs)

    def compare(name: str, others: Sequence[float], limit: float) -> Check:
        return _compare(name, pairs, together, others, limit)

    rounding = ROUNDING[target.precision]
    # A last bit that differs on some processor is worth a report, but no reason to refuse a model.
    invariance = 0 if target.precision == "int8" and effort is FULL else rounding
    padded = wide.force([*pairs, (long_source, pairs[0][1])])[:-1]
    yield compare("padding invariance", padded, invariance)
    yield compare("batch invariance", [narrow.force([pair])[0] for pair in pairs], invariance)
    yield compare("teacher forcing", searched, rounding)
    if effort is QUICK:
        return
    if "screen" in graphs:
        yield _check_screen(graphs, checkpoint)
    name = "agreement with fp32"
    if target.precision == "int8" and not target.seven_bit and int8_products_saturate():
        yield Check(name, "skipped", "this processor needs 7-bit weights, and would rebuild them")
        return
    plain = Target(device="cpu", precision="fp32")
    rebuilt = {
        key: graph.SerializeToString() for key, graph in build_graphs(checkpoint, plain).items()
    }
    reference, _ = _open_trials(rebuilt, checkpoint, plain, effort, None)
    yield compare(name, reference.force(pairs), rounding)


def _check_screen(graphs: Graphs, checkpoint: Checkpoint) -> Check:
    """A bundle does not say which tokens are in the head, so all count as the tail."""
    check = check_screen(checkpoint, CpuSessions.open(graphs), np.zeros(0, np.int64))
    lost = check.lost_probability / check.tail_probability
    detail = f"misses {lost:.1%} of the probability of the whole layer's best tokens"
    return Check("screened output layer", "passed" if check.passed else "failed", detail)


def _open_trials(
    graphs: Graphs, checkpoint: Checkpoint, target: Target, effort: Effort, gpu: int | None
) -> list[Trial]:
    slots = len(effort.source_lengths) + 1
    lanes = [Lane(slots, width, effort.beam_size, refill_at=1) for width in (NARROW, WIDE)]
    runners = open_runners(graphs, target.device, lanes, gpu)
    unknown_token = checkpoint.target_vocabulary.unknown_id
    return [Trial(runners[lane], checkpoint.config, unknown_token) for lane in lanes]


def _compare(
    name: str,
    pairs: Sequence[SourceAndTarget],
    these: Sequence[float],
    those: Sequence[float],
    limit: float,
) -> Check:
    gap = np.abs(np.subtract(these, those)).sum() / sum(len(target) for _, target in pairs)
    detail = f"differs by {gap:.2g} nats a token; the limit is {limit:g}"
    return Check(name, "passed" if gap <= limit else "failed", detail)
