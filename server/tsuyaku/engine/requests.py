"""A caller's jobs on their way through the engine."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic

from tsuyaku.engine.jobs import Floats, Hypothesis, Integers, Job
from tsuyaku.errors import EngineError


@dataclass(eq=False, slots=True)
class Task:
    """One job of a request, from the scheduler's queue through a batch to its result."""

    job: Job
    request: "Request"
    hypotheses: list[Hypothesis] = field(default_factory=list)  # finished ones, best first
    # For each step, if the job asks for attention: that of its beams [K, S], and their parents [K].
    attention_steps: list[tuple[Floats, Integers]] = field(default_factory=list)


class Request:
    def __init__(
        self,
        jobs: Sequence[Job],
        progress: Callable[[int], None] | None = None,
        caller: Hashable = None,
    ) -> None:
        self.caller = object() if caller is None else caller
        self.size = len(jobs)
        self.submitted_at = monotonic()
        # It is never marked as running, so that it can be cancelled at any time.
        self.future: Future[list[list[Hypothesis]]] = Future()
        self.is_done = False  # future.done(), without the lock that every step would pay for
        self._progress = progress
        self._unfinished = len(jobs)
        self._lock = Lock()
        self.tasks = [Task(job, self) for job in jobs]
        self.future.add_done_callback(self._release)
        if not jobs:
            self.future.set_result([])

    def finish_task(self) -> None:
        """Counts one task as finished. The last one completes the future."""
        if self._progress:
            try:
                self._progress(1)
            except Exception as error:
                self.fail("the progress callback failed", error)
        with self._lock:
            self._unfinished -= 1
            if self._unfinished:
                return
        with suppress(InvalidStateError):  # it was cancelled, or has failed
            self.future.set_result([task.hypotheses for task in self.tasks])

    def fail(self, reason: str, cause: BaseException | None = None) -> None:
        error = EngineError(f"{reason}: {cause}" if cause else reason)
        error.__cause__ = cause
        with suppress(InvalidStateError):
            self.future.set_exception(error)

    def _release(self, _: object) -> None:
        """Breaks the reference cycles, so that memory is freed without the garbage collector."""
        self.is_done = True
        self.tasks = []
