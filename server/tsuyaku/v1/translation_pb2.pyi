from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class TranslationWarning(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRANSLATION_WARNING_UNSPECIFIED: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_LENGTH_LIMIT: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_LOOP_STOPPED: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_NUMBER_CHANGED: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_LOW_CONFIDENCE: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_UNTRANSLATED: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_WITHHELD: _ClassVar[TranslationWarning]
    TRANSLATION_WARNING_OMITTED: _ClassVar[TranslationWarning]
TRANSLATION_WARNING_UNSPECIFIED: TranslationWarning
TRANSLATION_WARNING_LENGTH_LIMIT: TranslationWarning
TRANSLATION_WARNING_LOOP_STOPPED: TranslationWarning
TRANSLATION_WARNING_NUMBER_CHANGED: TranslationWarning
TRANSLATION_WARNING_LOW_CONFIDENCE: TranslationWarning
TRANSLATION_WARNING_UNTRANSLATED: TranslationWarning
TRANSLATION_WARNING_WITHHELD: TranslationWarning
TRANSLATION_WARNING_OMITTED: TranslationWarning

class TranslateRequest(_message.Message):
    __slots__ = ("texts", "source_language", "target_language", "model", "format", "glossary", "split_sentences", "beam_size", "exact_beam", "length_penalty", "alternatives", "alignments", "plural_count", "text_type")
    class GlossaryEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    GLOSSARY_FIELD_NUMBER: _ClassVar[int]
    SPLIT_SENTENCES_FIELD_NUMBER: _ClassVar[int]
    BEAM_SIZE_FIELD_NUMBER: _ClassVar[int]
    EXACT_BEAM_FIELD_NUMBER: _ClassVar[int]
    LENGTH_PENALTY_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    PLURAL_COUNT_FIELD_NUMBER: _ClassVar[int]
    TEXT_TYPE_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    source_language: str
    target_language: str
    model: str
    format: str
    glossary: _containers.ScalarMap[str, str]
    split_sentences: bool
    beam_size: int
    exact_beam: bool
    length_penalty: float
    alternatives: int
    alignments: bool
    plural_count: int
    text_type: str
    def __init__(self, texts: _Optional[_Iterable[str]] = ..., source_language: _Optional[str] = ..., target_language: _Optional[str] = ..., model: _Optional[str] = ..., format: _Optional[str] = ..., glossary: _Optional[_Mapping[str, str]] = ..., split_sentences: _Optional[bool] = ..., beam_size: _Optional[int] = ..., exact_beam: _Optional[bool] = ..., length_penalty: _Optional[float] = ..., alternatives: _Optional[int] = ..., alignments: _Optional[bool] = ..., plural_count: _Optional[int] = ..., text_type: _Optional[str] = ...) -> None: ...

class TranslateResponse(_message.Message):
    __slots__ = ("translations", "model")
    TRANSLATIONS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    translations: _containers.RepeatedCompositeFieldContainer[Translation]
    model: str
    def __init__(self, translations: _Optional[_Iterable[_Union[Translation, _Mapping]]] = ..., model: _Optional[str] = ...) -> None: ...

class Translation(_message.Message):
    __slots__ = ("text", "score", "alternatives", "warnings", "sentence_alignments", "word_alignments", "sentence_warnings", "detected_language", "detection_confidence", "models")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_ALIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    WORD_ALIGNMENTS_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_WARNINGS_FIELD_NUMBER: _ClassVar[int]
    DETECTED_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    DETECTION_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    text: str
    score: float
    alternatives: _containers.RepeatedCompositeFieldContainer[Alternative]
    warnings: _containers.RepeatedScalarFieldContainer[TranslationWarning]
    sentence_alignments: _containers.RepeatedCompositeFieldContainer[Alignment]
    word_alignments: _containers.RepeatedCompositeFieldContainer[Alignment]
    sentence_warnings: _containers.RepeatedCompositeFieldContainer[SentenceWarning]
    detected_language: str
    detection_confidence: float
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., score: _Optional[float] = ..., alternatives: _Optional[_Iterable[_Union[Alternative, _Mapping]]] = ..., warnings: _Optional[_Iterable[_Union[TranslationWarning, str]]] = ..., sentence_alignments: _Optional[_Iterable[_Union[Alignment, _Mapping]]] = ..., word_alignments: _Optional[_Iterable[_Union[Alignment, _Mapping]]] = ..., sentence_warnings: _Optional[_Iterable[_Union[SentenceWarning, _Mapping]]] = ..., detected_language: _Optional[str] = ..., detection_confidence: _Optional[float] = ..., models: _Optional[_Iterable[str]] = ...) -> None: ...

