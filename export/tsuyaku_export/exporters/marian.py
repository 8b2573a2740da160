"""Writes a checkpoint as a folder of Firefox's model files, for the engines that run those."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import Checkpoint, InputPeaks
from tsuyaku_export.errors import ModelError
from tsuyaku_export.exporters.record import record_files
from tsuyaku_export.firefox_folder import METADATA_FILE, file_name
from tsuyaku_export.importers.firefox import COMMON_SETTINGS, SIZE_SETTINGS, read_architecture
from tsuyaku_export.marian_file import (
    INPUT_MULTIPLIER_SUFFIX,
    SETTINGS_ITEM,
    Item,
    float_item,
    int8_item,
    is_linear_map,
    marian_name,
    serialise_items,
    text_item,
)
from tsuyaku_export.vocabulary import Vocabulary

# Marian's int8 products need their inputs and their outputs to be multiples of these.
INPUT_MULTIPLE, OUTPUT_MULTIPLE = 64, 8
NEVER_CHOSEN = -1e4  # the bias of a banned token, or of one that pads the vocabulary


def check_marian(checkpoint: Checkpoint, *, int8: bool) -> None:
    """Refuses a model that Firefox's engines would run wrongly, or not at all."""
    config, architecture = checkpoint.config, checkpoint.config.architecture
    free = {"alignment_head", "source_vocabulary_size", "target_vocabulary_size"}
    runnable = read_architecture(_settings(architecture)).model_dump(exclude=free)
    faults = [
        f"its {name} is {getattr(architecture, name)}, not {value}"
        for name, value in runnable.items()
        if getattr(architecture, name) != value
    ]
    if len(config.language_pairs) != 1 or config.first_pair.prefix:
        faults.append("it has language tokens")
    for vocabulary in (checkpoint.source_vocabulary, checkpoint.target_vocabulary):
        if vocabulary.renumbered_pieces or vocabulary.processor.eos_id() != 0:
            faults.append("its vocabulary does not begin with </s>")
    if int8 and (architecture.model_size | architecture.feed_forward_size) % INPUT_MULTIPLE:
        faults.append(f"int8 needs sizes that are multiples of {INPUT_MULTIPLE}")
    if faults:
        raise ModelError(
            f"Firefox's engines cannot run this model, since {faults[0]}: "
            "distil it with the recipe student"
        )


def write_marian(checkpoint: Checkpoint, folder: Path, peaks: InputPeaks | None) -> Path:
    """Writes into a folder that exists, in int8 given the `peaks`, or else in float32.

    Returns the model's file.
    """
    check_marian(checkpoint, int8=peaks is not None)
    architecture, pair = checkpoint.config.architecture, checkpoint.config.first_pair
    settings = _settings(architecture)
    items = _weight_items(checkpoint, peaks) | {SETTINGS_ITEM: text_item(yaml.safe_dump(settings))}
    model = serialise_items(items)

    source_size, target_size = settings["dim-vocabs"]
    source = _padded_vocabulary(checkpoint.source_vocabulary, source_size)
    target = _padded_vocabulary(checkpoint.target_vocabulary, target_size)
    files = {"vocab": source} if source == target else {"srcvocab": source, "trgvocab": target}
    for kind, content in files.items():
        (folder / file_name(kind, pair.source, pair.target)).write_bytes(content)
    name = file_name("model", pair.source, pair.target)
    model_file = folder / (name if peaks else name.replace(".intgemm.alphas", ""))
    model_file.write_bytes(model)
    metadata = {
        "sourceLanguage": pair.source,
        "targetLanguage": pair.target,
        "hash": hashlib.sha256(model).hexdigest(),
        "guidedAlignment": architecture.alignment_head == 0,
    }
    (folder / METADATA_FILE).write_text(json.dumps(metadata, indent=2) + "\n")
    record_files(folder)
    return model_file


def _settings(architecture: Architecture) -> dict[str, Any]:
    sizes = architecture.source_vocabulary_size, architecture.target_vocabulary_size
    return {
        **COMMON_SETTINGS,
        **{name: getattr(architecture, ours) for ours, name in SIZE_SETTINGS.items()},
        "dim-vocabs": [size + -size % OUTPUT_MULTIPLE for size in sizes],
        "tied-embeddings": not architecture.tie_embeddings,
        "tied-embeddings-all": architecture.tie_embeddings,
    }


def _weight_items(checkpoint: Checkpoint, peaks: InputPeaks | None) -> dict[str, Item]:
    architecture, items = checkpoint.config.architecture, {}
    for name in architecture.weight_shapes():
        theirs = marian_name(name, architecture)
        values = _as_marian_declares(checkpoint, name, theirs)
        if peaks is None or values.ndim == 1:
            items[theirs] = float_item(values)
            continue
        items[theirs] = int8_item(theirs, values)
        if name in peaks:
            multiplier = np.array([[127 / peaks[name]]])
            items[theirs + INPUT_MULTIPLIER_SUFFIX] = float_item(multiplier)
            if name == architecture.output_name:
                # The engines look under both names, and take any item with "Wemb" for int8.
                items["none" + INPUT_MULTIPLIER_SUFFIX] = float_item(multiplier)
                items[theirs + INPUT_MULTIPLIER_SUFFIX] = int8_item(theirs, multiplier)
    return items


def _as_marian_declares(checkpoint: Checkpoint, name: str, theirs: str) -> NDArray[np.float32]:
    values = checkpoint.weights[name].astype(np.float32)
    padding = -len(values) % OUTPUT_MULTIPLE
    if name == "logits_bias":
        values[list(checkpoint.config.tokens.banned)] = NEVER_CHOSEN
        return np.pad(values, (0, padding), constant_values=NEVER_CHOSEN)
    if "embedding" in name:
        return np.pad(values, ((0, padding), (0, 0)))
    return values.T if is_linear_map(theirs) else values


def _padded_vocabulary(vocabulary: Vocabulary, size: int) -> bytes:
    if len(vocabulary) == size:
        return vocabulary.sentencepiece_model
    model = ModelProto.FromString(vocabulary.sentencepiece_model)
    for index in range(len(vocabulary), size):
        model.pieces.add(piece=f"<unused {index}>", type=ModelProto.SentencePiece.CONTROL)
    return model.SerializeToString()
