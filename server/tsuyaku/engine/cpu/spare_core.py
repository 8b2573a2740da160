"""Lends an idle worker's core to a batch of a sentence or two."""

from pathlib import Path

from tsuyaku.engine.runtime import Session, cpu_session

MAX_ROWS = 16


class SpareCore:
    """Such a step mostly waits for a large decoder's weights, which two cores fetch faster.

    A session's threads are fixed, so this holds a second one. Its results are the same to the bit.
    """

    def __init__(self, decoder: Path | bytes) -> None:
        self._decoder = cpu_session(decoder, threads=2)
        self._busy_runners: set[object] = set()

    def report(self, runner: object, *, busy: bool) -> None:
        (self._busy_runners.add if busy else self._busy_runners.discard)(runner)

    def decoder_for(self, rows: int) -> Session | None:
        return self._decoder if len(self._busy_runners) == 1 and rows <= MAX_ROWS else None