class Alternative(_message.Message):
    __slots__ = ("text", "score", "source_start", "source_end", "target_start", "target_end")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_START_FIELD_NUMBER: _ClassVar[int]
    SOURCE_END_FIELD_NUMBER: _ClassVar[int]
    TARGET_START_FIELD_NUMBER: _ClassVar[int]
    TARGET_END_FIELD_NUMBER: _ClassVar[int]
    text: str
    score: float
    source_start: int
    source_end: int
    target_start: int
    target_end: int
    def __init__(self, text: _Optional[str] = ..., score: _Optional[float] = ..., source_start: _Optional[int] = ..., source_end: _Optional[int] = ..., target_start: _Optional[int] = ..., target_end: _Optional[int] = ...) -> None: ...

class SentenceWarning(_message.Message):
    __slots__ = ("warning", "source_start", "source_end", "target_start", "target_end")
    WARNING_FIELD_NUMBER: _ClassVar[int]
    SOURCE_START_FIELD_NUMBER: _ClassVar[int]
    SOURCE_END_FIELD_NUMBER: _ClassVar[int]
    TARGET_START_FIELD_NUMBER: _ClassVar[int]
    TARGET_END_FIELD_NUMBER: _ClassVar[int]
    warning: TranslationWarning
    source_start: int
    source_end: int
    target_start: int
    target_end: int
    def __init__(self, warning: _Optional[_Union[TranslationWarning, str]] = ..., source_start: _Optional[int] = ..., source_end: _Optional[int] = ..., target_start: _Optional[int] = ..., target_end: _Optional[int] = ...) -> None: ...

class Alignment(_message.Message):
    __slots__ = ("source_start", "source_end", "target_start", "target_end")
    SOURCE_START_FIELD_NUMBER: _ClassVar[int]
    SOURCE_END_FIELD_NUMBER: _ClassVar[int]
    TARGET_START_FIELD_NUMBER: _ClassVar[int]
    TARGET_END_FIELD_NUMBER: _ClassVar[int]
    source_start: int
    source_end: int
    target_start: int
    target_end: int
    def __init__(self, source_start: _Optional[int] = ..., source_end: _Optional[int] = ..., target_start: _Optional[int] = ..., target_end: _Optional[int] = ...) -> None: ...

class TranslateStreamRequest(_message.Message):
    __slots__ = ("request",)
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    request: TranslateRequest
    def __init__(self, request: _Optional[_Union[TranslateRequest, _Mapping]] = ...) -> None: ...

