"""A stream's messages, worked on together and answered in order, with back-pressure."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine
from typing import Any, NamedTuple

from grpc import StatusCode

from tsuyaku.service.calls import Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.statuses import CallError

WINDOW = 512  # messages read and not yet answered: enough to keep the engine's batches full


class _Message(NamedTuple):
    call: Call
    response: asyncio.Task[bytes]
    size: int


class Stream:
    """Stops reading when its window is full, so HTTP/2 flow control holds the sender back."""

    def __init__(
        self,
        gateway: Gateway,
        begin_call: Callable[[], Call],
        answer: Callable[[Call, bytes], Coroutine[Any, Any, bytes]],
    ) -> None:
        self._gateway = gateway
        self._begin_call = begin_call
        self._answer = answer
        self._unanswered: deque[_Message] = deque()
        self._bytes = 0
        self._read = asyncio.Event()
        self._written = asyncio.Event()

    async def run(
        self, messages: AsyncIterable[bytes], write: Callable[[bytes], Awaitable[None]]
    ) -> None:
        reader = asyncio.create_task(self._read_all(messages))
        reader.add_done_callback(lambda _: self._read.set())
        draining = asyncio.create_task(self._gateway.draining.wait())
        draining.add_done_callback(lambda _: reader.cancel())
        try:
            while self._unanswered or not reader.done():
                if not self._unanswered:
                    self._read.clear()
                    await self._read.wait()
                    continue
                call, response, size = self._unanswered[0]
                await write(await response)
                call.end()
                self._unanswered.popleft()
                self._bytes -= size
                self._written.set()
        finally:
            draining.cancel()
            for call, response, _ in self._unanswered:
                response.cancel()
                response.add_done_callback(call.end)
            self._unanswered.clear()
            reader.cancel()
        if reader.cancelled():
            message = "the server is stopping: send the unanswered messages again"
            raise CallError(StatusCode.UNAVAILABLE, message)
        reader.result()

    async def _read_all(self, messages: AsyncIterable[bytes]) -> None:
        async for data in messages:
            while self._unanswered and not self._has_room(len(data)):
                self._written.clear()
                await self._written.wait()
            call = self._begin_call()
            response = asyncio.create_task(self._answer(call, data))
            self._unanswered.append(_Message(call, response, len(data)))
            self._bytes += len(data)
            self._read.set()

    def _has_room(self, size: int) -> bool:
        """A stream can wait, so it leaves half of the server's queue to calls that cannot."""
        return (
            len(self._unanswered) < WINDOW
            and self._bytes + size <= self._gateway.settings.max_characters
            and self._gateway.admission.is_half_empty(size)
        )
