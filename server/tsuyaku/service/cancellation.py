"""Waiting for work on another thread or process, which a cancelled task cannot simply leave."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

LARGE_SIZE = 100_000  # bytes or characters


async def wait_until_ended(ended: asyncio.Event, stop: Callable[[], object]) -> None:
    """If cancelled, calls `stop` and still waits, so that the work counts until it has ended."""
    try:
        await ended.wait()
    except asyncio.CancelledError:
        stop()
        while not ended.is_set():
            with suppress(asyncio.CancelledError):
                await ended.wait()
        raise


class Background:
    """Runs what is too slow for the event loop: large inputs on one thread, the rest on another.

    More threads would finish no sooner, and each would compete with the loop for the GIL.
    """

    def __init__(self) -> None:
        self._small, self._large = (ThreadPoolExecutor(1, "background") for _ in range(2))

    async def run(self, job: Callable[[], T], size: int, stop: threading.Event | None = None) -> T:
        """Cancelling withdraws a job that is waiting, and sets `stop` for one that has begun."""
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        future = (self._large if size > LARGE_SIZE else self._small).submit(job)
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))

        def withdraw() -> None:
            if not future.cancel() and stop:
                stop.set()

        await wait_until_ended(ended, withdraw)
        return future.result()

    def close(self) -> None:
        for executor in (self._small, self._large):
            executor.shutdown(wait=False, cancel_futures=True)