class TranslateStreamResponse(_message.Message):
    __slots__ = ("response", "error")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    response: TranslateResponse
    error: Error
    def __init__(self, response: _Optional[_Union[TranslateResponse, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class TranslateDocumentRequest(_message.Message):
    __slots__ = ("content", "name", "options", "format", "encoding", "columns", "exclude", "existing")
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_FIELD_NUMBER: _ClassVar[int]
    EXISTING_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    name: str
    options: TranslateRequest
    format: str
    encoding: str
    columns: _containers.RepeatedScalarFieldContainer[str]
    exclude: _containers.RepeatedScalarFieldContainer[str]
    existing: bytes
    def __init__(self, content: _Optional[bytes] = ..., name: _Optional[str] = ..., options: _Optional[_Union[TranslateRequest, _Mapping]] = ..., format: _Optional[str] = ..., encoding: _Optional[str] = ..., columns: _Optional[_Iterable[str]] = ..., exclude: _Optional[_Iterable[str]] = ..., existing: _Optional[bytes] = ...) -> None: ...

class TranslateDocumentResponse(_message.Message):
    __slots__ = ("content", "warnings")
    CONTENT_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    content: bytes
    warnings: _containers.RepeatedCompositeFieldContainer[DocumentWarning]
    def __init__(self, content: _Optional[bytes] = ..., warnings: _Optional[_Iterable[_Union[DocumentWarning, _Mapping]]] = ...) -> None: ...

class DocumentWarning(_message.Message):
    __slots__ = ("warning", "sentence", "line", "key")
    WARNING_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    warning: TranslationWarning
    sentence: str
    line: int
    key: str
    def __init__(self, warning: _Optional[_Union[TranslationWarning, str]] = ..., sentence: _Optional[str] = ..., line: _Optional[int] = ..., key: _Optional[str] = ...) -> None: ...

class DetectRequest(_message.Message):
    __slots__ = ("texts",)
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    texts: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, texts: _Optional[_Iterable[str]] = ...) -> None: ...

class DetectResponse(_message.Message):
    __slots__ = ("detections",)
    DETECTIONS_FIELD_NUMBER: _ClassVar[int]
    detections: _containers.RepeatedCompositeFieldContainer[Detection]
    def __init__(self, detections: _Optional[_Iterable[_Union[Detection, _Mapping]]] = ...) -> None: ...

class Detection(_message.Message):
    __slots__ = ("language", "confidence")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    language: str
    confidence: float
    def __init__(self, language: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...

class ScoreRequest(_message.Message):
    __slots__ = ("sources", "targets", "source_language", "target_language", "model", "length_penalty")
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    LENGTH_PENALTY_FIELD_NUMBER: _ClassVar[int]
    sources: _containers.RepeatedScalarFieldContainer[str]
    targets: _containers.RepeatedScalarFieldContainer[str]
    source_language: str
    target_language: str
    model: str
    length_penalty: float
    def __init__(self, sources: _Optional[_Iterable[str]] = ..., targets: _Optional[_Iterable[str]] = ..., source_language: _Optional[str] = ..., target_language: _Optional[str] = ..., model: _Optional[str] = ..., length_penalty: _Optional[float] = ...) -> None: ...

class ScoreResponse(_message.Message):
    __slots__ = ("scores", "model")
    SCORES_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    scores: _containers.RepeatedCompositeFieldContainer[TargetScore]
    model: str
    def __init__(self, scores: _Optional[_Iterable[_Union[TargetScore, _Mapping]]] = ..., model: _Optional[str] = ...) -> None: ...

class TargetScore(_message.Message):
    __slots__ = ("score", "log_probability", "tokens")
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LOG_PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    score: float
    log_probability: float
    tokens: int
    def __init__(self, score: _Optional[float] = ..., log_probability: _Optional[float] = ..., tokens: _Optional[int] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelInfo]
    def __init__(self, models: _Optional[_Iterable[_Union[ModelInfo, _Mapping]]] = ...) -> None: ...

class ModelInfo(_message.Message):
    __slots__ = ("name", "language_pairs", "device", "precision", "source_languages", "target_languages", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_PAIRS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    TARGET_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    language_pairs: _containers.RepeatedCompositeFieldContainer[LanguagePair]
    device: str
    precision: str
    source_languages: _containers.RepeatedScalarFieldContainer[str]
    target_languages: _containers.RepeatedScalarFieldContainer[str]
    version: str
    def __init__(self, name: _Optional[str] = ..., language_pairs: _Optional[_Iterable[_Union[LanguagePair, _Mapping]]] = ..., device: _Optional[str] = ..., precision: _Optional[str] = ..., source_languages: _Optional[_Iterable[str]] = ..., target_languages: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ...) -> None: ...

class LanguagePair(_message.Message):
    __slots__ = ("source", "target")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    source: str
    target: str
    def __init__(self, source: _Optional[str] = ..., target: _Optional[str] = ...) -> None: ...
