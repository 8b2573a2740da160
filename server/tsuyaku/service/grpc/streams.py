"""A stream's messages, worked on together and answered in order, with back-pressure."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine
from typing import Any

from grpc import StatusCode

from tsuyaku.service.gateway import Gateway
from tsuyaku.service.statuses import CallError
from tsuyaku.v1 import translation_pb2 as pb

WINDOW = 512  # messages read and not yet answered: enough to keep the engine's batches full

Answerer = Callable[[pb.TranslateRequest], Coroutine[Any, Any, pb.TranslateStreamResponse]]


class Stream:
    """Stops reading when its window is full, so HTTP/2 flow control holds the sender back."""

    def __init__(self, gateway: Gateway, answer: Answerer) -> None:
        self._gateway = gateway
        self._answer = answer
        self._unanswered: deque[tuple[asyncio.Task[pb.TranslateStreamResponse], int]] = deque()
        self._bytes = 0
        self._read = asyncio.Event()
        self._written = asyncio.Event()

    async def run(
        self,
        messages: AsyncIterable[pb.TranslateStreamRequest],
        write: Callable[[pb.TranslateStreamResponse], Awaitable[None]],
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
                task, size = self._unanswered[0]
                await write(await task)
                self._unanswered.popleft()
                self._bytes -= size
                self._written.set()
        finally:
            draining.cancel()
            for task, _ in self._unanswered:
                task.cancel()
            self._unanswered.clear()
            reader.cancel()
        if reader.cancelled():
            message = "the server is stopping: send the unanswered messages again"
            raise CallError(StatusCode.UNAVAILABLE, message)
        reader.result()

    async def _read_all(self, messages: AsyncIterable[pb.TranslateStreamRequest]) -> None:
        async for message in messages:
            size = message.ByteSize()
            while self._unanswered and not self._has_room(size):
                self._written.clear()
                await self._written.wait()
            self._unanswered.append((asyncio.create_task(self._answer(message.request)), size))
            self._bytes += size
            self._read.set()

    def _has_room(self, size: int) -> bool:
        """A stream can wait, so it leaves half of the server's queue to calls that cannot."""
        return (
            len(self._unanswered) < WINDOW
            and self._bytes + size <= self._gateway.settings.max_characters
            and self._gateway.admission.is_half_empty(size)
        )
