"""What goes into a translation and what comes out, the same in process and over the network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True, kw_only=True)
class TranslationOptions:
    """The keywords of every `translate()`. None stands for the model's own default."""

    source_language: str | None = None
    target_language: str | None = None
    format: str = "text"  # or "html", or "xml"
    glossary: Mapping[str, str] = field(default_factory=dict)  # source term to target term
    split_sentences: bool = True
    beam_size: int | None = None
    exact_beam: bool = False
    length_penalty: float | None = None
    alternatives: int = 0  # how many, besides the best
    alignments: bool = False


class TranslationWarning(StrEnum):
    LENGTH_LIMIT = "length_limit"
    LOOP_STOPPED = "loop_stopped"
    NUMBER_CHANGED = "number_changed"
    LOW_CONFIDENCE = "low_confidence"


@dataclass(frozen=True)
class Alternative:
    text: str
    score: float


@dataclass(frozen=True)
class Alignment:
    """A part of the source and its translation, in code points, with exclusive ends."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


@dataclass(frozen=True)
class Translation:
    text: str
    score: float = 0.0  # length-penalised log-probability, summed over the sentences
    alternatives: tuple[Alternative, ...] = ()
    warnings: tuple[TranslationWarning, ...] = ()
    sentence_alignments: tuple[Alignment, ...] = ()
    word_alignments: tuple[Alignment, ...] = ()


@dataclass(frozen=True)
class TargetScore:
    """How likely the model finds a given translation."""

    score: float  # length-penalised, as Translation.score
    log_probability: float
    tokens: int  # the end token included


@dataclass(frozen=True)
class ModelInfo:
    name: str
    language_pairs: tuple[tuple[str, str], ...]
    device: str
    precision: str
