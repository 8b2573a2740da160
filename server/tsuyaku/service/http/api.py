"""The HTTP routes: a body in, a call to the gateway, JSON out."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import pydantic_core
from grpc import StatusCode
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message

from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Translation
from tsuyaku.service.calls import REQUEST_ID_HEADER, Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http.libretranslate import TranslateBody, list_languages
from tsuyaku.service.statuses import RETRY_SECONDS, CallError
from tsuyaku_export.errors import describe_invalid

Handler = Callable[[Call, Mapping[str, Any]], Awaitable[Response]]

PAGE = Path(__file__).with_name("page")
PAGE_FILES = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js"}
BODY_SECONDS = 120  # for a body to arrive
# Read past the limit and dropped: a client that is cut off while sending never sees the error.
DISCARDED_BYTES = 64 * 2**20
MAX_FORM_FIELDS = 20_000
_ERROR_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": str(RETRY_SECONDS)},
}


def build_app(gateway: Gateway) -> Starlette:
    async def translate(call: Call, fields: Mapping[str, Any]) -> Response:
        if isinstance(texts := fields.get("q"), list):  # before each is validated
            gateway.admission.check("max_texts", len(texts), "texts")
        try:
            body = TranslateBody.model_validate(fields)
        except ValidationError as error:
            raise InvalidRequestError(describe_invalid(error)) from None

        def encode(translations: list[Translation], _: str) -> Response:
            return JSONResponse(body.response(translations, call.facts["source"]))

        return await gateway.translate(call, body.texts, body.options(), body.model or None, encode)

    async def languages(*_: object) -> Response:
        return JSONResponse(list_languages(await gateway.list_models()))

    async def metrics(*_: object) -> Response:
        return Response(generate_latest(gateway.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def health(_: Request) -> Response:
        if gateway.serving:
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "not serving"}, HTTPStatus.SERVICE_UNAVAILABLE)

    async def page(request: Request) -> Response:
        return FileResponse(PAGE / PAGE_FILES[request.scope["path"]])

    async def no_route(_: Request, error: Any) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    routes = [
        _recorded_route(gateway, "/translate", ["POST"], translate),
        _recorded_route(gateway, "/languages", ["GET", "POST"], languages),
        _recorded_route(gateway, "/metrics", ["GET"], metrics),
        Route("/health", health),
        *(Route(path, page) for path in PAGE_FILES),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: no_route})


def _recorded_route(gateway: Gateway, path: str, methods: list[str], handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        call = Call(path, request.headers)
        try:
            with gateway.bookkeeper.recording(call):
                # LibreTranslate's clients put the key in the body, so that is read first.
                fields = await _read_fields(gateway, request)
                gateway.bookkeeper.authenticate(call, str(fields.get("api_key") or ""))
                response = await _while_connected(request, handler(call, fields))
        except CallError as error:
            status = error.http_status
            response = JSONResponse({"error": str(error)}, status, _ERROR_HEADERS.get(status))
        response.headers[REQUEST_ID_HEADER] = call.id
        return response

    return Route(path, endpoint, methods=methods)


async def _read_fields(gateway: Gateway, request: Request) -> dict[str, Any]:
    """The fields of the query string, and those of a JSON or form body."""
    body = (await _read_body(gateway, request)).removeprefix(BOM_UTF8)
    kind = request.headers.get("content-type", "").lower()
    try:
        fields = _parse_form(request.scope["query_string"])
        if "multipart/form-data" in kind:
            return fields | await _parse_multipart(request, body)
        if body.lstrip().startswith(b"{"):  # `curl -d` calls JSON a form
            return fields | pydantic_core.from_json(body)
        if "json" in kind and body:
            raise ValueError("expected a JSON object")
        return fields | _parse_form(body)
    except (ValueError, MultiPartException, HTTPException) as error:
        raise InvalidRequestError(f"the request is malformed: {error}") from None


async def _read_body(gateway: Gateway, request: Request) -> bytes:
    limit = gateway.settings.max_message_bytes
    declared = int(request.headers.get("content-length", 0))
    chunks, size = [], 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            if declared <= limit + DISCARDED_BYTES:
                async for chunk in request.stream():
                    size += len(chunk)
                    if size <= limit:
                        chunks.append(chunk)
                    elif size > limit + DISCARDED_BYTES:
                        break
    except (ClientDisconnect, TimeoutError):
        raise CallError(StatusCode.CANCELLED, "the body did not arrive") from None
    gateway.admission.check("max_message_bytes", max(size, declared), "bytes")
    return b"".join(chunks)


def _parse_form(encoded: bytes) -> dict[str, Any]:
    """Unlike Starlette's parser, it refuses bytes that are not UTF-8 instead of replacing them."""
    pairs = parse_qsl(encoded.decode(), True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
    return _gather(pairs)


async def _parse_multipart(request: Request, body: bytes) -> dict[str, Any]:
    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    form = await Request(request.scope, replay).form(
        max_files=0, max_fields=MAX_FORM_FIELDS, max_part_size=len(body)
    )
    return _gather(form.multi_items())


def _gather(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated `q` is a list of texts."""
    texts = [value for name, value in pairs if name == "q"]
    return dict(pairs) | ({"q": texts} if len(texts) > 1 else {})


async def _while_connected(request: Request, work: Awaitable[Response]) -> Response:
    """Cancels the work if the client leaves, which ASGI does not do by itself."""
    task = asyncio.ensure_future(work)
    disconnection = asyncio.ensure_future(request.receive())
    disconnection.add_done_callback(lambda _: task.cancel())
    try:
        return await task
    except asyncio.CancelledError:
        raise CallError(StatusCode.CANCELLED, "the request was cancelled") from None
    finally:
        disconnection.cancel()
