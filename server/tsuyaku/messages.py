"""What goes into a translation and what comes out, the same in process and over the network."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tsuyaku.errors import InvalidRequestError

AUTO = "auto"  # as a source language: detect it for each text
# What a request's texts are: unrelated, a document's paragraphs, or a program's messages.
TEXT_TYPES = ("separate", "paragraphs", "messages")
MODEL_DEFAULT = "the model's own"


def _option(flag: str | None, help: str, shown_default: str | None = None) -> dict[str, str | None]:
    """The metadata from which the command line and the HTTP API derive an option.

    The flag of a boolean turns its default around. An option with no flag is set in another way.
    """
    return {"flag": flag, "help": help, "shown_default": shown_default}


@dataclass(frozen=True, kw_only=True)
class TranslationOptions:
    """The keywords of every `translate()`.

    A field that `SearchOptions` has too is passed to the search under that name.
    """

    source_language: str | None = field(
        default=None,
        metadata=_option("--from", "The source language, if there are several; or auto."),
    )
    target_language: str | None = field(
        default=None, metadata=_option("--to", "The target language, if there are several.")
    )
    model: str | None = field(
        default=None, metadata=_option(None, "The name of the one model to use.")
    )
    format: str = field(default="text", metadata=_option(None, "text, html or xml."))
    glossary: Mapping[str, str] = field(
        default_factory=dict, metadata=_option(None, "Source terms, and their target terms.")
    )
    split_sentences: bool = field(
        default=True, metadata=_option("--no-split", "Take each line as one sentence.")
    )
    plural_count: int | None = field(
        default=None, metadata=_option(None, "The number that the texts' count stands for.")
    )
    text_type: str = field(
        default="separate", metadata=_option(None, "separate, paragraphs or messages.")
    )
    beam_size: int | None = field(
        default=None, metadata=_option("--beam-size", "1 is greedy.", MODEL_DEFAULT)
    )
    exact_beam: bool = field(
        default=False, metadata=_option("--exact-beam", "Neither prune nor recombine hypotheses.")
    )
    length_penalty: float | None = field(
        default=None,
        metadata=_option("--length-penalty", "Higher favours longer output.", MODEL_DEFAULT),
    )
    alternatives: int = field(
        default=0, metadata=_option("--alternatives", "How many more translations, at most.")
    )
    alignments: bool = field(
        default=False, metadata=_option("--alignments", "Add sentence and word alignments.")
    )


class TranslationWarning(StrEnum):
    LENGTH_LIMIT = "length_limit"
    LOOP_STOPPED = "loop_stopped"
    NUMBER_CHANGED = "number_changed"
    LOW_CONFIDENCE = "low_confidence"
    UNTRANSLATED = "untranslated"
    WITHHELD = "withheld"
    OMITTED = "omitted"


@dataclass(frozen=True)
class SentenceWarning:
    """A warning, and its sentence's range in the source and in the translation."""

    warning: TranslationWarning
    source_start: int
    source_end: int
    target_start: int
    target_end: int


@dataclass(frozen=True)
class Alternative:
    """The whole text with one sentence translated in another way."""

    text: str
    score: float
    source_start: int = 0  # that sentence in the source
    source_end: int = 0
    target_start: int = 0  # and in this alternative's text
    target_end: int = 0


@dataclass(frozen=True)
class Alignment:
    """A part of the source and its translation. All ranges count code points, ends excluded."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


@dataclass(frozen=True)
class Translation:
    text: str
    score: float = 0.0  # length-penalised log-probability, summed over the sentences
    alternatives: tuple[Alternative, ...] = ()
    warnings: tuple[TranslationWarning, ...] = ()  # each kind in sentence_warnings, once
    sentence_alignments: tuple[Alignment, ...] = ()
    word_alignments: tuple[Alignment, ...] = ()
    sentence_warnings: tuple[SentenceWarning, ...] = ()
    detected_language: str | None = None  # if the source language was AUTO
    detection_confidence: float = 0.0  # from 0 to 1
    models: tuple[str, ...] = ()  # two for a pivot; none if the text was passed through


@dataclass(frozen=True)
class Detection:
    language: str  # "und" for a text with no letters
    confidence: float  # from 0 to 1


@dataclass(frozen=True)
class TargetScore:
    """How likely the model finds a given translation."""

    score: float  # length-penalised, as Translation.score
    log_probability: float
    tokens: int  # EOS included


@dataclass(frozen=True)
class ModelInfo:
    name: str
    language_pairs: tuple[tuple[str, str], ...]
    device: str
    precision: str
    # A many-to-many model lists no pairs: it translates from each of these into each of those.
    source_languages: tuple[str, ...] = ()
    target_languages: tuple[str, ...] = ()
    version: str = ""  # from the checksum of its weights


def as_strings(name: str, values: Iterable[str]) -> list[str]:
    """A string would be taken letter by letter, and a table or a mapping by its columns' names."""
    is_table = isinstance(values, Mapping) or hasattr(values, "columns")
    if isinstance(values, str | bytes) or is_table or not isinstance(values, Iterable):
        given = "one string" if isinstance(values, str) else type(values).__name__
        raise InvalidRequestError(f"{name} must be a list of strings, not {given}")
    strings = list(values)
    for index, value in enumerate(strings):
        if not isinstance(value, str):
            reason = f"{name} must be a list of strings, and this is {type(value).__name__}"
            raise InvalidRequestError(reason).in_text(index, len(strings))
    return strings
