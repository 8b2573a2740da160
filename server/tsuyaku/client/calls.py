"""The calls that both clients make: each one's request, and how its response is read."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire

Result = TypeVar("Result")
Request = TypeVar("Request", pb.TranslateRequest, pb.ScoreRequest, pb.DetectRequest)


class Call(NamedTuple, Generic[Result]):
    method: str
    request: Any
    decode: Callable[[Any], Result]


class Calls(NamedTuple):
    default_model: str | None

    def translate(self, texts: Sequence[str], options: dict[str, Any]) -> Call[list[Translation]]:
        fields = vars(TranslationOptions(**self.with_model(options)))
        request = _build(pb.TranslateRequest, {"texts": texts}, fields)
        return Call("Translate", request, wire.decode_translations)

    def stream_message(self, text: str, options: dict[str, Any]) -> pb.TranslateStreamRequest:
        return pb.TranslateStreamRequest(request=self.translate([text], options).request)

    def score(
        self, sources: Sequence[str], targets: Sequence[str], options: dict[str, Any]
    ) -> Call[list[TargetScore]]:
        lists = {"sources": sources, "targets": targets}
        request = _build(pb.ScoreRequest, lists, self.with_model(options))
        return Call("Score", request, wire.decode_scores)

    def detect(self, texts: Sequence[str]) -> Call[list[Detection]]:
        request = _build(pb.DetectRequest, {"texts": texts}, {})
        return Call("Detect", request, wire.decode_detections)

    def list_models(self) -> Call[list[ModelInfo]]:
        return Call("ListModels", pb.ListModelsRequest(), wire.decode_models)

    def with_model(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"model": options.get("model") or self.default_model}


def refuse_one_string(name: str, texts: object) -> None:
    if isinstance(texts, str):  # which would be sent letter by letter
        raise InvalidRequestError(f"{name} must be a list of strings, not one string")


def _build(kind: type[Request], lists: dict[str, Any], options: dict[str, Any]) -> Request:
    for name, texts in lists.items():
        refuse_one_string(name, texts)
    try:
        return kind(**lists, **options)
    except (TypeError, ValueError) as error:
        for name, texts in lists.items():
            _check_each(name, texts)
        raise InvalidRequestError(f"the request cannot be sent: {error}") from None


def _check_each(name: str, texts: object) -> None:
    """Protocol buffers refuse a list without saying which of its items is wrong."""
    if not isinstance(texts, Sequence):
        return
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            reason = f"{name} must be strings, not {type(text).__name__}"
        elif any("\ud800" <= character <= "\udfff" for character in text):
            reason = "a lone surrogate is not text"
        else:
            continue
        raise InvalidRequestError(reason).in_text(index, len(texts))
