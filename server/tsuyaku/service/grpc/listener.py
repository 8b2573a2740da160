"""A gRPC port, with its transport's settings."""

import asyncio

import grpc

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc.api import add_services
from tsuyaku.service.grpc.health import HealthService
from tsuyaku.service.ports import IDLE_SECONDS, bind, join_address
from tsuyaku.service.settings import Security, ServerSettings
from tsuyaku.service.uploads import SMALL_BYTES

DRAINED_SECONDS = 5


class GrpcListener:
    def __init__(
        self, gateway: Gateway, port: int, max_connections: int, *, health_only: bool = False
    ) -> None:
        settings, self._admission = gateway.settings, gateway.admission
        message_bytes = SMALL_BYTES if health_only else settings.max_message_bytes
        self._server = grpc.aio.server(options=_options(settings, max_connections, message_bytes))
        HealthService(gateway).add_to(self._server)
        if not health_only:
            add_services(gateway, self._server)
        # gRPC does not say why it cannot bind, and a socket of our own does.
        with bind(settings.host, port) as trial:
            host = trial.getsockname()[0]
        address = join_address(host, port)
        try:
            if settings.tls_certificate and not health_only:
                port = self._server.add_secure_port(address, _credentials(settings))
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError:
            raise TsuyakuError(f"gRPC cannot listen on {address}") from None
        self.address = join_address(host, port)

    async def start(self) -> None:
        await self._server.start()

    async def stop(self, grace_seconds: float) -> None:
        """gRPC waits for every call that it knows of, even one that has never reached a handler.

        So the wait also ends once the gateway has had nothing in hand for a while.
        """
        stopping = asyncio.create_task(self._server.stop(grace_seconds))
        idle_seconds = 0
        while idle_seconds < DRAINED_SECONDS:
            if (await asyncio.wait([stopping], timeout=1))[0]:
                return stopping.result()
            idle_seconds = idle_seconds + 1 if self._admission.is_idle else 0
        await asyncio.gather(self._server.stop(0), stopping)


def _credentials(settings: Security) -> grpc.ServerCredentials:
    assert settings.tls_key and settings.tls_certificate
    authority = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    identity = (settings.tls_key.read_bytes(), settings.tls_certificate.read_bytes())
    return grpc.ssl_server_credentials([identity], authority, require_client_auth=bool(authority))


def _options(
    settings: ServerSettings, max_connections: int, message_bytes: int
) -> list[tuple[str, int]]:
    backlog = min(16 * max(settings.max_queued_requests, 1024), 2**30)
    return [
        ("grpc.so_reuseport", 0),  # or a second server would share the port silently
        ("grpc.max_receive_message_length", message_bytes),
        ("grpc.max_allowed_incoming_connections", max_connections),
        ("grpc.server_handshake_timeout_ms", 1000 * IDLE_SECONDS),
        ("grpc.max_concurrent_streams", backlog),  # calls on one connection
        ("grpc.max_connection_age_ms", 1000 * settings.max_connection_age_seconds),
        ("grpc.keepalive_time_ms", 60_000),  # frees the streams of clients that vanished
        ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
        # Past these, gRPC cancels a burst's calls before the gateway can answer or refuse them.
        ("grpc.server.max_pending_requests", backlog),
        ("grpc.server.max_pending_requests_hard_limit", backlog),
    ]
