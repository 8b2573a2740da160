"""How a task waits for other threads: for an engine, for text work, and for the disk.

The *size* of some text work is the number of characters that it handles, or its cost in that unit.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Result = TypeVar("Result")

INLINE_SIZE = 2000  # so little work costs less than handing it to a thread
SECTION_SIZE = 10_000  # how much of a request is done before the next request has its turn
LONG_SIZE = 30_000  # one piece of work above this, such as a whole book, waits apart from the rest


class _ThreadState(threading.local):
    cancelled = threading.Event()  # on a text thread, that of the work in hand


_this_thread = _ThreadState()


def raise_if_cancelled() -> None:
    """Long text work calls this often, and so stops soon after its request is cancelled."""
    if _this_thread.cancelled.is_set():
        raise CancelledError


async def wait_for(future: Future[T]) -> T:
    """Cancelling the task cancels the future."""
    return future.result() if future.done() else await asyncio.wrap_future(future)


async def run_blocking(function: Callable[..., T], *arguments: Any) -> T:
    """For work that waits on the disk or the network, such as opening a model."""
    return await asyncio.to_thread(function, *arguments)


async def run_text_work(function: Callable[..., T], *arguments: Any, size: int) -> T:
    """Keeps the event loop responsive. A cancelled task waits until the thread has stopped."""
    if size <= INLINE_SIZE:
        return function(*arguments)
    cancelled = threading.Event()

    def run() -> T:
        _this_thread.cancelled = cancelled
        return function(*arguments)

    def stop() -> None:
        cancelled.set()
        future.cancel()

    future = _text_thread(os.getpid(), size > LONG_SIZE).submit(run)
    return await wait_until_ended(asyncio.wrap_future(future), stop)


async def map_in_sections(
    function: Callable[[T], Result], items: Iterable[T], size_of: Callable[[T], int]
) -> list[Result]:
    """Text work for each item. Between two sections, other requests have their turn."""

    def run(section: list[T]) -> list[Result]:
        results = []
        for item in section:
            raise_if_cancelled()
            results.append(function(item))
        return results

    results: list[Result] = []
    section: list[T] = []
    size = 0
    for item in items:
        section.append(item)
        size += size_of(item)
        if size >= SECTION_SIZE:
            results += await run_text_work(run, section, size=size)
            section, size = [], 0
    return results + await run_text_work(run, section, size=size)


async def wait_until_ended(work: asyncio.Future[T], stop: Callable[[], object]) -> T:
    """If cancelled, calls `stop` and still waits, so that limits count the work until it ends."""
    try:
        await asyncio.wait([work])
    except asyncio.CancelledError:
        stop()
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        if not work.cancelled():
            work.exception()  # or asyncio would log it as overlooked
        raise
    return work.result()


@cache
def _text_thread(process_id: int, is_for_long_work: bool) -> ThreadPoolExecutor:
    """One thread for each kind: more would only compete with the engines for the GIL.

    A forked child has none of its parent's threads, and so gets its own.
    """
    return ThreadPoolExecutor(1, "text")
