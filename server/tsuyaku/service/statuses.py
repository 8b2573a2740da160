"""The one place where an error becomes a status, for gRPC and for HTTP."""

import asyncio
from functools import cached_property, partial
from http import HTTPStatus

from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2
from grpc import Status, StatusCode
from grpc_status import rpc_status

from tsuyaku.errors import InvalidRequestError, NotFoundError, TsuyakuError

RETRY_SECONDS = 1
_MESSAGE_BYTES = 1000  # a message may quote the request, and gRPC drops trailers over 8 KiB

_HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.NOT_FOUND: HTTPStatus.BAD_REQUEST,  # as LibreTranslate, for an unknown language
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.CANCELLED: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}


class CallError(TsuyakuError):
    """How a call failed, as its caller is told."""

    def __init__(
        self,
        code: StatusCode,
        message: str,
        limit: tuple[str, int] | None = None,
        retry_seconds: int = RETRY_SECONDS,
    ) -> None:
        super().__init__(_clip(message))
        self.code, self.retry_seconds = code, retry_seconds
        self.limit = limit  # the setting that the call ran into, and its value
        self.columns: tuple[str, ...] = ()  # as in InvalidRequestError
        self.place: dict[str, str] = {}  # which text is at fault, and where in it

    @classmethod
    def of(cls, error: BaseException) -> "CallError":
        match error:
            case CallError():
                return error
            case InvalidRequestError():
                failure = cls(StatusCode.INVALID_ARGUMENT, str(error))
                failure.columns = error.columns
                if error.text_index is not None:
                    failure.place = {"text_index": str(error.text_index)}
                    failure.place |= {"line": str(error.line or ""), "reason": _clip(error.reason)}
                return failure
            case NotFoundError():
                return cls(StatusCode.NOT_FOUND, str(error))
            case TsuyakuError():
                return cls(StatusCode.INTERNAL, str(error))
            case asyncio.CancelledError():
                return cls(StatusCode.CANCELLED, "the call was cancelled")
        return cls(StatusCode.INTERNAL, "the server failed; its log has this request's id")

    @property
    def http_status(self) -> HTTPStatus:
        if self.limit and self.limit[0] == "max_message_bytes":
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        return _HTTP_STATUSES.get(self.code, HTTPStatus.INTERNAL_SERVER_ERROR)

    @cached_property
    def grpc_status(self) -> Status:
        """With Google's standard error details, for programs to read."""
        details: list[Message] = []
        describe = partial(error_details_pb2.ErrorInfo, domain="tsuyaku")
        if self.limit:
            metadata = {"limit": self.limit[0], "allowed": str(self.limit[1])}
            details.append(describe(reason="LIMIT_EXCEEDED", metadata=metadata))
        if self.place:
            details.append(describe(reason="INVALID_TEXT", metadata=self.place))
        if self.code is StatusCode.RESOURCE_EXHAUSTED:
            details.append(error_details_pb2.RetryInfo(retry_delay={"seconds": self.retry_seconds}))
        status = status_pb2.Status(code=self.code.value[0], message=str(self))
        for detail in details:
            status.details.add().Pack(detail)
        return rpc_status.to_status(status)


def _clip(message: str) -> str:
    encoded = message.encode(errors="replace")
    ellipsis = "…" if len(encoded) > _MESSAGE_BYTES else ""
    return encoded[:_MESSAGE_BYTES].decode(errors="ignore") + ellipsis
