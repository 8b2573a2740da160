"""The HTTP routes: fields in, a call to the gateway, JSON out."""

from functools import partial
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tsuyaku.concurrency.threads import run_blocking, run_text_work
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.messages import AUTO, TranslationOptions
from tsuyaku.service.calls import REQUEST_ID_HEADER, Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http import deepl, google, libretranslate
from tsuyaku.service.http.bodies import UploadedFile
from tsuyaku.service.http.downloads import Downloads
from tsuyaku.service.http.endpoints import Dialect, Endpoint, Fields, Handler, json_response
from tsuyaku.service.http.openapi import describe_api
from tsuyaku.service.models.served import Inventory
from tsuyaku.service.processes.documents import DocumentRequest

PAGE = Path(__file__).with_name("page")
PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
BYTES_TYPE = "application/octet-stream"
DOWNLOAD_MESSAGES = 8  # the translated files that are kept, in times max_message_bytes
MAX_NAME_CHARACTERS = 200


class Api:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._downloads = Downloads(DOWNLOAD_MESSAGES * gateway.settings.max_message_bytes)
        self._listed: tuple[Inventory, bytes] | None = None  # 200 languages list 40,000 pairs

    async def translate(self, call: Call, _: Request, fields: Fields) -> Response:
        texts = libretranslate.read_strings(fields, "q", required=True)
        options = self._read_options(fields)
        encode = libretranslate.TranslationEncoder(
            is_list=isinstance(fields["q"], list),
            detected=options.source_language == AUTO,
            alternatives=options.alternatives > 0,
            alignments=options.alignments,
        )
        return json_response(await self._gateway.translate(call, texts, options, encode))

    async def detect(self, call: Call, _: Request, fields: Fields) -> Response:
        texts = libretranslate.read_strings(fields, "q", required=True)
        return json_response(
            await self._gateway.detect(call, texts, libretranslate.encode_detections)
        )

    async def pieces(self, call: Call, _: Request, fields: Fields) -> Response:
        if not isinstance(text := fields.get("q"), str):
            raise InvalidRequestError("q must be one string")
        options = self._read_options({name: fields.get(name) for name in ("source", "target")})
        return json_response(
            await self._gateway.cut(call, text, options, libretranslate.encode_pieces)
        )

    async def translate_file(self, call: Call, request: Request, fields: Fields) -> Response:
        file = fields.get("file")
        if not isinstance(file, UploadedFile) or not file.name:
            raise InvalidRequestError("send one file, as the field `file` of a multipart form")
        path = PurePosixPath(file.name.replace("\\", "/")[-MAX_NAME_CHARACTERS:])
        document = DocumentRequest(
            data=file.data,
            name=path.name,
            format=str(fields.get("format") or "") or None,
            encoding=str(fields.get("encoding") or "") or None,
            columns=libretranslate.read_strings(fields, "column"),
            exclude=libretranslate.read_strings(fields, "exclude"),
        )
        options = self._read_options(fields)
        data, warnings = await self._gateway.translate_document(call, document, options)
        if warnings and not call.facts.get("model"):
            raise NotFoundError("this server cannot translate the file's language into that target")

        name = f"{path.stem}_{(options.target_language or 'translated')[:35]}{path.suffix}"
        if BYTES_TYPE in request.headers.get("accept", ""):
            response = _attachment(data, name)
            response.headers["x-warning-count"] = str(len(warnings))
            return response
        # The scheme that a proxy reports changes nothing but this caller's own link.
        secure = request.headers.get("x-forwarded-proto") == "https"
        base = request.base_url.replace(scheme="https") if secure else request.base_url
        url = f"{base}download_file/{self._downloads.add(data)}.{quote(name.replace('/', '_'))}"
        answer = {"translatedFileUrl": url, "warnings": warnings}
        return json_response(await run_text_work(to_json, answer, size=len(data)))

    async def download_file(self, call: Call, request: Request, _: Fields) -> Response:
        token, _dot, name = request.path_params["name"].partition(".")
        if (data := self._downloads.fetch(token)) is None:
            raise NotFoundError("there is no such file: it may have expired")
        await self._gateway.admit(call, self._gateway.admission.measure_file(len(data)))
        return _attachment(data, name)

    async def languages(self, call: Call, *_: object) -> Response:
        inventory = await self._gateway.inventory(call)
        if not self._listed or self._listed[0] is not inventory:
            listed = await run_blocking(libretranslate.encode_languages, inventory.languages)
            self._listed = inventory, listed
        return json_response(self._listed[1])

    async def frontend_settings(self, call: Call, *_: object) -> Response:
        languages = (await self._gateway.inventory(call)).languages
        # Off the event loop, since the first name of a language loads them all.
        encode = partial(libretranslate.encode_frontend_settings, self._gateway.settings, languages)
        return json_response(await run_blocking(encode))

    async def metrics(self, *_: object) -> Response:
        return Response(await self._gateway.metrics.scrape(), media_type=CONTENT_TYPE_LATEST)

    async def openapi(self, *_: object) -> Response:
        return json_response(await run_blocking(describe_api))

    async def health(self, _: Request) -> Response:
        if self._gateway.serving:
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "not serving"}, HTTPStatus.SERVICE_UNAVAILABLE)

    def _read_options(self, fields: Fields) -> TranslationOptions:
        if isinstance(glossary := fields.get("glossary"), dict):  # before each term is validated
            self._gateway.admission.check("max_glossary_terms", len(glossary), "glossary terms")
        return libretranslate.read_options(fields)


