"""LibreTranslate's requests and responses, with a few fields of our own."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.files.formats import FORMATS
from tsuyaku.messages import AUTO, Detection, Translation, TranslationOptions, TranslationWarning
from tsuyaku.pipeline.requests.pieces import TextPiece
from tsuyaku.service.http.endpoints import Dialect
from tsuyaku.service.settings import ServerSettings
from tsuyaku.service.statuses import CallError
from tsuyaku.text.languages import language_name
from tsuyaku_export.errors import describe_invalid

Languages = Mapping[str, Sequence[str]]  # targets by source

# Every option is a field of the request, under its own name unless LibreTranslate has another.
_RENAMED = {"source_language": "source", "target_language": "target"}
FIELD_OF_OPTION = {
    option.name: _RENAMED.get(option.name, option.name)
    for option in dataclasses.fields(TranslationOptions)
}
_OPTIONS = TypeAdapter(TranslationOptions)
_SUFFIXES = [
    f".{suffix}"
    for format in FORMATS.values()
    if not format.needs_disk
    for suffix in format.suffixes
]
TYPING_PAUSE_MILLISECONDS = 500  # that LibreTranslate's front ends wait before they translate


def _describe_error(error: CallError) -> tuple[int, object]:
    return error.http_status, {"error": str(error)} | (
        {"columns": error.columns} if error.columns else {}
    )


DIALECT = Dialect("api_key", _describe_error)


def read_options(fields: Mapping[str, Any]) -> TranslationOptions:
    """Unknown fields are ignored, as LibreTranslate ignores them. An empty one has its default."""
    given = {
        option: fields[name]
        for option, name in FIELD_OF_OPTION.items()
        if fields.get(name) not in (None, "")
    }
    try:
        return _OPTIONS.validate_python(given)
    except ValidationError as error:
        raise InvalidRequestError(describe_invalid(error)) from None


def read_strings(fields: Mapping[str, Any], name: str, *, required: bool = False) -> list[str]:
    """A field that holds a string or a list of them."""
    value = fields.get(name, None if required else [])
    strings = value if isinstance(value, list) else [value]
    for index, each in enumerate(strings):
        if not isinstance(each, str):
            fault = f", and item {index + 1} is not one" if strings is value else ""
            raise InvalidRequestError(f"{name} must be a string or a list of strings{fault}")
    return strings


@dataclass(frozen=True)
class TranslationEncoder:
    """Makes the response of /translate. Each field holds a list if `q` was a list."""

    is_list: bool
    detected: bool
    alternatives: bool
    alignments: bool

    def __call__(self, translations: list[Translation]) -> bytes:
        if self.detected:
            refuse_if_no_model_fits(translations)
        rows = [self._fields(translation) for translation in translations]
        if not self.is_list:
            return to_json(rows[0])
        return to_json(
            {name: [row[name] for row in rows] for name in self._fields(Translation(""))}
        )

    def _fields(self, translation: Translation) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "translatedText": translation.text,
            "warnings": translation.warnings,
            "sentenceWarnings": list(map(vars, translation.sentence_warnings)),
            "models": translation.models,
        }
        if self.detected:
            language = translation.detected_language or "und"
            fields["detectedLanguage"] = _detection(language, translation.detection_confidence)
        if self.alternatives:
            fields["alternatives"] = [each.text for each in translation.alternatives]
            fields["alternativeDetails"] = [
                {name: value for name, value in vars(each).items() if name != "text"}
                for each in translation.alternatives
            ]
        if self.alignments:
            fields["sentences"] = list(map(vars, translation.sentence_alignments))
            fields["alignments"] = list(map(vars, translation.word_alignments))
        return fields


def refuse_if_no_model_fits(translations: list[Translation]) -> None:
    """Other engines' clients show no warnings, and would pass the source off as translated."""
    if translations and all(
        not each.models and TranslationWarning.UNTRANSLATED in each.warnings
        for each in translations
    ):
        language = language_name(translations[0].detected_language or "und")
        raise NotFoundError(
            f"the text seems to be in {language}, "
            "which this server cannot translate into the target language"
        )


def encode_pieces(pieces: list[TextPiece]) -> bytes:
    return to_json([{"q": text, "source": language} for text, language in pieces])


def encode_detections(detections: list[Detection]) -> bytes:
    """A list even for one text, where LibreTranslate lists candidates."""
    return to_json([_detection(each.language, each.confidence) for each in detections])


def _detection(language: str, confidence: float) -> dict[str, Any]:
    return {"language": language, "confidence": round(100 * confidence, 1)}


def encode_languages(languages: Languages) -> bytes:
    """Sources and targets alike, since clients look a target up in this list."""
    codes = dict.fromkeys([*languages, *(code for each in languages.values() for code in each)])
    return to_json([_language(code) | {"targets": languages.get(code, [])} for code in codes])


def encode_frontend_settings(settings: ServerSettings, languages: Languages) -> bytes:
    target = next(code for targets in languages.values() for code in targets)
    return to_json(
        {
            "apiKeys": settings.needs_key,
            "keyRequired": settings.needs_key,
            "charLimit": settings.max_characters,
            "fileSizeLimit": settings.max_message_bytes,
            "frontendTimeout": TYPING_PAUSE_MILLISECONDS,
            "suggestions": False,
            "filesTranslation": True,
            "supportedFilesFormat": _SUFFIXES,
            "language": {
                "source": {"code": AUTO, "name": "Auto Detect"},
                "target": _language(target),
            },
        }
    )


def _language(code: str) -> dict[str, Any]:
    return {"code": code, "name": language_name(code)}
