"""Between the Python values of messages.py and the protocol buffers that carry them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from tsuyaku.messages import (
    Alignment,
    Alternative,
    ModelInfo,
    TargetScore,
    Translation,
    TranslationOptions,
    TranslationWarning,
)
from tsuyaku.v1 import translation_pb2 as pb

_OPTION_NAMES = frozenset(field.name for field in fields(TranslationOptions))
_WARNING_NUMBERS: dict[TranslationWarning, Any] = {
    warning: pb.TranslationWarning.Value(f"TRANSLATION_WARNING_{warning.name}")
    for warning in TranslationWarning
}
_WARNINGS = {number: warning for warning, number in _WARNING_NUMBERS.items()}


def decode_options(request: pb.TranslateRequest | pb.ScoreRequest) -> TranslationOptions:
    """The fields that the request sets. The others keep their defaults."""
    given = {f.name: value for f, value in request.ListFields() if f.name in _OPTION_NAMES}
    return TranslationOptions(**given)


def encode_translations(translations: Iterable[Translation], model: str) -> pb.TranslateResponse:
    response = pb.TranslateResponse(model=model)
    for translation in translations:
        message = response.translations.add(text=translation.text, score=translation.score)
        for alternative in translation.alternatives:
            message.alternatives.add(**vars(alternative))
        for warning in translation.warnings:
            message.warnings.append(_WARNING_NUMBERS[warning])
        for alignment in translation.sentence_alignments:
            message.sentence_alignments.add(**vars(alignment))
        for alignment in translation.word_alignments:
            message.word_alignments.add(**vars(alignment))
    return response


def decode_translations(response: pb.TranslateResponse) -> list[Translation]:
    return [
        Translation(
            message.text,
            message.score,
            tuple(Alternative(other.text, other.score) for other in message.alternatives),
            # A newer server may have warnings that this release has no name for.
            tuple(_WARNINGS[number] for number in message.warnings if number in _WARNINGS),
            _decode_alignments(message.sentence_alignments),
            _decode_alignments(message.word_alignments),
        )
        for message in response.translations
    ]


def _decode_alignments(messages: Sequence[pb.Alignment]) -> tuple[Alignment, ...]:
    return tuple(
        Alignment(
            message.source_start, message.source_end, message.target_start, message.target_end
        )
        for message in messages
    )


def encode_scores(scores: Iterable[TargetScore], model: str) -> pb.ScoreResponse:
    return pb.ScoreResponse(scores=[vars(score) for score in scores], model=model)


def decode_scores(response: pb.ScoreResponse) -> list[TargetScore]:
    return [TargetScore(one.score, one.log_probability, one.tokens) for one in response.scores]


def encode_models(models: Iterable[ModelInfo]) -> pb.ListModelsResponse:
    response = pb.ListModelsResponse()
    for model in models:
        message = response.models.add(
            name=model.name, device=model.device, precision=model.precision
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
        )
        for model in response.models
    ]
