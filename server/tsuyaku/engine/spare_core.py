"""Lends an idle worker's core to a batch of a sentence or two."""

from math import prod
from pathlib import Path

from tsuyaku.engine.runtime import Session, cpu_session
from tsuyaku_export.architecture import Architecture

MAX_ROWS = 16
MIN_WEIGHTS = 2**24  # a smaller decoder stays in the processor's cache, and is faster on one core


def gains_from_spare_core(architecture: Architecture) -> bool:
    shapes = architecture.weight_shapes()
    names = [name for name in shapes if name.startswith("decoder.")] + [architecture.output_name]
    return sum(prod(shapes[name]) for name in names) >= MIN_WEIGHTS


class SpareCore:
    """Such a step mostly waits for its weights, and two cores fetch them faster than one.

    A session's threads are fixed, so this holds a second one. Its results are the same to the bit.
    """

    def __init__(self, decoder: Path | bytes) -> None:
        self._decoder = cpu_session(decoder, threads=2)
        self._busy_runners: set[object] = set()

    def report(self, runner: object, *, busy: bool) -> None:
        (self._busy_runners.add if busy else self._busy_runners.discard)(runner)

    def decoder_for(self, rows: int) -> Session | None:
        return self._decoder if len(self._busy_runners) == 1 and rows <= MAX_ROWS else None
