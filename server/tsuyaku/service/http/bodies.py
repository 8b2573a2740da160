"""From a request's body to its fields: JSON, a URL-encoded form or a multipart form.

Each parser works in steps, so that a large body neither holds the GIL nor outlasts its request.
"""

import re
from codecs import BOM_UTF8
from itertools import islice
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

import pydantic_core
from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.errors import InvalidRequestError
from tsuyaku.service.admission import Admission

LIST_FIELDS = {"q", "text", "file", "column", "exclude"}  # of any other, the last value counts
STEP_BYTES = 64 * 1024
_JSON_OBJECT = re.compile(rb"\s*+\{")
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{,]', re.DOTALL)  # a string, or a separator
_PERCENT_ENCODED_STEP = re.compile(rb"(?:%?[^%]*+){1,16384}+")


class UploadedFile(NamedTuple):
    name: str
    data: bytes


def parse_body(body: bytes, content_type: str, admission: Admission) -> dict[str, Any]:
    kind, parameters = parse_options_header(content_type)
    body = body.removeprefix(BOM_UTF8)
    try:
        if kind.lower() == b"multipart/form-data":
            return _gather(_parse_multipart(body, parameters.get(b"boundary"), admission))
        if _JSON_OBJECT.match(body):  # whatever its type, since `curl -d` calls JSON a form
            return _parse_json(body, admission)
        if b"json" in kind.lower() and body:
            raise ValueError("expected a JSON object")
        admission.check_values(body.count(b"&"))
        fields = (field.partition(b"=") for field in body.split(b"&") if field)
        return _gather([(_unquote(name), _unquote(value)) for name, _, value in fields])
    except ValueError as error:
        raise InvalidRequestError(f"the request is malformed: {error}") from None


def _parse_json(body: bytes, admission: Admission) -> dict[str, Any]:
    # Millions of tiny values would take seconds to build, and thirty times their bytes.
    if len(body) > admission.max_values:
        tokens = islice(_JSON_TOKEN.finditer(body), admission.max_values + 1)
        admission.check_values(sum(1 for _ in tokens))
    return pydantic_core.from_json(body)


def _unquote(encoded: bytes) -> str:
    """Bytes that are not UTF-8 are refused, where most parsers would replace them."""
    decoded = bytearray()
    for step in _PERCENT_ENCODED_STEP.finditer(encoded.replace(b"+", b" ")):
        raise_if_cancelled()
        decoded += unquote_to_bytes(step[0])
    return decoded.decode()


def _parse_multipart(
    body: bytes, boundary: bytes | None, admission: Admission
) -> list[tuple[str, Any]]:
    parts: list[Field | File] = []
    ended = Event()
    config = {"MAX_MEMORY_FILE_SIZE": len(body) + 1}
    parser = FormParser(
        "multipart/form-data", parts.append, parts.append, ended.set, boundary, config=config
    )
    for start in range(0, len(body), STEP_BYTES):
        raise_if_cancelled()
        parser.write(body[start : start + STEP_BYTES])
        admission.check_values(len(parts))
    if not ended.is_set():
        raise ValueError("the form has no closing boundary")
    return [((part.field_name or b"").decode(), _read_part(part)) for part in parts]


def _read_part(part: Field | File) -> str | UploadedFile:
    if isinstance(part, Field):
        return (part.value or b"").decode()
    part.file_object.seek(0)
    return UploadedFile((part.file_name or b"").decode(errors="replace"), part.file_object.read())


def _gather(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, list[Any]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return {
        name: values if len(values) > 1 and name in LIST_FIELDS else values[-1]
        for name, values in fields.items()
    }
