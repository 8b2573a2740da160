"""From a request's body to its fields: JSON, a URL-encoded form or a multipart form.

Each parser works in steps, so that a large body neither holds the GIL nor outlasts its request.
"""

import asyncio
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from itertools import islice
from threading import Event
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes

import pydantic_core
from python_multipart import FormParser
from python_multipart.multipart import Field, File, parse_options_header

from tsuyaku.errors import InvalidRequestError
from tsuyaku.service.admission import Admission

T = TypeVar("T")

LIST_FIELDS = {"q", "file", "column", "exclude"}  # of any other, the last value counts
STEP_BYTES = 64 * 1024
_JSON_OBJECT = re.compile(rb"\s*+\{")
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{,]', re.DOTALL)  # a string, or a separator
_PERCENT_ENCODED_STEP = re.compile(rb"(?:%?[^%]*+){1,16384}+")


class UploadedFile(NamedTuple):
    name: str
    data: bytes


class BodyParser:
    def __init__(self, admission: Admission) -> None:
        self.stop = Event()
        self._admission = admission

    def parse(self, body: bytes, content_type: str) -> dict[str, Any]:
        kind, parameters = parse_options_header(content_type)
        body = body.removeprefix(BOM_UTF8)
        try:
            if kind.lower() == b"multipart/form-data":
                return _gather(self._parse_multipart(body, parameters.get(b"boundary")))
            if _JSON_OBJECT.match(body):  # whatever its type, since `curl -d` calls JSON a form
                return self._parse_json(body)
            if b"json" in kind.lower() and body:
                raise ValueError("expected a JSON object")
            return _gather(self._parse_form(body))
        except ValueError as error:
            raise InvalidRequestError(f"the request is malformed: {error}") from None

    def _parse_json(self, body: bytes) -> dict[str, Any]:
        # Millions of tiny values would take seconds to build, and thirty times their bytes.
        limit = self._admission.max_values
        if len(body) > limit:
            tokens = islice(self._until_stopped(_JSON_TOKEN.finditer(body)), limit + 1)
            self._admission.check_values(sum(1 for _ in tokens))
        return pydantic_core.from_json(body)

    def _parse_form(self, body: bytes) -> list[tuple[str, Any]]:
        self._admission.check_values(body.count(b"&"))
        fields = (field.partition(b"=") for field in body.split(b"&") if field)
        return [(self._unquote(name), self._unquote(value)) for name, _, value in fields]

    def _unquote(self, encoded: bytes) -> str:
        """Bytes that are not UTF-8 are refused, where most parsers would replace them."""
        steps = self._until_stopped(_PERCENT_ENCODED_STEP.finditer(encoded.replace(b"+", b" ")))
        return b"".join(unquote_to_bytes(step[0]) for step in steps).decode()

    def _parse_multipart(self, body: bytes, boundary: bytes | None) -> list[tuple[str, Any]]:
        parts: list[Field | File] = []
        ended = Event()
        config = {"MAX_MEMORY_FILE_SIZE": len(body) + 1}
        parser = FormParser(
            "multipart/form-data", parts.append, parts.append, ended.set, boundary, config=config
        )
        for start in self._until_stopped(range(0, len(body), STEP_BYTES)):
            parser.write(body[start : start + STEP_BYTES])
            self._admission.check_values(len(parts))
        if not ended.is_set():
            raise ValueError("the form has no closing boundary")
        return [((part.field_name or b"").decode(), _read_part(part)) for part in parts]

    def _until_stopped(self, steps: Iterable[T]) -> Iterator[T]:
        for step in steps:
            if self.stop.is_set():
                raise asyncio.CancelledError
            yield step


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
