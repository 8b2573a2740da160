"""DeepL's API, version 2: /v2/translate, /v2/languages and /v2/usage."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

from grpc import StatusCode
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from tsuyaku.concurrency.threads import map_in_sections, run_blocking
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import AUTO, Translation, TranslationOptions
from tsuyaku.service.calls import Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.http.endpoints import Dialect, Fields, json_response
from tsuyaku.service.http.libretranslate import Languages, read_strings, refuse_if_no_model_fits
from tsuyaku.service.statuses import CallError
from tsuyaku.text.languages import base_language, language_name, standard_tag

NO_CHARACTER_LIMIT = 10**12  # as DeepL reports it for an account with none

# Options that would change the translation, with the values that ask for nothing or are only a
# preference. Others, such as `context` and `preserve_formatting`, are hints and are ignored.
_TOLERATED = {
    "formality": ("default", "prefer_more", "prefer_less"),
    "model_type": ("latency_optimized", "prefer_quality_optimized"),
    **dict.fromkeys(("glossary_id", "glossary_ids", "style_id", "translation_memory_id"), ()),
    **dict.fromkeys(("splitting_tags", "non_splitting_tags"), ()),
    "custom_instructions": (),
}
_TAG_NAME = re.compile(r"<([\w:.-]++)")
_IGNORED = ' translate="no" data-ignored-by-request=""'  # is taken off again in the response
# Its clients refuse these two as targets, unless they have a region.
_VARIANTS = {"EN": ("EN-GB", "EN-US"), "PT": ("PT-BR", "PT-PT")}


def _describe_error(error: CallError) -> tuple[int, object]:
    is_wrong_key = error.code is StatusCode.UNAUTHENTICATED
    return HTTPStatus.FORBIDDEN if is_wrong_key else error.http_status, {"message": str(error)}


DIALECT = Dialect("auth_key", _describe_error)


class DeepL:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def translate(self, call: Call, _: Request, fields: Fields) -> Response:
        texts, options = read_strings(fields, "text", required=True), _read_options(fields)
        is_billed = str(fields.get("show_billed_characters")).lower() in ("1", "true")
        encode = _Encoder(
            str(options.source_language), list(map(len, texts)) if is_billed else None
        )
        names = {
            name.strip() for each in read_strings(fields, "ignore_tags") for name in each.split(",")
        }
        if names and options.format != "text":
            self._gateway.admission.measure(options, texts)
            texts = await map_in_sections(partial(_mark_ignored, names), texts, len)
        return json_response(await self._gateway.translate(call, texts, options, encode))

    async def glossary_language_pairs(self, *_: object) -> Response:
        """None, so that tools do not try to upload a glossary."""
        return json_response(b'{"supported_languages": []}')

    async def languages(self, call: Call, _: Request, fields: Fields) -> Response:
        if (side := fields.get("type", "source")) not in ("source", "target"):
            raise InvalidRequestError("type must be source or target")
        languages = (await self._gateway.inventory(call)).languages
        return json_response(await run_blocking(_encode_languages, languages, side == "target"))

    async def usage(self, call: Call, *_: object) -> Response:
        count = self._gateway.keys.characters[call.key_name]
        return json_response(
            to_json({"character_count": count, "character_limit": NO_CHARACTER_LIMIT})
        )


def _mark_ignored(names: Container[str], text: str) -> str:
    return _TAG_NAME.sub(lambda tag: tag[0] + _IGNORED * (tag[1] in names), text)


def _read_options(fields: Fields) -> TranslationOptions:
    for name, tolerated in _TOLERATED.items():
        if fields.get(name) and fields[name] not in tolerated:
            but = f", except as {' or '.join(tolerated)}" if tolerated else ""
            raise InvalidRequestError(f"this server does not support {name}{but}")
    source, target = fields.get("source_lang") or AUTO, fields.get("target_lang")
    if not (isinstance(source, str) and isinstance(target, str) and target):
        raise InvalidRequestError("target_lang, and source_lang if it is given, must be languages")
    if (format := fields.get("tag_handling") or "text") not in ("text", "html", "xml"):
        raise InvalidRequestError("tag_handling must be html or xml")
    return TranslationOptions(
        source_language=source.lower(),
        target_language=target,
        format=format,
        split_sentences=str(fields.get("split_sentences")).lower() not in ("0", "false"),
    )


@dataclass(frozen=True)
class _Encoder:
    source_language: str
    billed_characters: list[int] | None

    def __call__(self, translations: list[Translation]) -> bytes:
        if self.source_language == AUTO:
            refuse_if_no_model_fits(translations)
        rows: list[dict[str, object]] = [
            {
                "detected_source_language": _code(each.detected_language or self.source_language),
                "text": each.text.replace(_IGNORED, ""),
            }
            for each in translations
        ]
        for row, count in zip(rows, self.billed_characters or (), strict=False):
            row["billed_characters"] = count
        return to_json({"translations": rows})


def _code(language: str) -> str:
    """A source language has neither script nor region."""
    return {"no": "NB"}.get(base := base_language(language), base.upper())


def _encode_languages(languages: Languages, as_targets: bool) -> bytes:
    if not as_targets:
        codes = {_code(source) for source, targets in languages.items() if targets}
        return to_json([{"language": each, "name": language_name(each)} for each in sorted(codes)])
    tags = {standard_tag(each).upper() for targets in languages.values() for each in targets}
    codes = {variant for each in tags for variant in _VARIANTS.get(each, [each])}
    return to_json(
        [
            {"language": each, "name": language_name(each), "supports_formality": False}
            for each in sorted(codes)
        ]
    )
