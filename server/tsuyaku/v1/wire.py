"""Between the Python values of messages.py and the protocol buffers that carry them."""

from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from tsuyaku.messages import (
    Alignment,
    Alternative,
    Detection,
    ModelInfo,
    SentenceWarning,
    TargetScore,
    Translation,
    TranslationOptions,
    TranslationWarning,
)
from tsuyaku.v1 import translation_pb2 as pb

if TYPE_CHECKING:
    from tsuyaku.files.writing import FileWarning

_OPTION_NAMES = frozenset(field.name for field in fields(TranslationOptions))
_WARNING_NUMBERS: dict[TranslationWarning, Any] = {
    warning: pb.TranslationWarning.Value(f"TRANSLATION_WARNING_{warning.name}")
    for warning in TranslationWarning
}
# A newer server may send warnings that this release has no name for, and they are left out.
_WARNINGS = {number: warning for warning, number in _WARNING_NUMBERS.items()}


def decode_options(request: pb.TranslateRequest | pb.ScoreRequest) -> TranslationOptions:
    """The fields that the request sets. The others keep their defaults."""
    given = {f.name: value for f, value in request.ListFields() if f.name in _OPTION_NAMES}
    return TranslationOptions(**given)


def encode_translations(translations: Iterable[Translation]) -> pb.TranslateResponse:
    response = pb.TranslateResponse()
    for translation in translations:
        message = response.translations.add(
            text=translation.text, score=translation.score, models=translation.models
        )
        if translation.models and not response.model:
            response.model = translation.models[0]
        if translation.detected_language:
            message.detected_language = translation.detected_language
            message.detection_confidence = translation.detection_confidence
        for alternative in translation.alternatives:
            message.alternatives.add(**vars(alternative))
        for warning in translation.warnings:
            message.warnings.append(_WARNING_NUMBERS[warning])
        for located in translation.sentence_warnings:
            message.sentence_warnings.add(**_warning_fields(located))
        for alignment in translation.sentence_alignments:
            message.sentence_alignments.add(**vars(alignment))
        for alignment in translation.word_alignments:
            message.word_alignments.add(**vars(alignment))
    return response


def decode_translations(response: pb.TranslateResponse) -> list[Translation]:
    return [_decode_translation(message) for message in response.translations]


def _decode_translation(message: pb.Translation) -> Translation:
    # Only the fields that are set, since most translations have just a text, a score and a model.
    given = {field.name: _decode_field(field.name, value) for field, value in message.ListFields()}
    return Translation(**{"text": "", **given})


def _decode_field(name: str, value: Any) -> Any:
    match name:
        case "models":
            return tuple(value)
        case "alternatives":
            return tuple(Alternative(each.text, each.score, *_ranges(each)) for each in value)
        case "warnings":
            return tuple(_WARNINGS[number] for number in value if number in _WARNINGS)
        case "sentence_warnings":
            known = (each for each in value if each.warning in _WARNINGS)
            return tuple(SentenceWarning(_WARNINGS[each.warning], *_ranges(each)) for each in known)
        case "sentence_alignments" | "word_alignments":
            return tuple(Alignment(*_ranges(each)) for each in value)
    return value


def _ranges(message: Any) -> tuple[int, int, int, int]:
    return message.source_start, message.source_end, message.target_start, message.target_end


def _warning_fields(located: "SentenceWarning | FileWarning") -> dict[str, Any]:
    return vars(located) | {"warning": _WARNING_NUMBERS[located.warning]}


def encode_document(
    content: bytes, warnings: Iterable["FileWarning"]
) -> pb.TranslateDocumentResponse:
    return pb.TranslateDocumentResponse(content=content, warnings=map(_warning_fields, warnings))


def decode_document(response: pb.TranslateDocumentResponse) -> tuple[bytes, list["FileWarning"]]:
    from tsuyaku.files.writing import FileWarning  # a client that sends no file goes without

    warnings = [
        FileWarning(_WARNINGS[each.warning], each.sentence, each.line or None, each.key or None)
        for each in response.warnings
        if each.warning in _WARNINGS
    ]
    return response.content, warnings


def encode_detections(detections: Iterable[Detection]) -> pb.DetectResponse:
    return pb.DetectResponse(detections=map(vars, detections))


def decode_detections(response: pb.DetectResponse) -> list[Detection]:
    return [Detection(each.language, each.confidence) for each in response.detections]


def encode_scores(scores: Iterable[TargetScore], model: str) -> pb.ScoreResponse:
    return pb.ScoreResponse(scores=map(vars, scores), model=model)


def decode_scores(response: pb.ScoreResponse) -> list[TargetScore]:
    return [TargetScore(one.score, one.log_probability, one.tokens) for one in response.scores]


def encode_models(models: Iterable[ModelInfo]) -> pb.ListModelsResponse:
    response = pb.ListModelsResponse()
    for model in models:
        message = response.models.add(
            name=model.name,
            device=model.device,
            precision=model.precision,
            source_languages=model.source_languages,
            target_languages=model.target_languages,
            version=model.version,
        )
        for source, target in model.language_pairs:
            message.language_pairs.add(source=source, target=target)
    return response


def decode_models(response: pb.ListModelsResponse) -> list[ModelInfo]:
    return [
        ModelInfo(
            model.name,
            tuple((pair.source, pair.target) for pair in model.language_pairs),
            model.device,
            model.precision,
            tuple(model.source_languages),
            tuple(model.target_languages),
            model.version,
        )
        for model in response.models
    ]
