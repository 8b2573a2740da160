"""Runs the steps of a request, which are written as a coroutine, behind a future.

No event loop drives the coroutine. The calling thread runs it up to its first search, and the
engine's worker that ends the search runs on from there, so a small request never changes threads.
Steps that could be slow first call `leave_worker`. From then on each gets a thread of its own,
and those threads run one at a time, round-robin, so that they leave the GIL to the rest.
"""

import os
import time
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, InvalidStateError
from threading import Lock, Thread, current_thread
from types import coroutine
from typing import Any, Self, TypeVar

TIME_SLICE_SECONDS = 0.001

T = TypeVar("T")
Result = TypeVar("Result")
Steps = Coroutine[Future[Any] | None, None, T]

_turn = Lock()  # held by the one thread that is running a slow step


def _reset_turn() -> None:
    global _turn
    _turn = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_turn)  # its holder does not exist in the child


def on_engine_worker() -> bool:
    return current_thread().name == "engine"


@coroutine
def _suspend(until: Future[Any] | None) -> Generator[Future[Any] | None, None, None]:
    yield until


class RequestFuture(Future[T]):
    """The result of a request. Cancelling it stops the work, at whichever step that is."""

    def __init__(self) -> None:
        super().__init__()
        self._awaited: Sequence[Future[Any]] = ()
        self._has_own_thread = False
        self._is_cancelled = False  # cancelled(), without its lock
        self._slice_end = 0.0
        self._end_lock = Lock()
        self._has_callbacks = False
        self._end_callbacks: list[Callable[[], object]] | None = []  # None once it has ended

    # What callers use.

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        self._cancel_awaited()
        return True

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        """As for any future. It never runs on an engine's worker, so it may block or translate."""
        with self._end_lock:
            self._has_callbacks = True
        super().add_done_callback(fn)

    def on_end(self, callback: Callable[[], object]) -> None:
        """Calls back once no thread works on the request, which after `cancel` is a little later.

        The callback may run on an engine's worker, and so must return at once.
        """
        with self._end_lock:
            if self._end_callbacks is not None:
                self._end_callbacks.append(callback)
                return
        callback()

    # What the steps use.

    def start(self, steps: Steps[T]) -> Self:
        self._steps = steps
        self._run()
        return self

    async def wait_for(self, futures: Sequence[Future[Result]]) -> list[Result]:
        self._awaited = futures
        try:
            results = []
            for future in futures:
                self.check_cancelled()
                await _suspend(future)
                results.append(future.result())
            return results
        except BaseException:
            self._cancel_awaited()
            raise
        finally:
            self._awaited = ()

    async def leave_worker(self) -> None:
        """Moves all further steps off the caller's thread and the engine's workers."""
        if not self._has_own_thread:
            self._has_own_thread = True
            await _suspend(None)

    def check_cancelled(self) -> None:
        """To be called in every long loop. It also lets the next slow step take its turn."""
        if self._has_own_thread and time.monotonic() > self._slice_end:
            _turn.release()
            time.sleep(0)  # hands over the GIL, which a busy thread would keep for 5 ms
            self._take_turn()
        if self._is_cancelled:
            raise CancelledError

    def each(self, items: Iterable[Result]) -> Iterator[Result]:
        """The items, with a `check_cancelled` before each."""
        for item in items:
            self.check_cancelled()
            yield item

    # The driver.

    def _cancel_awaited(self) -> None:
        self._is_cancelled = self.cancelled()
        for future in self._awaited:
            future.cancel()

    def _take_turn(self) -> None:
        _turn.acquire()
        self._slice_end = time.monotonic() + TIME_SLICE_SECONDS

    def _resume(self, _: object = None) -> None:
        if self._has_own_thread:
            Thread(target=self._run, name="pipeline", daemon=True).start()
        else:
            self._run()

    def _run(self) -> None:
        """Runs the steps up to their next wait, or to their end."""
        try:
            awaited = self._step()
        except StopIteration as stop:
            self._end(self.set_result, stop.value)
        except Exception as error:
            self._end(self.set_exception, error)
        else:
            if awaited is None:
                self._resume()
            else:
                awaited.add_done_callback(self._resume)

    def _step(self) -> Future[Any] | None:
        if not self._has_own_thread:
            return self._steps.send(None)
        self._take_turn()
        try:
            return self._steps.send(None)
        finally:
            _turn.release()

    def _end(self, settle: Callable[[Any], None], outcome: object) -> None:
        with self._end_lock:
            has_callbacks = self._has_callbacks
            if not has_callbacks:  # and the lock keeps any from being added meanwhile
                self._settle(settle, outcome)
        if has_callbacks and on_engine_worker():
            Thread(target=self._end, args=(settle, outcome), name="pipeline", daemon=True).start()
            return
        if has_callbacks:
            self._settle(settle, outcome)
        with self._end_lock:
            callbacks, self._end_callbacks = self._end_callbacks, None
        for callback in callbacks or ():
            callback()

    def _settle(self, settle: Callable[[Any], None], outcome: object) -> None:
        try:
            settle(outcome)
        except InvalidStateError:  # it was cancelled
            self.set_running_or_notify_cancel()  # wakes concurrent.futures.wait
