"""The HTTP port: uvicorn's protocol, behind a cap on connections and limits on their time."""

import asyncio
import socket
import ssl
from contextlib import nullcontext, suppress
from typing import Any

import uvicorn
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http.api import build_app, build_metrics_app
from tsuyaku.service.http.connections import Connection, Connections
from tsuyaku.service.ports import bind, join_address

ACCEPTS_AT_ONCE = 8  # before the loop has a turn, in which dropped connections close
ACCEPT_RETRY_SECONDS = 0.1

_TLS_SETTINGS = ("tls_certificate", "tls_key", "tls_client_ca")
_RESPONSE_HEADERS = [
    ("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
]


class _Protocol(H11Protocol):
    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state["connection"].closed.set()


class HttpListener:
    """It accepts connections itself, since uvicorn sees one only after its TLS handshake."""

    def __init__(
        self, gateway: Gateway, port: int, max_connections: int, *, metrics_only: bool = False
    ) -> None:
        settings = gateway.settings
        if metrics_only:
            settings = settings.model_copy(update=dict.fromkeys(_TLS_SETTINGS))
        self._app = (build_metrics_app if metrics_only else build_app)(gateway)
        self._config = uvicorn.Config(
            self._serve_request,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a query string may hold a key or a text
            proxy_headers=False,
            server_header=False,
            headers=_RESPONSE_HEADERS,
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
            ssl_ca_certs=settings.tls_client_ca,
            ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
        )
        self._config.load()
        server: Any = uvicorn.Server(self._config)
        server.capture_signals = nullcontext  # the signals are lifecycle.py's
        self._server = server
        self._connections = Connections(max_connections, settings.max_transfer_seconds)
        self._tasks: set[asyncio.Task[None]] = set()
        self._socket = bind(settings.host, port)
        self._socket.listen(self._config.backlog)
        self._socket.setblocking(False)
        self.address = join_address(*self._socket.getsockname()[:2])

    async def start(self) -> None:
        self._serving = asyncio.create_task(self._server.serve(sockets=[]))
        self._accepting = asyncio.create_task(self._accept_all())

    async def stop(self, grace_seconds: float) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._socket.close()
        self._config.timeout_graceful_shutdown = grace_seconds  # type: ignore[assignment]
        self._server.should_exit = True
        await self._serving
        for task in self._tasks:
            task.cancel()

    async def _accept_all(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            for _ in range(ACCEPTS_AT_ONCE):
                try:
                    accepted, _ = await loop.sock_accept(self._socket)
                except OSError:  # out of files, or the client has already left
                    await asyncio.sleep(ACCEPT_RETRY_SECONDS)
                    continue
                if connection := self._connections.open():
                    task = asyncio.create_task(self._serve_connection(accepted, connection))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)
                else:
                    accepted.close()
            await asyncio.sleep(0)

    async def _serve_connection(self, accepted: socket.socket, connection: Connection) -> None:
        protocol = _Protocol(self._config, self._server.server_state, {"connection": connection})
        transport = None
        try:
            with suppress(OSError):  # a failed handshake, or the connection's TimeoutError
                async with connection.time_limits():
                    # asyncio sets this only on sockets that it made. Without it, each response
                    # waits 40 ms.
                    accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                        lambda: protocol, accepted, ssl=self._config.ssl
                    )
                    await connection.closed.wait()
        finally:
            if transport:
                transport.abort()

    async def _serve_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]
        await self._app(scope, *connection.begin_request(receive, send))
