"""Google's Cloud Translation API, version 2: translate, detect and languages."""

from functools import partial
from http import HTTPStatus

from grpc import StatusCode
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import AUTO, Detection, Translation, TranslationOptions
from tsuyaku.service.calls import Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http.endpoints import Dialect, Fields, json_response
from tsuyaku.service.http.libretranslate import Languages, read_strings, refuse_if_no_model_fits
from tsuyaku.service.keys import RATE_LIMIT
from tsuyaku.service.statuses import CallError
from tsuyaku.text.languages import language_name, standard_tag

PATH = "/language/translate/v2"

_CODES = {"zh": "zh-CN", "zh-Hans": "zh-CN", "zh-Hant": "zh-TW", "nb": "no"}


def _describe_error(error: CallError) -> tuple[int, object]:
    status, reason = error.http_status, "invalid" if error.http_status < 500 else "backendError"
    if error.code is StatusCode.UNAUTHENTICATED:
        status, reason = HTTPStatus.BAD_REQUEST, "keyInvalid"
    elif error.limit and error.limit[0] == RATE_LIMIT:
        status, reason = HTTPStatus.FORBIDDEN, "userRateLimitExceeded"
    elif error.code is StatusCode.RESOURCE_EXHAUSTED:
        reason = "rateLimitExceeded"
    details = [{"message": str(error), "domain": "global", "reason": reason}]
    return status, {"error": {"code": status, "message": str(error), "errors": details}}


DIALECT = Dialect("key", _describe_error)


class Google:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def translate(self, call: Call, _: Request, fields: Fields) -> Response:
        texts = read_strings(fields, "q", required=True)
        source, target = fields.get("source") or AUTO, fields.get("target")
        if not (isinstance(source, str) and isinstance(target, str) and target):
            raise InvalidRequestError("target, and source if it is given, must be languages")
        if (format := fields.get("format") or "html") not in ("html", "text"):
            raise InvalidRequestError("format must be html or text")
        if (fields.get("model") or "nmt") not in ("nmt", "base"):
            raise InvalidRequestError("model must be nmt or base")
        options = TranslationOptions(source_language=source, target_language=target, format=format)
        encode = partial(_encode_translations, source == AUTO)
        return json_response(await self._gateway.translate(call, texts, options, encode))

    async def detect(self, call: Call, _: Request, fields: Fields) -> Response:
        texts = read_strings(fields, "q", required=True)
        return json_response(await self._gateway.detect(call, texts, _encode_detections))

    async def languages(self, call: Call, _: Request, fields: Fields) -> Response:
        languages = (await self._gateway.inventory(call)).languages
        shown_in = str(fields.get("target") or "")[:35]
        return json_response(await run_blocking(_encode_languages, languages, shown_in))


def _code(language: str) -> str:
    return _CODES.get(tag := standard_tag(language), tag)


def _encode_translations(is_detected: bool, translations: list[Translation]) -> bytes:
    rows = [{"translatedText": each.text} for each in translations]
    if is_detected:
        refuse_if_no_model_fits(translations)
        for row, each in zip(rows, translations, strict=True):
            row["detectedSourceLanguage"] = _code(each.detected_language or "und")
    return to_json({"data": {"translations": rows}})


def _encode_detections(detections: list[Detection]) -> bytes:
    rows = [
        [{"language": _code(each.language), "confidence": each.confidence, "isReliable": False}]
        for each in detections
    ]
    return to_json({"data": {"detections": rows}})


def _encode_languages(languages: Languages, shown_in: str) -> bytes:
    """They have names only if the caller says in which language."""
    rows = [
        {"language": code} | ({"name": language_name(code, shown_in)} if shown_in else {})
        for code in sorted(set(map(_code, languages)))
    ]
    return to_json({"data": {"languages": rows}})
