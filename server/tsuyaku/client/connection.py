"""What both clients share: the channel, the wait for a restart, and the meaning of a status."""

import asyncio
import json
import math
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Generic

import grpc

from tsuyaku.client.rpcs import Item, Rpc
from tsuyaku.errors import InvalidRequestError, NotFoundError, TsuyakuError
from tsuyaku.messages import Translation
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

RESEND_PAUSE_SECONDS = 0.2
SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": "tsuyaku.v1.TranslationService"}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.1s",
                "maxBackoff": "2s",
                "backoffMultiplier": 2,
                # A stopping server cancels calls that it had not yet picked up.
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
CHANNEL_OPTIONS = (
    ("grpc.service_config", json.dumps(SERVICE_CONFIG)),
    ("grpc.per_rpc_retry_buffer_size", 16 * 2**20),  # a larger request is not retried
    ("grpc.max_receive_message_length", -1),
    ("grpc.keepalive_time_ms", 30_000),  # notices a machine that vanishes during a call
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 5_000),
    ("grpc.dns_min_time_between_resolutions_ms", 5_000),
)
_SERVER_IS_AWAY = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


class ServerError(TsuyakuError):
    """The server could not be reached, refused the call or failed. `code` says which."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


class BaseClient:
    _grpc: ModuleType  # grpc or grpc.aio

    def __init__(
        self,
        address: str = "localhost:50051",
        *,
        model: str | None = None,
        api_key: str | None = None,
        tls: bool = False,
        ca_certificate: str | Path | None = None,
        certificate: str | Path | None = None,
        private_key: str | Path | None = None,
        timeout: float | None = None,
        reconnect_timeout: float = 30.0,
    ) -> None:
        """Connects on first use, and balances over every address that the name resolves to.

        Any of the PEM files turns TLS on. `timeout` is each call's deadline, in seconds.
        Once the server has answered, a call waits up to `reconnect_timeout` for it to restart.
        """
        if bool(certificate) != bool(private_key):
            raise InvalidRequestError("a client certificate and its private key go together")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidRequestError("an API key holds printable ASCII characters only")
        pem_files = (ca_certificate, private_key, certificate)
        pems = [Path(file).read_bytes() if file else None for file in pem_files]
        self._pems = pems if tls or any(pem_files) else None
        self._address = address
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else None
        self._timeout, self._reconnect_timeout = timeout, reconnect_timeout
        self._model = model
        self._has_answered = self._is_closed = False
        # By process id. A forked child must neither use nor close its parent's channel.
        self._channels: dict[int, tuple[Any, TranslationServiceStub]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_channels": {}}

    @property
    def _stub(self) -> TranslationServiceStub:
        if self._is_closed:
            raise InvalidRequestError("this client has been closed")
        process_id = os.getpid()
        if process_id not in self._channels:
            self._channels.setdefault(process_id, self._open_channel())  # threads may race here
        return self._channels[process_id][1]

    def _open_channel(self) -> tuple[Any, TranslationServiceStub]:
        if self._pems is None:
            channel = self._grpc.insecure_channel(self._address, CHANNEL_OPTIONS)
        else:
            credentials = grpc.ssl_channel_credentials(*self._pems)
            channel = self._grpc.secure_channel(self._address, credentials, CHANNEL_OPTIONS)
        return channel, TranslationServiceStub(channel)

    def _channel_to_close(self) -> Any:
        self._is_closed = True
        opened = self._channels.get(os.getpid())
        return opened and opened[0]

    def _with_model(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"model": options.get("model") or self._model}

    async def _await_all(
        self, rpcs: list[Rpc[Item]], send: Callable[["Attempts[Item]"], Awaitable[Any]]
    ) -> list[Item]:
        results: list[Item] = []
        for attempts in (Attempts(self, rpc) for rpc in rpcs):
            while True:
                try:
                    results += attempts.succeeded(await send(attempts))
                    break
                except grpc.RpcError as error:
                    await asyncio.sleep(attempts.failed(error))
        return results

    def _open_stream(self, requests: Any) -> Any:
        return self._stub.TranslateStream(requests, timeout=self._timeout, metadata=self._metadata)

    def _streamed_translation(self, message: pb.TranslateStreamResponse) -> Translation:
        if message.HasField("error"):
            raise self._error(_STATUS_CODES[message.error.code], message.error.message)
        [translation] = wire.decode_translations(message.response)
        return translation

    @contextmanager
    def _statuses_as_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self._error(error.code(), error.details() or "") from None

    def _error(self, code: grpc.StatusCode, message: str) -> TsuyakuError:
        """The error that Translator raises for the same mistake, or else a ServerError."""
        match code:
            case grpc.StatusCode.INVALID_ARGUMENT:
                return InvalidRequestError(message)
            case grpc.StatusCode.NOT_FOUND:
                return NotFoundError(message)
        return ServerError(f"{self._address}: {code.name}: {message}", code)


class Attempts(Generic[Item]):
    """One RPC, which is sent again while its server restarts. No RPC changes a server's state."""

    def __init__(self, connection: BaseClient, rpc: Rpc[Item]) -> None:
        self._connection, self._rpc = connection, rpc
        timeout = connection._timeout
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._give_up_at = self._deadline

    def send(self, *, as_future: bool = False) -> Any:
        method = getattr(self._connection._stub, self._rpc.method)
        left = None if self._deadline == math.inf else self._deadline - time.monotonic()
        return (method.future if as_future else method)(
            self._rpc.request, timeout=left, metadata=self._connection._metadata
        )

    def succeeded(self, response: Any) -> list[Item]:
        self._connection._has_answered = True
        return self._rpc.decode(response)

    def failed(self, error: grpc.RpcError) -> float:
        """The seconds to pause before the next attempt. Raises if there is to be none."""
        connection, now = self._connection, time.monotonic()
        self._give_up_at = min(self._give_up_at, now + connection._reconnect_timeout)
        may_return = connection._has_answered and not connection._is_closed
        has_time = now + RESEND_PAUSE_SECONDS < self._give_up_at
        if error.code() in _SERVER_IS_AWAY and may_return and has_time:
            return RESEND_PAUSE_SECONDS
        failure = self._about_one_text(error)
        raise failure or connection._error(error.code(), error.details() or "") from None

    def _about_one_text(self, error: Any) -> InvalidRequestError | None:
        """From the status's details, with the text's index in the caller's own list."""
        from google.rpc import error_details_pb2, status_pb2

        trailers = dict(error.trailing_metadata() or ())
        status = status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b""))
        for detail in status.details:
            if (
                detail.Unpack(info := error_details_pb2.ErrorInfo())
                and info.reason == "INVALID_TEXT"
            ):
                place, rpc = info.metadata, self._rpc
                found = InvalidRequestError(place["reason"], int(place["line"] or 0) or None)
                return found.in_text(rpc.first_text + int(place["text_index"]), rpc.all_texts)
        return None
