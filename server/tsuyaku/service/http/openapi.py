"""The OpenAPI description of our own routes. DeepL and Google publish those of theirs."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from tsuyaku.messages import TranslationOptions
from tsuyaku.service.http.libretranslate import FIELD_OF_OPTION

Schema = dict[str, Any]

_STRING, _NUMBER = {"type": "string"}, {"type": "number"}


@cache
def describe_api() -> bytes:
    derived = TypeAdapter(TranslationOptions).json_schema()["properties"]
    options = {FIELD_OF_OPTION[name]: schema for name, schema in derived.items()}
    detection = _object(language=_STRING, confidence=_NUMBER)
    results = {
        "translatedText": _STRING,
        "detectedLanguage": detection,
        **dict.fromkeys(("warnings", "models", "alternatives"), _list(_STRING)),
        **dict.fromkeys(
            ("sentenceWarnings", "alternativeDetails", "sentences", "alignments"), _list(_object())
        ),
    }
    file = {"file": {"contentMediaType": "application/octet-stream"}, "encoding": _STRING}
    file_fields = options | file | dict.fromkeys(("column", "exclude"), _list(_STRING))
    texts = _one_or_many(_STRING)
    paths = {
        "/translate": _post(
            "Translates texts. Each field of the response is a list if q is one.",
            _object("q", q=texts, **options),
            _object(
                "translatedText", **{name: _one_or_many(each) for name, each in results.items()}
            ),
        ),
        "/detect": _post("Tells each text's language.", _object("q", q=texts), _list(detection)),
        "/pieces": _post(
            "Cuts a long plain text into pieces that translate as they do within the whole.",
            _object("q", q=_STRING, source=_STRING, target=_STRING),
            _list(_object(q=_STRING, source={"type": ["string", "null"]})),
        ),
        "/translate_file": _post(
            "Translates a file, and gives a link to the result.",
            _object("file", **file_fields),
            _object("translatedFileUrl", translatedFileUrl=_STRING, warnings=_list(_object())),
            "multipart/form-data",
        ),
        "/languages": _get(
            "Lists the languages.",
            _list(_object(code=_STRING, name=_STRING, targets=_list(_STRING))),
        ),
        "/health": _get("Answers 503 unless the server is ready.", _object(status=_STRING)),
    }
    return to_json(
        {
            "openapi": "3.1.0",
            "info": {"title": "tsuyaku", "version": version("tsuyaku")},
            "paths": paths,
            "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        }
    )


def _post(
    summary: str, request: Schema, response: Schema, kind: str = "application/json"
) -> Schema:
    body = {"required": True, "content": {kind: {"schema": request}}}
    operation = _get(summary, response)["get"]
    return {"post": operation | {"requestBody": body, "security": [{}, {"key": []}]}}


def _get(summary: str, response: Schema) -> Schema:
    outcomes = {"200": ("Success", response), "default": ("Failure", _object(error=_STRING))}
    responses = {
        status: {"description": description, "content": {"application/json": {"schema": schema}}}
        for status, (description, schema) in outcomes.items()
    }
    return {"get": {"summary": summary, "responses": responses}}


def _object(*required: str, **properties: object) -> Schema:
    return {"type": "object", "required": list(required), "properties": properties}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _one_or_many(item: Schema) -> Schema:
    return {"anyOf": [item, _list(item)]}
