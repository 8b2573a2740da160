"""The ports: gRPC, health alone, and HTTP, each with its transport's settings."""

import asyncio
import os
import socket
import ssl
from contextlib import nullcontext
from typing import Any, Protocol

import grpc
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc.api import add_services
from tsuyaku.service.grpc.health import HealthService
from tsuyaku.service.settings import Security, ServerSettings

_RESPONSE_HEADERS = [
    ("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("x-content-type-options", "nosniff"),
]


class Listener(Protocol):
    address: str

    async def start(self) -> None: ...

    async def stop(self, grace_seconds: float) -> None:
        """Takes no new request, and cancels those that outlast the grace."""


class GrpcListener:
    def __init__(self, gateway: Gateway, port: int, *, health_only: bool = False) -> None:
        settings = gateway.settings
        self._server = grpc.aio.server(options=_grpc_options(settings))
        add_HealthServicer_to_server(HealthService(gateway), self._server)
        if not health_only:
            add_services(gateway, self._server)
        # gRPC does not say why it cannot bind, and a socket of our own does.
        with _bind(settings.host, port) as trial:
            host = trial.getsockname()[0]
        try:
            if settings.tls_certificate and not health_only:
                port = self._server.add_secure_port(_join(host, port), _credentials(settings))
            else:
                port = self._server.add_insecure_port(_join(host, port))
        except RuntimeError:
            raise TsuyakuError(f"gRPC cannot listen on {_join(host, port)}") from None
        self.address = _join(host, port)

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, grace_seconds: float) -> None:
        await self._server.stop(grace_seconds)


class HttpListener:
    def __init__(self, gateway: Gateway, port: int) -> None:
        import uvicorn

        from tsuyaku.service.http.api import build_app

        settings = gateway.settings
        config = uvicorn.Config(
            build_app(gateway),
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
        server: Any = uvicorn.Server(config)
        server.capture_signals = nullcontext  # the signals are lifecycle.py's
        self._server = server
        self._socket = _bind(settings.host, port)
        # asyncio sets this only on sockets that it made. Without it, each response waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.address = _join(*self._socket.getsockname()[:2])

    async def start(self) -> None:
        self._serving = asyncio.create_task(self._server.serve([self._socket]))

    async def stop(self, grace_seconds: float) -> None:
        self._server.config.timeout_graceful_shutdown = grace_seconds
        self._server.should_exit = True
        await self._serving


def check_certificates(settings: Security) -> None:
    """gRPC would only say that it cannot bind."""
    if not settings.tls_certificate:
        return
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
    except ssl.SSLError:
        raise TsuyakuError(
            f"{settings.tls_certificate} and {settings.tls_key} are not "
            "a PEM certificate and its unencrypted private key"
        ) from None
    try:
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
    except ssl.SSLError:
        raise TsuyakuError(f"{settings.tls_client_ca} holds no PEM certificate") from None


def _credentials(settings: Security) -> grpc.ServerCredentials:
    assert settings.tls_key and settings.tls_certificate
    authority = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    identity = (settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes())
    return grpc.ssl_server_credentials([identity], authority, require_client_auth=bool(authority))


def _grpc_options(settings: ServerSettings) -> list[tuple[str, int]]:
    backlog = 16 * max(settings.max_queued_requests, 1024)
    return [
        ("grpc.so_reuseport", 0),  # or a second server would share the port silently
        ("grpc.max_receive_message_length", settings.max_message_bytes),
        ("grpc.max_connection_age_ms", 1000 * settings.max_connection_age_seconds),
        ("grpc.keepalive_time_ms", 60_000),  # frees the streams of clients that vanished
        ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        # Past these, gRPC cancels a burst's calls before the gateway can answer or refuse them.
        ("grpc.server.max_pending_requests", min(backlog, 2**30)),
        ("grpc.server.max_pending_requests_hard_limit", min(backlog, 2**30)),
    ]


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        unresolved = isinstance(error, socket.gaierror)
        reason = error.strerror if unresolved else os.strerror(error.errno or 0)
        raise TsuyakuError(f"cannot listen on {_join(host, port)}: {reason}") from None


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
