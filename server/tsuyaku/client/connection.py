"""What both clients share: the channel's settings, the requests, and the meaning of a status."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import grpc

from tsuyaku.errors import InvalidRequestError, NotFoundError, TsuyakuError
from tsuyaku.messages import Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

Request = TypeVar("Request", pb.TranslateRequest, pb.ScoreRequest)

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
_STATUS_CODES = {code.value[0]: code for code in grpc.StatusCode}


class ServerError(TsuyakuError):
    """The server could not be reached, refused the call or failed. `code` says which."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN) -> None:
        super().__init__(message)
        self.code = code


class Connection:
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
    ) -> None:
        """Connects on first use, and balances over every address that the name resolves to.

        Any of the PEM files turns TLS on. `timeout` is each call's deadline, in seconds.
        """
        if bool(certificate) != bool(private_key):
            raise InvalidRequestError("a client certificate and its private key go together")
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise InvalidRequestError("an API key holds printable ASCII characters only")
        pem_files = (ca_certificate, private_key, certificate)
        if tls or any(pem_files):
            pems = [Path(file).read_bytes() if file else None for file in pem_files]
            credentials = grpc.ssl_channel_credentials(*pems)
            self._channel = self._grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)
        else:
            self._channel = self._grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = TranslationServiceStub(self._channel)
        self._address = address
        self._model = model
        self._call_options = {
            "timeout": timeout,
            "metadata": (("authorization", f"Bearer {api_key}"),) if api_key else None,
        }

    def _translate_request(
        self, texts: Sequence[str], *, model: str | None = None, **options: Any
    ) -> pb.TranslateRequest:
        fields = vars(TranslationOptions(**options))
        return _build(pb.TranslateRequest, {"texts": texts}, model=model or self._model, **fields)

    def _stream_request(self, text: str, **options: Any) -> pb.TranslateStreamRequest:
        return pb.TranslateStreamRequest(request=self._translate_request([text], **options))

    def _score_request(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        *,
        model: str | None = None,
        **options: Any,
    ) -> pb.ScoreRequest:
        lists = {"sources": sources, "targets": targets}
        return _build(pb.ScoreRequest, lists, model=model or self._model, **options)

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


def refuse_one_string(name: str, texts: object) -> None:
    if isinstance(texts, str):  # which would be sent letter by letter
        raise InvalidRequestError(f"{name} must be a list of strings, not one string")


def _build(kind: type[Request], lists: dict[str, Any], **options: Any) -> Request:
    for name, texts in lists.items():
        refuse_one_string(name, texts)
    try:
        return kind(**lists, **options)
    except (TypeError, ValueError) as error:
        raise InvalidRequestError(f"the request cannot be sent: {error}") from None
