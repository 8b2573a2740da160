"""What the API's routes share: the key, the body, cancellation, errors and the log."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from grpc import StatusCode
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from tsuyaku.concurrency.threads import INLINE_SIZE, run_text_work
from tsuyaku.service.calls import REQUEST_ID_HEADER, Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http.bodies import parse_body
from tsuyaku.service.statuses import CallError
from tsuyaku.service.uploads import SMALL_BYTES, Upload

T = TypeVar("T")
Fields = Mapping[str, Any]  # of the query string and the body
Handler = Callable[[Call, Request, Fields], Awaitable[Response]]

json_response = partial(Response, media_type="application/json")


class Dialect(NamedTuple):
    """How one engine's API takes a key, and words an error."""

    key_field: str
    describe_error: Callable[[CallError], tuple[int, object]]  # the status and the JSON


class Endpoint:
    """An ASGI application, since a call ends only when its response has been sent."""

    def __init__(
        self, gateway: Gateway, name: str, handler: Handler, dialect: Dialect, *, public: bool
    ) -> None:
        self._gateway, self._dialect = gateway, dialect
        self._name = name
        self._handler = handler
        self._public = public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        call = Call(self._name, request.headers)
        try:
            response = await self._respond(call, request)
            response.headers[REQUEST_ID_HEADER] = call.id
            if len(response.body) <= SMALL_BYTES:  # so that its caller's next call finds the room
                call.end()
            await response(scope, receive, send)
        finally:
            call.end()

    async def _respond(self, call: Call, request: Request) -> Response:
        try:
            with self._gateway.bookkeeper.recording(call):
                fields = await self._read_fields(call, request)
                return await _while_connected(request, self._handler(call, request, fields))
        except CallError as error:
            status, body = self._dialect.describe_error(error)
            headers = {
                StatusCode.UNAUTHENTICATED: {"www-authenticate": "Bearer"},
                StatusCode.RESOURCE_EXHAUSTED: {"retry-after": str(error.retry_seconds)},
            }
            return JSONResponse(body, status, headers.get(error.code))

    async def _read_fields(self, call: Call, request: Request) -> Fields:
        if self._public:  # these routes have no fields, so nothing of a stranger's is kept
            return {}
        gateway, admission = self._gateway, self._gateway.admission
        query = request.scope["query_string"]
        fields = await run_text_work(parse_body, query, "", admission, size=len(query))
        # Some clients put the key in the body, so it cannot always be checked first.
        key = str(fields.get(self._dialect.key_field) or call.header_key)
        key_in_body = gateway.settings.needs_key and not key
        if not key_in_body:
            gateway.bookkeeper.authenticate(call, key)
        with Upload(admission.anonymous_uploads if key_in_body else admission.uploads) as upload:
            body = await upload.receive(self._read_body(request, upload))
            kind = request.headers.get("content-type", "")
            parsing = run_text_work(parse_body, body, kind, admission, size=len(body))
            is_slow = len(body) > INLINE_SIZE
            fields |= await (_while_connected(request, parsing) if is_slow else parsing)
        if key_in_body:
            given = fields.get(self._dialect.key_field)
            gateway.bookkeeper.authenticate(call, given if isinstance(given, str) else None)
        return fields

    async def _read_body(self, request: Request, upload: Upload) -> bytes:
        check = partial(self._gateway.admission.check, "max_message_bytes", what="bytes")
        check(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                check(len(body))
                upload.count(len(body))
            return bytes(body)
        except ClientDisconnect:
            raise CallError(StatusCode.CANCELLED, "the body did not arrive") from None
        finally:
            body.clear()  # now, since an error's traceback may keep this frame for a while


async def _while_connected(request: Request, work: Awaitable[T]) -> T:
    """Cancels the work if the client leaves, which ASGI does not do by itself."""

    async def wait_for_disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    task = asyncio.ensure_future(work)
    watcher = asyncio.create_task(wait_for_disconnection())
    try:
        return await task
    except asyncio.CancelledError:
        raise CallError(StatusCode.CANCELLED, "the request was cancelled") from None
    finally:
        watcher.cancel()
