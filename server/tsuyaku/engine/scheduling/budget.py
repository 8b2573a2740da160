"""A limit on how many workers compute at once, which the engines of several models can share."""

from collections import deque
from threading import Lock

from tsuyaku.errors import DeviceError

MAX_THREADS = 1024


class ThreadBudget:
    """A semaphore that admits its waiters in order, so that no busy model starves another."""

    def __init__(self, threads: int) -> None:
        if not 1 <= threads <= MAX_THREADS:
            raise DeviceError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
        self.threads = self.idle = threads
        self._lock = Lock()
        self._waiters: deque[Lock] = deque()

    def __enter__(self) -> None:
        with self._lock:
            if self.idle:
                self.idle -= 1
                return
            waiter = Lock()
            waiter.acquire()
            self._waiters.append(waiter)
        waiter.acquire()  # released by the worker that hands over its thread

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._waiters:
                self._waiters.popleft().release()
            else:
                self.idle += 1
