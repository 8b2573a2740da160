"""The bookkeeping of a request, whichever protocol it came by: id, key, status, log and metrics."""

import asyncio
import logging
import random
import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from grpc import StatusCode

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.keys import UNNAMED, Keys
from tsuyaku.service.observability.logs import describe_fault, log
from tsuyaku.service.observability.metrics import Metrics
from tsuyaku.service.settings import ServerSettings
from tsuyaku.service.statuses import CallError

if TYPE_CHECKING:
    from tsuyaku.service.observability.tracing import Tracing

REQUEST_ID_HEADER = "x-request-id"
_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)


class Call:
    def __init__(
        self, method: str, headers: Mapping[str, str], stream: "Call | None" = None
    ) -> None:
        """`headers` are HTTP's or gRPC's metadata, with names in lower case."""
        self.method = method
        self.headers = headers
        self.stream = stream  # if this call is one message of a stream, the stream's own call
        given = headers.get(REQUEST_ID_HEADER, "")
        self.id = given if _REQUEST_ID.fullmatch(given) else f"{random.getrandbits(64):016x}"
        self.facts: dict[str, Any] = {}  # for the log and the trace: no text and no key
        self.key_name: str = stream.key_name if stream else UNNAMED
        if self.key_name != UNNAMED:
            self.facts["key"] = self.key_name
        self.release: Callable[[], None] | None = None  # gives back its room in the queue

    @property
    def header_key(self) -> str:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "deepl-auth-key"):
            token = self.headers.get("x-api-key") or self.headers.get("x-goog-api-key", "")
        return token.strip()

    def end(self, *_: object) -> None:
        """For when its response has been sent, or never will be. It may be called again."""
        release, self.release = self.release, None
        if release:
            release()


class Bookkeeper:
    def __init__(self, settings: ServerSettings, keys: Keys, metrics: Metrics) -> None:
        self._keys = keys
        self._metrics = metrics
        self._shed = 0
        self._tracing = _start_tracing(settings.otlp_endpoint) if settings.otlp_endpoint else None

    def authenticate(self, call: Call, key: str | None = None) -> None:
        """Takes the key from the headers, unless the request had a field for it."""
        call.key_name = self._keys.name_of(key or call.header_key)
        if call.key_name != UNNAMED:
            call.facts["key"] = call.key_name

    def recording(self, call: Call) -> "_Recording":
        """Records how the call ends. Whatever goes wrong within comes out as a CallError."""
        return _Recording(call, self._metrics, self._tracing)

    def count_shed(self, method: str) -> None:
        """Records a call that a full server turned away unread. The log gets one line a second."""
        self._metrics.count_request(method, "RESOURCE_EXHAUSTED")
        if not self._shed:
            asyncio.get_running_loop().call_later(1, self._log_shed)
        self._shed += 1

    def _log_shed(self) -> None:
        log(logging.WARNING, "full", refused=self._shed, limit="max_queued_requests")
        self._shed = 0

    def close(self) -> None:
        if self._tracing:
            self._tracing.close()


class _Recording:
    def __init__(self, call: Call, metrics: Metrics, tracing: "Tracing | None") -> None:
        self._call, self._metrics, self._tracing = call, metrics, tracing

    def __enter__(self) -> None:
        self._started = time.perf_counter()
        self._span = self._tracing and self._tracing.start(self._call.method, self._call.headers)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            return self._record(StatusCode.OK)
        failure = CallError.of(error)
        if failure.limit:
            self._call.facts["limit"] = failure.limit[0]
        if failure.code is StatusCode.INTERNAL:
            self._call.facts |= describe_fault(error)
        self._record(failure.code)
        drop_tracebacks(error)
        if failure is not error and isinstance(error, Exception):
            raise failure from None

    def _record(self, code: StatusCode) -> None:
        call, status, seconds = self._call, code.name, time.perf_counter() - self._started
        self._metrics.count_request(call.method, status, seconds)
        fields = {"id": call.id, "method": call.method, "status": status, **call.facts}
        if self._tracing and self._span:
            fields["trace_id"] = self._tracing.end(self._span, fields)
        level = logging.ERROR if code is StatusCode.INTERNAL else logging.INFO
        log(level, "request", seconds=round(seconds, 4), **fields)


def drop_tracebacks(error: BaseException | None) -> None:
    """Their frames hold the request's megabytes, in cycles that would wait for a collection."""
    while error:
        earlier = error.__cause__ or error.__context__
        error.__traceback__ = error.__cause__ = error.__context__ = None
        error = earlier


def _start_tracing(endpoint: str) -> "Tracing":
    try:
        from tsuyaku.service.observability.tracing import Tracing
    except ModuleNotFoundError:
        raise TsuyakuError("--otlp-endpoint needs the extra `tracing` installed") from None
    return Tracing(endpoint)
