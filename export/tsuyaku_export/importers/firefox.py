"""Reads the models of Firefox Translations: Marian's binary file, with an SSRU decoder."""

import gzip
import hashlib
import math
import mmap
import re
from pathlib import Path
from typing import Any

import yaml

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import (
    Checkpoint,
    InputPeaks,
    LanguagePair,
    ModelConfig,
    SearchDefaults,
    SpecialTokens,
    reading,
)
from tsuyaku_export.errors import ModelError
from tsuyaku_export.firefox_folder import METADATA_FILE, find_file
from tsuyaku_export.importers.tokenizers import read_optional_json, usual_code
from tsuyaku_export.marian_file import (
    INPUT_MULTIPLIER_SUFFIX,
    SETTINGS_ITEM,
    index_items,
    is_linear_map,
    marian_name,
)
from tsuyaku_export.tensors import StoredTensor, StoredWeights, map_file
from tsuyaku_export.vocabulary import Vocabulary

# What all of Firefox's models have in common, in our terms and in Marian's.
COMMON_ARCHITECTURE: dict[str, Any] = {
    "autoregression": "ssru",
    "zero_start": True,
    "positions": "sinusoidal_marian",
    "norm_epsilon": 1e-6,
    "logits_bias": True,
}
COMMON_SETTINGS = {
    "type": "transformer",
    "transformer-decoder-autoreg": "rnn",
    "dec-cell": "ssru",
    "transformer-ffn-activation": "relu",
    "transformer-ffn-depth": 2,
    "transformer-guided-alignment-layer": "last",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
}
SIZE_SETTINGS = {
    "model_size": "dim-emb",
    "feed_forward_size": "transformer-dim-ffn",
    "heads": "transformer-heads",
    "encoder_layers": "enc-depth",
    "decoder_layers": "dec-depth",
}
# These are read below, or concern only other kinds of model. Any other setting must be off.
_FREE_SETTINGS = re.compile(
    r"dim-vocabs|tied-embeddings(-all|-src)?|version"
    r"|bert-.*|dec-cell-.*|dim-rnn|enc-cell.*|enc-type|factors-combine|transformer-(dim-)?aan.*"
)


def read_firefox(folder: Path, model_file: Path) -> Checkpoint:
    with reading(folder / METADATA_FILE) as path:
        metadata = dict(read_optional_json(path))
    with reading(model_file):
        file = _read(model_file)
        items = index_items(file)
        if "hash" in metadata and hashlib.sha256(file).hexdigest() != metadata["hash"]:
            raise ModelError(f"{model_file} is corrupt: it has not the hash in {METADATA_FILE}")
        settings = yaml.safe_load(items.pop(SETTINGS_ITEM).read_as_stored().tobytes().rstrip(b"\0"))
        architecture = read_architecture(settings, metadata.get("guidedAlignment", True))
        weights = _select_weights(items, architecture)
        input_peaks = _read_input_peaks(items, architecture)
    source = _read_vocabulary(folder, "srcvocab", architecture.source_vocabulary_size)
    target = _read_vocabulary(folder, "trgvocab", architecture.target_vocabulary_size)
    end = target.processor.eos_id()
    config = ModelConfig(
        architecture=architecture,
        language_pairs=(_languages(model_file, metadata),),
        tokens=SpecialTokens(
            source_end=source.processor.eos_id(), target_start=end, target_end=end
        ),
        search=SearchDefaults(beam_size=1, length_penalty=1.0, length_form="power"),
        input_peaks=input_peaks,
    )
    return Checkpoint(config, source, target, weights)


