"""The memory taken by requests that are still arriving, or waiting to be parsed."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Self, TypeVar

from grpc import StatusCode

from tsuyaku.service.statuses import CallError

T = TypeVar("T")

# A request or response up to this size is not counted.
SMALL_BYTES = 16 * 1024
# An upload is slow after this many checks. One long timer would also fire whenever the process
# itself was paused, for requests that have arrived whole.
CHECKS_UNTIL_SLOW = 4
CHECK_SECONDS = 0.25


class UploadBudget:
    def __init__(self, max_bytes: int, max_seconds: float) -> None:
        self.max_bytes = max_bytes
        self.max_seconds = max_seconds
        self.bytes = 0
        self.arriving: set[Upload] = set()  # those that are counted, and can still be dropped


class Upload:
    """One request's share of a budget, from its first byte until it is parsed."""

    def __init__(self, budget: UploadBudget) -> None:
        self._budget = budget
        self._bytes = 0
        self._started = time.monotonic()
        self._deadline: asyncio.Timeout | None = None  # while it is arriving
        self._dropped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resize(0)

    async def receive(self, reading: Awaitable[T], size_if_slow: int = 0) -> T:
        """`size_if_slow` is what to count where the transport does not say how much has come."""
        self._next_check = asyncio.get_running_loop().call_later(
            CHECK_SECONDS, self._check, 1, size_if_slow
        )
        try:
            async with asyncio.timeout(None) as self._deadline:
                return await reading
        except TimeoutError:
            if self._dropped:
                raise _full() from None
            message = f"the request did not arrive in {self._budget.max_seconds:g} s"
            raise CallError(StatusCode.CANCELLED, message) from None
        finally:
            self._deadline = None
            self._next_check.cancel()
            self._budget.arriving.discard(self)

    def count(self, size: int) -> None:
        """Sets its size. If that overfills the budget, the costliest uploads are dropped."""
        if size <= SMALL_BYTES or self._dropped:
            return
        budget, now = self._budget, time.monotonic()
        self._resize(size)
        if self._deadline:
            budget.arriving.add(self)
        while budget.bytes > budget.max_bytes:
            if not budget.arriving:
                raise _full()
            # Size times age, so that neither a small upload nor a quick one loses to a stalled one.
            max(budget.arriving, key=lambda each: each._bytes * (now - each._started))._drop()

    def _check(self, checks: int, size_if_slow: int) -> None:
        loop = asyncio.get_running_loop()
        if checks < CHECKS_UNTIL_SLOW:
            self._next_check = loop.call_later(CHECK_SECONDS, self._check, checks + 1, size_if_slow)
            return
        self._expire_in(self._started + self._budget.max_seconds - time.monotonic())
        self.count(size_if_slow)

    def _drop(self) -> None:
        self._expire_in(0)
        self._next_check.cancel()
        self._dropped = True
        self._budget.arriving.discard(self)
        self._resize(0)

    def _expire_in(self, seconds: float) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def _resize(self, size: int) -> None:
        self._budget.bytes += size - self._bytes
        self._bytes = size


def _full() -> CallError:
    message = "the server is receiving too many large requests: try again shortly"
    return CallError(StatusCode.RESOURCE_EXHAUSTED, message)
