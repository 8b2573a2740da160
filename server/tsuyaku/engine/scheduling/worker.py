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
        self._lane = lane
        self._search = search
        self._tasks: set[Task] = set()  # kept apart from the search's, which a failure can damage

    def step(self) -> bool:
        """Returns whether there was anything to do. A failure fails this batch's requests."""
        try:
            self._drop_abandoned()
            if joining := self._scheduler.take(self._lane, self._tasks):
                self._tasks.update(joining)
                self._search.admit(joining)
            if not self._tasks:
                return False
            self._deliver(self._search.step())
        except Exception as error:
            self.fail("the model failed", error)
            self._search.reset()
        return True

    def run_for(self, seconds: float) -> float | None:
        """Runs a step, and more until the time is up. Returns the first one's duration, if any."""
        start = perf_counter()
        if not self.step():
            return None
        first = perf_counter() - start
        while perf_counter() - start + first < seconds and self.step():
            pass
        return first

    def fail(self, reason: str, cause: Exception | None = None) -> None:
        tasks, self._tasks = self._tasks, set()
        self._scheduler.release(self._lane, len(tasks))
        for task in tasks:
            task.request.fail(reason, cause)

    def _drop_abandoned(self) -> None:
        """Those whose request was cancelled, or has failed in another batch."""
        if abandoned := {task for task in self._tasks if task.request.is_done}:
            self._search.drop(abandoned)
            self._tasks -= abandoned
            self._scheduler.release(self._lane, len(abandoned))

    def _deliver(self, finished: list[Task]) -> None:
        self._scheduler.record_step(self._lane, len(self._tasks), finished)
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
    slowest_step = 0.0
    try:
        while not scheduler.closed:
            # Lanes get equal time, not equal steps, so that a heavy one slows a light one little.
            with budget or nullcontext():
                durations = [batch.run_for(slowest_step) for batch in batches]
            for lane, duration in zip(searches, durations, strict=True):
                if duration is None:
                    on_idle(lane)
            slowest_step = max(duration or 0.0 for duration in durations)
            if all(duration is None for duration in durations):
                scheduler.wait_for_work()
    finally:
        scheduler.close()
        for batch in batches:
            batch.fail("the engine is closed")
