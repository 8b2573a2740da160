"""The RPCs that both clients make: each one's request, and how its response is read."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import (
    Detection,
    ModelInfo,
    TargetScore,
    Translation,
    TranslationOptions,
    as_strings,
)
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire

Item = TypeVar("Item")

# A longer list is sent in several RPCs, each well within a server's default limits.
MAX_TEXTS, MAX_CHARACTERS = 5000, 500_000

_SURROGATE = re.compile("[\ud800-\udfff]")


class Rpc(NamedTuple, Generic[Item]):
    method: str
    request: Any
    decode: Callable[[Any], list[Item]]
    first_text: int = 0  # the index of its first text in the caller's list
    all_texts: int = 1  # the length of that list


def translate(texts: Iterable[str], options: dict[str, Any]) -> list[Rpc[Translation]]:
    fields = vars(TranslationOptions(**options))
    return _build("Translate", pb.TranslateRequest, wire.decode_translations, fields, texts=texts)


def stream_message(text: str, options: dict[str, Any]) -> pb.TranslateStreamRequest:
    return pb.TranslateStreamRequest(request=translate([text], options)[0].request)


def score(
    sources: Iterable[str], targets: Iterable[str], options: dict[str, Any]
) -> list[Rpc[TargetScore]]:
    lists = {"sources": sources, "targets": targets}
    return _build("Score", pb.ScoreRequest, wire.decode_scores, options, **lists)


def detect(texts: Iterable[str]) -> list[Rpc[Detection]]:
    return _build("Detect", pb.DetectRequest, wire.decode_detections, {}, texts=texts)


def list_models() -> list[Rpc[ModelInfo]]:
    return [Rpc("ListModels", pb.ListModelsRequest(), wire.decode_models)]


def _build(
    method: str,
    kind: Callable[..., Any],
    decode: Callable[[Any], list[Item]],
    options: dict[str, Any],
    **given: Iterable[str],
) -> list[Rpc[Item]]:
    lists = {name: as_strings(name, texts) for name, texts in given.items()}
    count = max(map(len, lists.values()))
    try:
        return [
            Rpc(
                method,
                kind(**{n: lists[n][part] for n in lists}, **options),
                decode,
                part.start,
                count,
            )
            for part in _parts(list(lists.values()))
        ]
    except (TypeError, ValueError) as error:  # protocol buffers do not say which text is wrong
        for index, text in (each for texts in lists.values() for each in enumerate(texts)):
            if _SURROGATE.search(text):
                raise InvalidRequestError("a lone surrogate is not text").in_text(
                    index, count
                ) from None
        raise InvalidRequestError(f"the request cannot be sent: {error}") from None


def _parts(lists: list[list[str]]) -> Iterator[slice]:
    """Lists of unequal lengths end in one part, for the server to refuse."""
    start = characters = 0
    for index, texts in enumerate(zip(*lists, strict=False)):
        characters += (length := sum(map(len, texts)))
        if index > start and (index - start == MAX_TEXTS or characters > MAX_CHARACTERS):
            yield slice(start, index)
            start, characters = index, length
    yield slice(start, None)


def refuse_one_string(texts: object) -> None:
    if isinstance(texts, str):  # which a stream would send letter by letter
        as_strings("texts", texts)
