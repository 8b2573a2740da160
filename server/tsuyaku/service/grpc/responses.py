"""Each response as bytes. They are functions of a module, so that a worker can be sent them."""

from tsuyaku.files.writing import FileWarning
from tsuyaku.messages import Detection, TargetScore, Translation
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire


def translations(results: list[Translation]) -> bytes:
    return wire.encode_translations(results).SerializeToString()


def streamed(results: list[Translation]) -> bytes:
    response = wire.encode_translations(results)
    return pb.TranslateStreamResponse(response=response).SerializeToString()


def document(content: bytes, warnings: list[FileWarning]) -> bytes:
    return wire.encode_document(content, warnings).SerializeToString()


def detections(results: list[Detection]) -> bytes:
    return wire.encode_detections(results).SerializeToString()


def scores(results: list[TargetScore], model: str) -> bytes:
    return wire.encode_scores(results, model).SerializeToString()
