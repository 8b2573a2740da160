"""A caller's sentences on their way through the engine."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple

from tsuyaku.engine.jobs import Floats, ForcedTarget, Guide, Hypothesis, Integers, Job
from tsuyaku.errors import EngineError


class Request:
    def __init__(
        self,
        jobs: Sequence[Job],
        progress: Callable[[int], None] | None = None,
        caller: Hashable = None,
    ) -> None:
        self.caller = object() if caller is None else caller
        self.jobs = [
            job
            if job.guide is None or isinstance(job.guide, ForcedTarget)  # which cannot fail
            else replace(job, guide=_ContainedGuide(job.guide, self))
            for job in jobs
        ]
        # It is never marked as running, so that it can be cancelled at any time.
        self.future: Future[list[list[Hypothesis]]] = Future()
        self.over = False  # future.done(), without the lock that every step would pay for
        self.future.add_done_callback(lambda _: setattr(self, "over", True))
        self.submitted_at = monotonic()
        self._progress = progress
        self._results: dict[int, list[Hypothesis]] = {}
        self._lock = Lock()
        if not jobs:
            self.future.set_result([])

    def complete(self, index: int, hypotheses: list[Hypothesis]) -> None:
        if self._progress:
            try:
                self._progress(1)
            except Exception as error:
                self.fail("the progress callback failed", error)
        with self._lock:
            self._results[index] = hypotheses
            if len(self._results) < len(self.jobs):
                return
        with suppress(InvalidStateError):
            self.future.set_result([self._results[index] for index in range(len(self.jobs))])

    def fail(self, reason: str, cause: BaseException | None = None) -> None:
        error = EngineError(f"{reason}: {cause}" if cause else reason)
        error.__cause__ = cause
        with suppress(InvalidStateError):
            self.future.set_exception(error)


class Ticket(NamedTuple):
    """One sentence of a request."""

    request: Request
    number: int

    @property
    def job(self) -> Job:
        return self.request.jobs[self.number]


class _ContainedGuide:
    """Makes a guide's failure that of its own request, not of the batch that it runs in."""

    def __init__(self, guide: Guide, request: Request) -> None:
        self._guide = guide
        self._request = request

    def wanted(self) -> Sequence[Sequence[int]]:
        return self._call(self._guide.wanted, otherwise=[])

    def rank(self, tokens: Integers, totals: Floats, attention: Floats, steps_left: int) -> Floats:
        return self._call(self._guide.rank, tokens, totals, attention, steps_left, otherwise=totals)

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        self._call(self._guide.advance, parents, tokens, otherwise=None)

    def _call(self, method: Callable[..., Any], *arguments: Any, otherwise: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:
            self._request.fail("the constrained search failed", error)
            return otherwise
