"""The lasting format of a model: settings, vocabularies and weights, with no pickle."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, ValidationError, model_validator

from tsuyaku_export.architecture import Architecture, Settings
from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.errors import ModelError, describe_invalid
from tsuyaku_export.vocabulary import Vocabulary

# Version 2 added many-to-many models and the licence. Version 3 added recurrent decoders, int8
# weights, the label smoothing and the input peaks. `read_config` fills in what an older one lacks.
FORMAT_VERSION = 3
CONFIG_FILE = "checkpoint.json"
WEIGHTS_FILE = "weights.safetensors"

MAX_BEAM_SIZE = 16
SPARE_CANDIDATES = 2  # of each beam, for EOS and UNK, which cannot continue it
MAX_CANDIDATES = MAX_BEAM_SIZE + SPARE_CANDIDATES
MAX_SOURCE_TOKENS = 256  # of one sentence, with its prefix and EOS

ANY_LANGUAGE = "mul"  # as a source: the model needs no telling, as with MADLAD-400

Weights = dict[str, NDArray[Any]]
# By the name of a matrix: the magnitude that its inputs seldom exceed, and where int8 clips them.
InputPeaks = Mapping[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]]


def target_limit(source_tokens: int) -> int:
    """The most tokens that the search gives to a sentence, EOS included."""
    return 2 * source_tokens + 16


MAX_TARGET_TOKENS = target_limit(MAX_SOURCE_TOKENS)


class Language(Settings):
    """One side of a many-to-many model, with the tokens that name the language to it."""

    code: str
    prefix: tuple[NonNegativeInt, ...] = ()  # source ids, put before the text's
    token: NonNegativeInt | None = None  # of a target language: the decoder's forced first token


class LanguagePair(Settings):
    source: str
    target: str
    prefix: tuple[NonNegativeInt, ...] = ()  # source ids that ask for this pair, as >>deu<< does
    language_token: NonNegativeInt | None = None  # forced after `target_start`; never in the text


class SpecialTokens(Settings):
    source_end: NonNegativeInt
    target_start: NonNegativeInt
    target_end: NonNegativeInt
    banned: tuple[NonNegativeInt, ...] = ()  # target ids with probability 0, such as padding


class SearchDefaults(Settings):
    beam_size: int = Field(default=4, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = 0.6
    # log P is divided by ((5 + length) / 6)^α for "paper", and by length^α for "power".
    length_form: Literal["paper", "power"] = "paper"


class ModelConfig(Settings):
    """A model lists its `language_pairs`, or else translates any of its `source_languages` into
    any of its `target_languages`."""

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    language_pairs: tuple[LanguagePair, ...] = ()
    source_languages: tuple[Language, ...] = ()
    target_languages: tuple[Language, ...] = ()
    tokens: SpecialTokens
    search: SearchDefaults = Field(default_factory=SearchDefaults)
    licence: str | None = None  # of the weights, as the hub names it: "cc-by-nc-4.0"
    # That of its training, which limits how sure it is of any token. Nearly all models use 0.1.
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    # They hold for these weights only. A matrix without one scales each row of its input by itself.
    input_peaks: InputPeaks = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_languages(self) -> Self:
        stated = tuple(
            map(bool, (self.language_pairs, self.source_languages, self.target_languages))
        )
        if stated not in ((True, False, False), (False, True, True)):
            raise ValueError("give language_pairs, or else source_languages and target_languages")
        return self

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        languages = self.source_languages + self.target_languages
        source_ids = [self.tokens.source_end]
        source_ids += [token for pair in self.language_pairs for token in pair.prefix]
        source_ids += [token for language in languages for token in language.prefix]
        target_ids = [self.tokens.target_start, self.tokens.target_end, *self.tokens.banned]
        target_ids += [pair.language_token or 0 for pair in self.language_pairs]
        target_ids += [language.token or 0 for language in languages]
        if (
            max(source_ids) >= self.architecture.source_vocabulary_size
            or max(target_ids) >= self.architecture.target_vocabulary_size
        ):
            raise ValueError("a special token's id lies outside the vocabulary")
        return self

    def pair(self, source: str, target: str) -> LanguagePair | None:
        """The pair for two of the model's own codes, exactly as it spells them."""
        for pair in self.language_pairs:
            if (pair.source, pair.target) == (source, target):
                return pair
        origin = next((each for each in self.source_languages if each.code == source), None)
        goal = next((each for each in self.target_languages if each.code == target), None)
        return _join(origin, goal) if origin and goal else None

    @property
    def first_pair(self) -> LanguagePair:
        """For checks and benchmarks, where any pair will do."""
        if self.language_pairs:
            return self.language_pairs[0]
        return _join(self.source_languages[0], self.target_languages[-1])

    def frame_source(self, pair: LanguagePair, ids: Iterable[int]) -> list[int]:
        """What the encoder reads: the pair's prefix, the ids of the text, and EOS."""
        return [*pair.prefix, *ids, self.tokens.source_end]


def _join(source: Language, target: Language) -> LanguagePair:
    return LanguagePair(
        source=source.code,
        target=target.code,
        prefix=target.prefix + source.prefix,
        language_token=target.token,
    )


