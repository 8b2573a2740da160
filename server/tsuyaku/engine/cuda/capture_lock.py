"""Keeps every other CUDA call of this process out of a graph capture.

ONNX Runtime captures in CUDA's global mode. While it does, a copy, an allocation or a
synchronisation in any other thread, on any GPU, fails and ruins the capture.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition


class ReadersWriterLock:
    """A waiting writer goes before new readers, so that busy workers cannot starve a capture.
    It is not reentrant."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._readers = 0
        self._writer = False  # holds the lock, or waits for the readers to leave

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._writer)
            self._readers += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers -= 1
                self._changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._writer)
            self._writer = True
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._readers)
            yield
        finally:
            with self._changed:
                self._writer = False
                self._changed.notify_all()


_LOCK = ReadersWriterLock()
capturing = _LOCK.exclusive
calling_cuda = _LOCK.shared
