"""What the Hugging Face importers share: weight files, their names and the search settings."""

import re
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
import safetensors.numpy

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import SearchDefaults, Weights, read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.vocabulary import Vocabulary

ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "swish",
    "swish": "swish",
}


def activation(name: str) -> Any:
    if name not in ACTIVATIONS:
        raise ModelError(f"the activation {name} is not one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def search_defaults(settings: dict[str, Any]) -> SearchDefaults:
    return SearchDefaults(length_penalty=settings.get("length_penalty", 0.6), length_form="power")


def banned_tokens(settings: dict[str, Any]) -> set[int]:
    words = settings.get("bad_words_ids") or []
    banned = {word[0] for word in words if len(word) == 1} | {settings["pad_token_id"]}
    return banned - {settings["eos_token_id"]}


def read_vocabulary(path: Path, pieces: list[str] | None = None) -> Vocabulary:
    with reading(path):
        return Vocabulary(path.read_bytes(), pieces)


def read_weights(folder: Path, renames: dict[str, str]) -> Weights:
    """The folder's weights, after each regular expression has been applied to their names."""
    weights = {}
    for path in _weight_files(folder):
        with reading(path):
            load = _load_pickle if path.suffix == ".bin" else safetensors.numpy.load_file
            for name, array in load(path).items():
                for pattern, replacement in renames.items():
                    name = re.sub(pattern, replacement, name)
                half = array.dtype == np.float16
                weights[name] = array if half else array.astype(np.float32, copy=False)
    return weights


def resolve_tying(weights: Weights, folder: Path) -> dict[str, Any]:
    """The Architecture's fields on embeddings. A file stores a tied matrix once, under any of its
    names, or several times; afterwards `weights` has it under all."""
    names = ["shared.weight", "source_embedding.weight", "target_embedding.weight", "output.weight"]
    stored = [weights[name] for name in names if name in weights]
    if not stored:
        raise ModelError(f"the weights in {folder} have no embedding matrix")
    source = weights.setdefault("source_embedding.weight", stored[0])
    # With two vocabularies and no embedding of its own, the target shares the output's.
    fallback = source if "shared.weight" in weights else weights.get("output.weight", source)
    target = weights.setdefault("target_embedding.weight", fallback)
    output = weights.setdefault("output.weight", target)
    return {
        "source_vocabulary_size": len(source),
        "target_vocabulary_size": len(target),
        "tie_embeddings": np.array_equal(source, target),
        "tie_output": np.array_equal(target, output),
    }


def select_weights(weights: Weights, architecture: Architecture) -> Weights:
    """Drops tied copies and stored position tables. Any other surplus is left to be refused."""
    wanted = architecture.weight_shapes()
    return {name: array for name, array in weights.items() if name in wanted or ".layers." in name}


def _weight_files(folder: Path) -> list[Path]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).exists():
            return [folder / name]
        if (index := folder / f"{name}.index.json").exists():
            with reading(index):
                return sorted({folder / shard for shard in read_json(index)["weight_map"].values()})
    raise ModelError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin")


def _load_pickle(path: Path) -> Weights:
    try:
        import torch
    except ImportError as error:
        raise ModelError(f"reading {path} needs PyTorch, once: pip install torch") from error
    from pickle import UnpicklingError

    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except UnpicklingError as error:
        raise ModelError(f"{path} is corrupt, or holds code as well as weights") from error
    return {
        name: (tensor if tensor.dtype == torch.float16 else tensor.float()).detach().numpy()
        for name, tensor in tensors.items()
    }