def read_architecture(settings: dict[str, Any], guided_alignment: bool = True) -> Architecture:
    for name, wanted in COMMON_SETTINGS.items():
        if settings[name] != wanted:
            raise NotImplementedError(f"{name} is {settings[name]}, not {wanted}")
    for name, value in settings.items():
        is_known = name in COMMON_SETTINGS or name in SIZE_SETTINGS.values()
        if value and not is_known and not _FREE_SETTINGS.fullmatch(name):
            raise NotImplementedError(f"it sets {name} to {value}")
    ties_all = settings.get("tied-embeddings-all", False)
    if not (ties_all or settings.get("tied-embeddings")):
        raise NotImplementedError("it sets neither tied-embeddings nor tied-embeddings-all")
    source_size, target_size = settings["dim-vocabs"]
    return Architecture(
        source_vocabulary_size=source_size,
        target_vocabulary_size=target_size,
        tie_embeddings=ties_all or settings.get("tied-embeddings-src", False),
        alignment_head=0 if guided_alignment else None,
        **{ours: settings[name] for ours, name in SIZE_SETTINGS.items()},
        **COMMON_ARCHITECTURE,
    )


def _read(path: Path) -> mmap.mmap | bytes:
    if path.suffix != ".gz":
        return map_file(path)
    try:
        return gzip.decompress(path.read_bytes())
    except gzip.BadGzipFile as error:  # an OSError, which would be taken for one of the disk
        raise ValueError(error) from error


def _select_weights(items: dict[str, StoredTensor], architecture: Architecture) -> StoredWeights:
    tensors = {}
    for name in architecture.weight_shapes():
        tensor = items.pop(theirs := marian_name(name, architecture))
        if is_linear_map(theirs):
            rows, columns = tensor.shape
            strides = tensor.strides or (4 * columns, 4)
            tensor = tensor._replace(shape=(columns, rows), strides=strides[::-1])
        elif "Wemb" not in theirs and tensor.shape[0] == 1:
            tensor = tensor._replace(shape=tensor.shape[1:])
        tensors[name] = tensor
    if unused := [name for name in items if not name.endswith(INPUT_MULTIPLIER_SUFFIX)]:
        raise NotImplementedError(f"it has the weight {unused[0]}")
    return StoredWeights(tensors)


def _read_input_peaks(items: dict[str, StoredTensor], architecture: Architecture) -> InputPeaks:
    """Those with which Firefox runs the layers. A file in float32 has none."""
    peaks = {}
    for name in architecture.weight_shapes():
        theirs = marian_name(name, architecture)
        if is_linear_map(theirs) and (item := items.get(theirs + INPUT_MULTIPLIER_SUFFIX)):
            if not 0 < (multiplier := item.read().item()) < math.inf:
                raise ValueError(f"the input of {theirs} has the scale {multiplier}")
            peaks[name] = 127 / multiplier
    return peaks


def _read_vocabulary(folder: Path, kind: str, size: int) -> Vocabulary:
    path = find_file(folder, kind) or find_file(folder, "vocab")
    if path is None:
        raise ModelError(f"{folder} has no vocabulary: neither vocab.*.spm nor {kind}.*.spm")
    with reading(path):
        vocabulary = Vocabulary(_read(path)[:])
    if len(vocabulary) != size or vocabulary.processor.eos_id() < 0:
        raise ModelError(
            f"{path} is cut, or is not this model's: it has {len(vocabulary):,} pieces, "
            f"and the model needs {size:,}, one of them </s>"
        )
    return vocabulary


def _languages(model_file: Path, metadata: dict[str, Any]) -> LanguagePair:
    """From the metadata, or else from a name such as model.ende.bin or model.zh_hanten.bin."""
    source, target = metadata.get("sourceLanguage"), metadata.get("targetLanguage")
    if not (isinstance(source, str) and isinstance(target, str)):
        other = r"[a-z]{2,3}(?:_[a-z]+)?"
        match = re.match(rf"model\.(?:(en)({other})|({other})(en)|(\w\w)(\w\w))\.", model_file.name)
        if match is None:
            raise ModelError(
                f"{model_file} names no languages: put sourceLanguage and targetLanguage "
                f"in a {METADATA_FILE} beside it"
            )
        source, target = filter(None, match.groups())
    return LanguagePair(source=usual_code(source), target=usual_code(target))
