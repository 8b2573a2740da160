"""The loop of one worker thread: take tasks, run a step, deliver the results."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from time import perf_counter

from tsuyaku.engine.requests import Task
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.engine.search.scoring import Scorer


class Batch:
    """The tasks that one worker runs in one lane."""

    def __init__(self, scheduler: Scheduler, lane: Lane, search: BeamSearch | Scorer) -> None:
        self._scheduler = scheduler
        self.lane = lane
        self._search = search
        self._tasks: set[Task] = set()  # kept apart from the search's, which a failure can damage

    def has_work(self) -> bool:
        return bool(self._tasks) or self._scheduler.has_waiting(self.lane)

    def step(self) -> bool:
        """Returns whether there was anything to do. A failure fails this batch's requests."""
        try:
            self._drop_abandoned()
            if joining := self._scheduler.take(self.lane, self._tasks):
                self._tasks.update(joining)
                self._search.admit(joining)
            if not self._tasks:
                return False
            self._deliver(self._search.step())
        except Exception as error:
            self.fail("the model failed", error)
            self._search.reset()
        return True

    def run_for(self, seconds: float) -> float:
        """Runs a step, and more until the time is up. Returns the first one's duration."""
        start = perf_counter()
        self.step()
        first = perf_counter() - start
        while perf_counter() - start + first < seconds and self.step():
            pass
        return first

    def fail(self, reason: str, cause: Exception | None = None) -> None:
        tasks, self._tasks = self._tasks, set()
        self._scheduler.release(self.lane, len(tasks))
        for task in tasks:
            task.request.fail(reason, cause)

    def _drop_abandoned(self) -> None:
        """Those whose request was cancelled, or has failed in another batch."""
        if abandoned := {task for task in self._tasks if task.request.is_done}:
            self._search.drop(abandoned)
            self._tasks -= abandoned
            self._scheduler.release(self.lane, len(abandoned))

    def _deliver(self, finished: list[Task]) -> None:
        self._scheduler.record_step(self.lane, len(self._tasks), finished)
        self._tasks.difference_update(finished)
        for task in finished:
            if task.hypotheses:
                task.request.finish_task()
            else:
                task.request.fail("the model gave no token a finite probability")


def work(
    scheduler: Scheduler,
    searches: Mapping[Lane, BeamSearch | Scorer],
    budget: ThreadBudget | None = None,
    on_idle: Callable[[Lane], None] = lambda _: None,
) -> None:
    """Runs until the scheduler closes. If the worker itself breaks, it closes the scheduler."""
    batches = [Batch(scheduler, lane, search) for lane, search in searches.items()]
    busy: list[Batch] = []
    slowest_step = 0.0
    try:
        while not scheduler.closed:
            were_busy, busy = busy, [batch for batch in batches if batch.has_work()]
            for batch in were_busy:
                if batch not in busy:
                    on_idle(batch.lane)
            if not busy:
                slowest_step = 0.0
                scheduler.wait_for_work()
                continue
            # Lanes get equal time, not equal steps, so that a heavy one slows a light one little.
            with budget or nullcontext():
                slowest_step = max([batch.run_for(slowest_step) for batch in busy])
    finally:
        scheduler.close()
        for batch in batches:
            batch.fail("the engine is closed")
