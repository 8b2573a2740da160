"""Decides which waiting tasks join which batch. It holds no tensors."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress
from operator import add, not_
from threading import Condition
from time import monotonic

from tsuyaku.engine.requests import Request, Task
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.policies import BulkAdmission, fair_share
from tsuyaku.engine.scheduling.queue import RoundRobinQueue


@dataclass
class EngineStatistics:
    # Sentences at this moment.
    waiting: int = 0
    running: int = 0
    # Totals since the start.
    steps: int = 0
    sentence_steps: int = 0
    sentences: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    queue_seconds: float = 0.0

    def __add__(self, other: "EngineStatistics") -> "EngineStatistics":
        return EngineStatistics(*map(add, astuple(self), astuple(other)))


class Scheduler:
    """One queue for each lane, which all workers take from."""

    def __init__(self, lanes: Sequence[Lane], workers: int) -> None:
        self.closed = False
        self._workers = workers
        self._changed = Condition()
        self._queues = {lane: RoundRobinQueue() for lane in lanes}
        self._running: Counter[Lane] = Counter()
        self._totals = EngineStatistics()

    def add(self, request: Request) -> None:
        """Each task waits for the first lane that accepts it."""
        by_lane, left = {}, request.tasks
        for lane in self._queues:
            if left and request.size <= lane.request_sentences:
                accepted = [lane.accepts(task.job) for task in left]
                if any(accepted):
                    by_lane[lane] = list(compress(left, accepted))
                    left = list(compress(left, map(not_, accepted)))
        assert not left, "the last lane takes any job that the engine does"
        with self._changed:
            closed = self.closed
            for lane, tasks in by_lane.items():
                self._queues[lane].add(request, tasks)
            self._changed.notify_all()
        request.future.add_done_callback(lambda _: self._withdraw(request))
        if closed:
            request.fail("the engine is closed")

    def has_waiting(self, lane: Lane) -> bool:
        return bool(self._queues[lane])

    def take(self, lane: Lane, batch: Collection[Task]) -> list[Task]:
        """The tasks that join a worker's batch now. policies.py has the reasons for each rule."""
        queue = self._queues[lane]
        if not queue:  # the usual case, which needs no lock: the next step will ask again
            return []
        with self._changed:
            room = fair_share(lane, len(queue) + self._running[lane], self._workers) - len(batch)
            if room <= 0:
                return []
            joining = queue.take(room, BulkAdmission(lane, batch).admit)
            self._running[lane] += len(joining)
            now = monotonic()
            self._totals.queue_seconds += sum(now - task.request.submitted_at for task in joining)
            return joining

    def release(self, lane: Lane, tasks: int) -> None:
        """Frees the slots of tasks that have left a batch without finishing."""
        with self._changed:
            self._running[lane] -= tasks

    def record_step(self, lane: Lane, batch_size: int, finished: Sequence[Task]) -> None:
        with self._changed:
            self._running[lane] -= len(finished)
            totals = self._totals
            totals.steps += 1
            totals.sentence_steps += batch_size
            totals.sentences += len(finished)
            for task in finished:
                totals.source_tokens += len(task.job.source)
                totals.target_tokens += len(task.hypotheses[0].tokens) + 1 if task.hypotheses else 0

    def statistics(self) -> EngineStatistics:
        with self._changed:
            waiting = sum(map(len, self._queues.values()))
            return replace(self._totals, waiting=waiting, running=self._running.total())

    def wait_for_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.closed or any(self._queues.values()))

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
            waiting = [request for queue in self._queues.values() for request in queue.requests()]
        for request in waiting:
            request.fail("the engine is closed")

    def _withdraw(self, request: Request) -> None:
        with self._changed:
            for queue in self._queues.values():
                queue.remove(request)