@dataclass(frozen=True)
class Checkpoint:
    config: ModelConfig
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    # In float32 or float16, named as in Architecture.weight_shapes.
    weights: Mapping[str, NDArray[Any]]

    def __post_init__(self) -> None:
        expected = self.config.architecture.weight_shapes()
        for name in sorted(expected.keys() | self.weights.keys()):
            weight = self.weights.get(name)
            found = None if weight is None else weight.shape
            if weight is None or found != expected.get(name):
                raise ModelError(
                    f"weight {name} does not fit the architecture: "
                    f"expected {expected.get(name, 'none')}, found {found or 'none'}"
                )
            if not np.isfinite(weight).all():
                raise ModelError(f"weight {name} holds NaN or infinity")


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Turns whatever goes wrong while a model's file is read into one line that names the file."""
    try:
        yield path
    except FileNotFoundError as error:
        raise ModelError(f"{path} is missing") from error
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror or error}") from error
    except ValidationError as error:
        raise ModelError(f"{path} is not valid: {describe_invalid(error)}") from error
    except KeyError as error:
        raise ModelError(f"{path} lacks the entry {error}") from error
    except NotImplementedError as error:
        raise ModelError(f"{path} is unsupported: {error}") from error
    except ModelError:
        raise
    except Exception as error:  # the parsers of these formats have no narrower class in common
        if _is_git_lfs_pointer(path):
            raise ModelError(f"{path} is only a Git LFS pointer: run git lfs pull") from error
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(f"{path} is truncated or corrupt: {reason}") from error


def _is_git_lfs_pointer(path: Path) -> bool:
    is_small = path.is_file() and path.stat().st_size < 1024
    return is_small and path.read_bytes().startswith(b"version https://git-lfs")


@contextmanager
def writing_tensors(path: Path) -> Iterator[Path]:
    """Makes a failure of safetensors, as on a full disk, the OSError of any other write."""
    try:
        yield path
    except safetensors.SafetensorError as error:
        raise OSError(None, str(error), str(path)) from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_config(folder: Path) -> ModelConfig:
    with reading(folder / CONFIG_FILE) as path:
        fields = read_json(path)
        if fields["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has format version {fields['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}: upgrade tsuyaku"
            )
        if fields["format_version"] < 3 and fields["architecture"].get("positions") == "relative":
            fields["label_smoothing"] = 0  # a T5
        return ModelConfig.model_validate(fields | {"format_version": FORMAT_VERSION})


def read_vocabularies(folder: Path) -> tuple[Vocabulary, Vocabulary]:
    """The source's and the target's: one object, where they are the same."""

    @cache
    def parse(model: bytes, table: bytes) -> Vocabulary:
        return Vocabulary(model, json.loads(table) if table else None)

    def read(side: str) -> Vocabulary:
        with reading(folder / f"{side}.pieces.json") as path:
            table = path.read_bytes() if path.exists() else b""
        with reading(folder / f"{side}.spm") as path:
            return parse(path.read_bytes(), table)

    return read("source"), read("target")


def load_checkpoint(folder: Path) -> Checkpoint:
    config = read_config(folder)
    weights = {name: array.copy() for name, array in _map_weights(folder).items()}
    return Checkpoint(config, *read_vocabularies(folder), weights)


def map_checkpoint(folder: Path) -> Checkpoint:
    """As `load_checkpoint`, but the weights are read-only and stay in their file."""
    return Checkpoint(read_config(folder), *read_vocabularies(folder), _map_weights(folder))


def _map_weights(folder: Path) -> Mapping[str, NDArray[Any]]:
    from tsuyaku_export.tensors import StoredWeights, index_safetensors

    with reading(folder / WEIGHTS_FILE) as path:
        return StoredWeights(index_safetensors(path))


def write_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    """Writes the files into a folder that exists, such as the draft of an `atomic_folder`."""
    from tsuyaku_export.tensors import StoredWeights

    (folder / CONFIG_FILE).write_text(checkpoint.config.model_dump_json(indent=2) + "\n", "utf-8")
    for side, vocabulary in (
        ("source", checkpoint.source_vocabulary),
        ("target", checkpoint.target_vocabulary),
    ):
        (folder / f"{side}.spm").write_bytes(vocabulary.sentencepiece_model)
        if vocabulary.renumbered_pieces:
            (folder / f"{side}.pieces.json").write_text(json.dumps(vocabulary.renumbered_pieces))
    weights = checkpoint.weights
    arrays = weights.for_saving() if isinstance(weights, StoredWeights) else weights
    write_weights(arrays, folder / WEIGHTS_FILE)


def write_weights(
    weights: Mapping[str, NDArray[Any]], path: Path, metadata: dict[str, str] | None = None
) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    # safetensors leaves its file unreadable to other users, such as a container's.
    path.touch()
    usual_mode = path.stat().st_mode
    with writing_tensors(path):
        safetensors.numpy.save_file(contiguous, path, metadata)
    path.chmod(usual_mode)


def save_checkpoint(checkpoint: Checkpoint, folder: Path) -> None:
    with atomic_folder(folder) as draft:
        write_checkpoint(checkpoint, draft)
