"""Lends an idle worker's core to a batch of a sentence or two."""

from contextlib import suppress
from pathlib import Path

from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.runtime import Graphs
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import ModelError

MAX_ROWS = 16
# A command with a few sentences would not repay the load, nor a large job's last checks its memory.
STEPS_BEFORE_LOADING = 384


class SpareCore:
    """Such a step mostly waits for a large decoder's weights, which two cores fetch faster.

    A session's threads are fixed, so this opens second sessions, with two threads each. Their
    results are the same to the bit.
    """

    def __init__(self, graphs: Graphs, sessions: CpuSessions, budget: ThreadBudget) -> None:
        self._graphs, self._budget = graphs, budget
        self._versions = _file_versions(graphs)
        self._encoder = sessions.encoder
        self._sessions: CpuSessions | None = None
        self._lone_steps = 0

    def sessions_for(self, rows: int) -> CpuSessions | None:
        """Called by a worker that holds one of the budget's threads."""
        if rows > MAX_ROWS or self._budget.idle < self._budget.threads - 1:
            return None
        self._lone_steps += 1
        if self._lone_steps == STEPS_BEFORE_LOADING:
            # The bundle may have been replaced or removed since the engine started.
            with suppress(ModelError, OSError):
                sessions = CpuSessions.open(self._graphs, threads=2, encoder=self._encoder)
                if _file_versions(self._graphs) == self._versions:
                    self._sessions = sessions
        return self._sessions


def _file_versions(graphs: Graphs) -> list[tuple[int, int]]:
    files = (graph.stat() for graph in graphs.values() if isinstance(graph, Path))
    return [(file.st_ino, file.st_mtime_ns) for file in files]
