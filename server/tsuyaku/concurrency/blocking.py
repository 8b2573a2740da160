"""How code without an event loop runs a request: as a task of one loop in the background."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from typing import Any, TypeVar

from tsuyaku.errors import EngineError

T = TypeVar("T")

# By process id, since a forked child has none of its parent's threads.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


class ServingThread(threading.Thread):
    """A thread that requests need in order to finish. It must never wait for one."""


class RequestFuture(Future[T]):
    """The result of a request. Cancelling it stops the work, at whichever step that is."""

    def __init__(self, request: Coroutine[Any, Any, T]) -> None:
        super().__init__()
        self._ended: Future[None] = Future()
        self._callbacks_lock = threading.Lock()
        self._has_callbacks = False
        self._loop = _background_loop()
        self._loop.call_soon_threadsafe(self._start, request)

    def cancel(self) -> bool:
        if is_cancelled := super().cancel():
            self._loop.call_soon_threadsafe(lambda: self._task and self._task.cancel())
        return is_cancelled

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        """As for any future. It never runs on a serving thread, so it may block or translate."""
        with self._callbacks_lock:
            self._has_callbacks = True
        super().add_done_callback(fn)

    def on_end(self, callback: Callable[[], object]) -> None:
        """Calls back once no thread works on the request, which after `cancel` is a little later.

        The callback may run on a serving thread, and so must return at once.
        """
        self._ended.add_done_callback(lambda _: callback())

    def _start(self, request: Coroutine[Any, Any, T]) -> None:
        self._task: asyncio.Task[T] | None = self._loop.create_task(request)
        self._task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[T]) -> None:
        self._task = None
        with self._callbacks_lock:
            if not self._has_callbacks:  # and the lock keeps any from being added meanwhile
                return self._settle(task)
        threading.Thread(target=self._settle, args=(task,), daemon=True).start()

    def _settle(self, task: asyncio.Task[T]) -> None:
        try:
            if task.cancelled():
                self.set_exception(EngineError("the engine is closed"))
            elif error := task.exception():
                self.set_exception(error)
            else:
                self.set_result(task.result())
        except InvalidStateError:  # the caller has cancelled it
            self.set_running_or_notify_cancel()  # wakes concurrent.futures.wait
        self._ended.set_result(None)


def run(request: Coroutine[Any, Any, T]) -> T:
    """Waits for the request, and cancels it if the wait is interrupted."""
    if isinstance(threading.current_thread(), ServingThread):
        request.close()
        raise EngineError("an engine's worker cannot wait for a translation: use submit()")
    future = RequestFuture(request)
    try:
        return future.result()
    finally:
        future.cancel()


def _background_loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        loop = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), loop) is loop:  # threads may race to start the first
            ServingThread(target=loop.run_forever, name="requests", daemon=True).start()
        else:
            loop.close()
    return _loops[os.getpid()]
