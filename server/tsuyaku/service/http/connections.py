"""How long an HTTP connection may keep the server waiting, and which to drop when it is full."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.types import Message, Receive, Send

from tsuyaku.service.ports import IDLE_SECONDS

CHUNK_BYTES = 64 * 1024  # of a response, handed to the socket when it has taken the last
# Of a refused request, read and dropped: a client that is cut off while sending sees no response.
DISCARDED_BYTES = 64 * 2**20


class Connections:
    def __init__(self, limit: int, transfer_seconds: float) -> None:
        self.transfer_seconds = transfer_seconds
        self.idle_seconds = min(IDLE_SECONDS, transfer_seconds)
        self.all: set[Connection] = set()
        self.waiting: OrderedDict[Connection, None] = OrderedDict()  # for a client, longest first
        self._limit = limit

    def open(self) -> "Connection | None":
        """At the limit, a new connection takes the place of the one that has waited longest."""
        if len(self.all) >= self._limit:
            if not self.waiting:
                return None
            next(iter(self.waiting)).drop()
        return Connection(self)


class Connection:
    """At any time it waits either for its client, with a deadline, or for the server."""

    def __init__(self, connections: Connections) -> None:
        self.closed = asyncio.Event()
        self._connections = connections
        self._timeout: asyncio.Timeout | None = None
        connections.all.add(self)
        connections.waiting[self] = None

    @asynccontextmanager
    async def time_limits(self) -> AsyncIterator[None]:
        """Raises TimeoutError when a deadline passes, or the connection is dropped."""
        seconds = self._connections.idle_seconds if self in self._connections.all else 0
        try:
            async with asyncio.timeout(seconds) as self._timeout:
                yield
        finally:
            self._timeout = None
            self.drop()

    def drop(self) -> None:
        self._set_deadline(0)
        self._connections.all.discard(self)
        self._connections.waiting.pop(self, None)

    def begin_request(self, receive: Receive, send: Send) -> tuple[Receive, Send]:
        """ASGI's two functions, timed. A response's last `send` returns once it has been sent."""
        connections, arrived = self._connections, False
        self._wait_for_client(connections.transfer_seconds)

        async def receive_in_time() -> Message:
            nonlocal arrived
            message = await receive()
            if not arrived and not message.get("more_body"):
                arrived = True
                self._wait_for_server()
            return message

        async def send_in_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._wait_for_client(connections.transfer_seconds)
                return await send(message)
            body = message.get("body", b"")
            for start in range(0, len(body), CHUNK_BYTES):
                await send(_body_message(body[start : start + CHUNK_BYTES], more=True))
            if not message.get("more_body"):
                if not arrived:
                    await _discard_body(receive)
                await send(_body_message(b"", more=False))
                self._wait_for_client(connections.idle_seconds)

        return receive_in_time, send_in_time

    def _wait_for_client(self, seconds: float) -> None:
        if self in self._connections.all:
            self._connections.waiting[self] = None
            self._connections.waiting.move_to_end(self)
            self._set_deadline(seconds)

    def _wait_for_server(self) -> None:
        if self in self._connections.all:
            self._connections.waiting.pop(self, None)
            self._set_deadline(None)

    def _set_deadline(self, seconds: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            now = asyncio.get_running_loop().time()
            self._timeout.reschedule(None if seconds is None else now + seconds)


def _body_message(body: bytes, *, more: bool) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": more}


async def _discard_body(receive: Receive) -> None:
    size, more = 0, True
    with suppress(TimeoutError):
        async with asyncio.timeout(IDLE_SECONDS):
            while more and size < DISCARDED_BYTES:
                message = await receive()
                size, more = size + len(message.get("body", b"")), message.get("more_body", False)
