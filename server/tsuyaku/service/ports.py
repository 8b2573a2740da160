"""What the listeners share: binding, certificates, and how many connections each may have."""

import os
import socket
import ssl
from contextlib import suppress
from typing import Protocol

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.settings import Security, ServerSettings

IDLE_SECONDS = 10  # for a handshake, or for an HTTP request's headers
SPARE_FILES = 128  # for models, pipes, logs, and connections that are closing
FILES_PER_CHILD = 2


class Listener(Protocol):
    address: str

    async def start(self) -> None: ...

    async def stop(self, grace_seconds: float) -> None:
        """Takes no new request, and cancels those that outlast the grace."""


def connections_per_port(settings: ServerSettings) -> int:
    """Raises the limit on open files as far as is needed and allowed, and shares it out."""
    if os.name != "posix":
        return settings.max_connections
    import resource

    other_ports = settings.http_port, settings.health_port, settings.metrics_port
    ports = 1 + sum(port is not None for port in other_ports)
    children = (settings.workers or 1) + settings.max_open_documents
    spare = SPARE_FILES + FILES_PER_CHILD * children
    wanted = spare + ports * settings.max_connections
    files, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY or files >= wanted:
        return settings.max_connections
    with suppress(ValueError, OSError):  # macOS has a lower ceiling than it reports
        raised = wanted if ceiling == resource.RLIM_INFINITY else min(wanted, ceiling)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, ceiling))
        files = raised
    return max(1, max(files - spare, files // 4) // ports)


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


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        unresolved = isinstance(error, socket.gaierror)
        reason = error.strerror if unresolved else os.strerror(error.errno or 0)
        raise TsuyakuError(f"cannot listen on {join_address(host, port)}: {reason}") from None


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
