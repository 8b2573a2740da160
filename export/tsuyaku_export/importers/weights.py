"""The weight files of a Hugging Face folder, and what transformers calls each of our weights."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers.torch_files import index_torch_file
from tsuyaku_export.tensors import StoredTensor, StoredWeights, index_safetensors

Tensors = dict[str, StoredTensor]
Naming = Callable[[str, Architecture], str]  # from our name for a weight to transformers'

EMBEDDINGS = {
    "source_embedding.weight": "encoder.embed_tokens.weight",
    "target_embedding.weight": "decoder.embed_tokens.weight",
    "output.weight": "lm_head.weight",
}
BART_WORDS = {
    "logits_bias": "final_logits_bias",
    "norm": "layer_norm",
    "self_attention": "self_attn",
    "self_attention_norm": "self_attn_layer_norm",
    "cross_attention": "encoder_attn",
    "cross_attention_norm": "encoder_attn_layer_norm",
    "feed_forward_norm": "final_layer_norm",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "output": "out_proj",
    "expand": "fc1",
    "contract": "fc2",
}


def bart_name(name: str, _architecture: Architecture) -> str:
    """Marian, M2M-100 and Pegasus share BART's names. The leading "model." is left out."""
    words = (word for word in name.split(".") if word != "feed_forward")
    return EMBEDDINGS.get(name) or ".".join(BART_WORDS.get(word, word) for word in words)


def t5_name(name: str, architecture: Architecture) -> str:
    feed_forward = "layer.1" if name.startswith("encoder") else "layer.2"
    words = {
        "layers": "block",
        "norm": "final_layer_norm",
        "relative_bias": "block.0.layer.0.SelfAttention.relative_attention_bias",
        "self_attention": "layer.0.SelfAttention",
        "self_attention_norm": "layer.0.layer_norm",
        "cross_attention": "layer.1.EncDecAttention",
        "cross_attention_norm": "layer.1.layer_norm",
        "feed_forward": f"{feed_forward}.DenseReluDense",
        "feed_forward_norm": f"{feed_forward}.layer_norm",
        "query": "q",
        "key": "k",
        "value": "v",
        "output": "o",
        "gate": "wi_0",
        "expand": "wi_1" if architecture.gated else "wi",
        "contract": "wo",
    }
    return EMBEDDINGS.get(name) or ".".join(words.get(word, word) for word in name.split("."))


def index_weights(folder: Path) -> Tensors:
    tensors: Tensors = {}
    for path in _weight_files(folder):
        with reading(path):
            index = index_torch_file if path.suffix == ".bin" else index_safetensors
            tensors |= {name.removeprefix("model."): each for name, each in index(path).items()}
    return tensors


def resolve_tying(tensors: Tensors, folder: Path, *, tied_output: bool) -> dict[str, Any]:
    """The Architecture's fields on embeddings. A file stores a tied matrix once, under any of its
    names, or several times; afterwards `tensors` has it under all.

    With `tied_output`, a stored output matrix is ignored: old conversions hold an untrained one.
    """
    source_name, target_name, output_name = EMBEDDINGS.values()
    stored = [tensors[name] for name in ("shared.weight", *EMBEDDINGS.values()) if name in tensors]
    if not stored:
        raise ModelError(f"the weights in {folder} have no embedding matrix")
    source = tensors.setdefault(source_name, stored[0])
    # With two vocabularies and no embedding of its own, the target shares the output's.
    fallback = source if "shared.weight" in tensors else tensors.get(output_name, source)
    target = tensors.setdefault(target_name, fallback)
    output = tensors[output_name] = target if tied_output else tensors.get(output_name, target)
    return {
        "source_vocabulary_size": source.shape[0],
        "target_vocabulary_size": target.shape[0],
        "tie_embeddings": source == target or np.array_equal(source.read(), target.read()),
        "tie_output": target == output or np.array_equal(target.read(), output.read()),
    }


def select_weights(tensors: Tensors, architecture: Architecture, naming: Naming) -> StoredWeights:
    """Drops tied copies and position tables. Surplus layers stay, for `Checkpoint` to refuse."""
    ours = {naming(name, architecture): name for name in architecture.weight_shapes()}
    unused_by_t5 = "EncDecAttention.relative_attention_bias"
    return StoredWeights(
        {
            ours.get(name, name): tensor
            for name, tensor in tensors.items()
            if name in ours or (re.search(r"\.(layers|block)\.", name) and unused_by_t5 not in name)
        }
    )


def _weight_files(folder: Path) -> list[Path]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if (folder / name).exists():
            return [folder / name]
        if (index := folder / f"{name}.index.json").exists():
            with reading(index):
                return sorted({folder / shard for shard in read_json(index)["weight_map"].values()})
    raise ModelError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin")
