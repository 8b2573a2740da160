"""LibreTranslate's request and responses, with a few fields of our own."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from tsuyaku.messages import ModelInfo, Translation, TranslationOptions

# Its clients show these. A code that is not here stands for itself.
_NAMES = {
    "ar": "Arabic", "bg": "Bulgarian", "bn": "Bengali", "ca": "Catalan", "cs": "Czech",
    "da": "Danish", "de": "German", "el": "Greek", "en": "English", "es": "Spanish",
    "et": "Estonian", "fa": "Persian", "fi": "Finnish", "fr": "French", "he": "Hebrew",
    "hi": "Hindi", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese",
    "ko": "Korean", "lt": "Lithuanian", "lv": "Latvian", "nl": "Dutch", "no": "Norwegian",
    "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian", "sk": "Slovak",
    "sl": "Slovenian", "sv": "Swedish", "th": "Thai", "tr": "Turkish", "uk": "Ukrainian",
    "ur": "Urdu", "vi": "Vietnamese", "zh": "Chinese",
}  # fmt: skip


class TranslateBody(BaseModel):
    """Unknown fields are ignored, as LibreTranslate ignores them."""

    q: str | list[str]
    source: str | None = None
    target: str | None = None
    format: str | None = None
    alternatives: int | None = None

    model: str | None = None
    glossary: dict[str, str] = {}
    split_sentences: bool = True
    beam_size: int | None = None
    exact_beam: bool = False
    length_penalty: float | None = None
    alignments: bool = False

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q

    def options(self) -> TranslationOptions:
        return TranslationOptions(
            source_language=None if self.source == "auto" else self.source or None,
            target_language=self.target or None,
            format=self.format or "text",
            glossary=self.glossary,
            split_sentences=self.split_sentences,
            beam_size=self.beam_size,
            exact_beam=self.exact_beam,
            length_penalty=self.length_penalty,
            alternatives=self.alternatives or 0,
            alignments=self.alignments,
        )

    def response(self, translations: list[Translation], source: str) -> dict[str, Any]:
        """Each field holds a list if `q` is a list."""
        fields: dict[str, list[Any]] = {
            "translatedText": [each.text for each in translations],
            "warnings": [each.warnings for each in translations],
        }
        if self.source == "auto":  # not detected: it is the only source that the target has
            fields["detectedLanguage"] = [{"language": source, "confidence": 0}] * len(translations)
        if self.alternatives:
            fields["alternatives"] = [[a.text for a in each.alternatives] for each in translations]
        if self.alignments:
            fields["alignments"] = [list(map(vars, each.word_alignments)) for each in translations]
        return {name: v[0] for name, v in fields.items()} if isinstance(self.q, str) else fields


def list_languages(models: Iterable[ModelInfo]) -> list[dict[str, Any]]:
    """Sources and targets alike, since clients look a target up in this list."""
    targets: dict[str, list[str]] = {}
    pairs = dict.fromkeys(pair for model in models for pair in model.language_pairs)
    for source, target in pairs:
        targets.setdefault(source, []).append(target)
        targets.setdefault(target, [])
    return [
        {"code": code, "name": _NAMES.get(code, code), "targets": codes}
        for code, codes in targets.items()
    ]