def _attachment(data: bytes, name: str) -> Response:
    """Never shown inline, where an uploaded page could run as one of this server's."""
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    headers = {"content-disposition": disposition, "cache-control": "no-store"}
    return Response(data, media_type=BYTES_TYPE, headers=headers)


def _page_route(file: Path) -> Route:
    content, kind = file.read_bytes(), PAGE_TYPES[file.suffix]

    async def serve(_: Request) -> Response:
        return Response(content, media_type=kind, headers={"cache-control": "no-cache"})

    return Route("/" if file.name == "index.html" else f"/{file.name}", serve)


async def _no_route(_: Request, error: Any) -> Response:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


def build_metrics_app(gateway: Gateway) -> Starlette:
    endpoint = Endpoint(
        gateway, "/metrics", Api(gateway).metrics, libretranslate.DIALECT, public=True
    )
    return Starlette(routes=[Route("/metrics", endpoint, methods=["GET"])])


def build_app(gateway: Gateway) -> Starlette:
    def route(
        path: str,
        methods: list[str],
        handler: Handler,
        dialect: Dialect = libretranslate.DIALECT,
        *,
        public: bool = False,
    ) -> Route:
        endpoint = Endpoint(gateway, path.removesuffix("/{name}"), handler, dialect, public=public)
        return Route(path, endpoint, methods=methods)

    api, as_deepl, as_google = Api(gateway), deepl.DeepL(gateway), google.Google(gateway)
    routes = [
        route("/translate", ["POST"], api.translate),
        route("/detect", ["POST"], api.detect),
        route("/pieces", ["POST"], api.pieces),
        route("/translate_file", ["POST"], api.translate_file),
        route("/download_file/{name}", ["GET"], api.download_file, public=True),
        route("/languages", ["GET", "POST"], api.languages, public=True),
        route("/frontend/settings", ["GET"], api.frontend_settings, public=True),
        route("/metrics", ["GET"], api.metrics),
        route("/openapi.json", ["GET"], api.openapi, public=True),
        route("/v2/translate", ["GET", "POST"], as_deepl.translate, deepl.DIALECT),
        route("/v2/languages", ["GET", "POST"], as_deepl.languages, deepl.DIALECT),
        route(
            "/v2/glossary-language-pairs", ["GET"], as_deepl.glossary_language_pairs, deepl.DIALECT
        ),
        route("/v2/usage", ["GET", "POST"], as_deepl.usage, deepl.DIALECT),
        route(google.PATH, ["GET", "POST"], as_google.translate, google.DIALECT),
        route(f"{google.PATH}/", ["GET", "POST"], as_google.translate, google.DIALECT),
        route(f"{google.PATH}/detect", ["GET", "POST"], as_google.detect, google.DIALECT),
        route(f"{google.PATH}/languages", ["GET", "POST"], as_google.languages, google.DIALECT),
        Route("/health", api.health),
        *(_page_route(file) for file in PAGE.iterdir() if file.suffix in PAGE_TYPES),
    ]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=gateway.settings.cors_origin,
        allow_methods=["GET", "POST"],
        allow_headers=[
            "authorization",
            "x-api-key",
            "x-goog-api-key",
            "traceparent",
            REQUEST_ID_HEADER,
        ],
        expose_headers=["content-disposition", "retry-after", "x-warning-count", REQUEST_ID_HEADER],
    )
    return Starlette(
        routes=routes,
        middleware=[cors] if gateway.settings.cors_origin else [],
        exception_handlers={HTTPException: _no_route},
    )
