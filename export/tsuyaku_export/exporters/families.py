"""Which of transformers' models can hold a checkpoint, and with what settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS, Checkpoint, Weights
from tsuyaku_export.errors import ModelError
from tsuyaku_export.exporters import rewriting, tokenizers
from tsuyaku_export.importers.weights import bart_name, t5_name

ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "gelu_tanh": "gelu_new", "swish": "swish"}
POSITIONS = max(1024, MAX_TARGET_TOKENS)


@dataclass(frozen=True)
class HuggingFaceModel:
    settings: dict[str, Any]
    weights: Weights
    tokenizer_files: tokenizers.Files
    start_token: int
    pad_token: int


def convert(checkpoint: Checkpoint) -> HuggingFaceModel:
    architecture = checkpoint.config.architecture
    if architecture.is_recurrent or architecture.zero_start:
        raise ModelError("transformers has no model with Firefox's decoder: use --format marian")
    if architecture.positions == "relative":
        return _as_t5(checkpoint)
    if any(language.token is not None for language in checkpoint.config.target_languages):
        return _as_m2m_100(checkpoint)
    return _as_pegasus(checkpoint) if architecture.pre_norm else _as_marian(checkpoint)


def _require(architecture: Architecture, family: str, **needs: object) -> None:
    if unmet := [f"{k} = {v}" for k, v in needs.items() if getattr(architecture, k) != v]:
        raise ModelError(
            f"transformers has no model of this architecture: the nearest, {family}, "
            f"needs {', '.join(unmet)}"
        )


def _as_t5(checkpoint: Checkpoint) -> HuggingFaceModel:
    architecture, start = checkpoint.config.architecture, checkpoint.config.tokens.target_start
    needs = ("biases", "logits_bias", "scale_scores", "scale_embeddings")
    _require(architecture, "T5", pre_norm=True, norm="rms", **dict.fromkeys(needs, False))
    _require(architecture, "T5", tie_embeddings=True)
    feed_forward = ACTIVATIONS[architecture.activation]
    if architecture.gated:
        if feed_forward == "gelu":  # T5's "gated-gelu" means the tanh form
            _require(architecture, "T5", activation="gelu_tanh")
        feed_forward = "gated-" + feed_forward.removesuffix("_new")
    weights = {t5_name(name, architecture): array for name, array in checkpoint.weights.items()}
    weights["shared.weight"] = weights.pop("encoder.embed_tokens.weight")
    tied = architecture.tie_output and architecture.scale_output  # one setting in T5
    if not tied:
        output = checkpoint.weights[architecture.output_name]
        weights["lm_head.weight"] = output * architecture.output_scale
    decode = checkpoint.source_vocabulary.decode
    settings = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "vocab_size": architecture.target_vocabulary_size,
        "d_model": architecture.model_size,
        "d_ff": architecture.feed_forward_size,
        "d_kv": architecture.head_size,
        "num_heads": architecture.heads,
        "num_layers": architecture.encoder_layers,
        "num_decoder_layers": architecture.decoder_layers,
        "layer_norm_epsilon": architecture.norm_epsilon,
        "feed_forward_proj": feed_forward,
        "relative_attention_num_buckets": architecture.relative_buckets,
        "relative_attention_max_distance": architecture.relative_max_distance,
        "tie_word_embeddings": tied,
        "task_specific_params": {
            f"translation_{pair.source}_to_{pair.target}": {
                "prefix": f"{decode(pair.prefix)} ".lstrip()
            }
            for pair in checkpoint.config.language_pairs
        },
    }
    return HuggingFaceModel(settings, weights, tokenizers.for_t5(checkpoint), start, start)


def _as_m2m_100(checkpoint: Checkpoint) -> HuggingFaceModel:
    """Only an imported model has language tokens, so the rest of its architecture fits."""
    architecture = checkpoint.config.architecture
    _require(architecture, "M2M-100", positions="sinusoidal_fairseq", tie_embeddings=True)
    settings = _bart_settings("m2m_100", "M2M100ForConditionalGeneration", architecture)
    start, pad = checkpoint.config.tokens.target_start, checkpoint.target_vocabulary.ids["<pad>"]
    weights = _bart_weights(checkpoint.weights, architecture)
    return HuggingFaceModel(settings, weights, tokenizers.for_m2m_100(checkpoint), start, pad)


def _as_marian(checkpoint: Checkpoint) -> HuggingFaceModel:
    architecture = checkpoint.config.architecture
    _require(architecture, "Marian", norm="layer", norm_epsilon=rewriting.EPSILON, gated=False)
    if architecture.positions not in ("sinusoidal", "sinusoidal_halves"):
        _require(architecture, "Marian", positions="sinusoidal")
    if architecture.head_size * architecture.heads != architecture.model_size:
        _require(architecture, "Marian", attention_size=architecture.model_size)
    architecture, weights = rewriting.for_marian(checkpoint)
    settings = _bart_settings("marian", "MarianMTModel", architecture) | {
        "decoder_vocab_size": architecture.target_vocabulary_size,
        "share_encoder_decoder_embeddings": architecture.tie_embeddings,
    }
    return _with_marian_tokenizer(checkpoint, architecture, settings, weights)


def _as_pegasus(checkpoint: Checkpoint) -> HuggingFaceModel:
    """Pegasus is transformers' pre-norm model whose table of positions is one of its weights."""
    _require(checkpoint.config.architecture, "Pegasus", gated=False, tie_embeddings=True)
    architecture, weights = rewriting.for_pegasus(checkpoint, POSITIONS)
    settings = _bart_settings("pegasus", "PegasusForConditionalGeneration", architecture)
    settings |= {"normalize_before": True, "normalize_embedding": False}  # for CTranslate2
    return _with_marian_tokenizer(checkpoint, architecture, settings, weights)


def _with_marian_tokenizer(
    checkpoint: Checkpoint, architecture: Architecture, settings: dict[str, Any], weights: Weights
) -> HuggingFaceModel:
    size = architecture.target_vocabulary_size
    files, pad = tokenizers.for_marian(checkpoint, size), size - 1
    settings |= {"tokenizer_class": "MarianTokenizer", "forced_eos_token_id": None}
    return HuggingFaceModel(settings, _bart_weights(weights, architecture), files, pad, pad)


def _bart_settings(model_type: str, model_class: str, architecture: Architecture) -> dict[str, Any]:
    settings = {
        "model_type": model_type,
        "architectures": [model_class],
        "vocab_size": architecture.source_vocabulary_size,
        "d_model": architecture.model_size,
        "activation_function": ACTIVATIONS[architecture.activation],
        "scale_embedding": architecture.scale_embeddings,
        "max_position_embeddings": POSITIONS,
        "tie_word_embeddings": architecture.tie_output,
    }
    for stack in ("encoder", "decoder"):
        settings[f"{stack}_layers"] = getattr(architecture, f"{stack}_layers")
        settings[f"{stack}_attention_heads"] = architecture.heads
        settings[f"{stack}_ffn_dim"] = architecture.feed_forward_size
    return settings


def _bart_weights(weights: Mapping[str, NDArray[Any]], architecture: Architecture) -> Weights:
    named = {f"model.{bart_name(name, architecture)}": array for name, array in weights.items()}
    embeddings = ["model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"]
    output = named.pop("model.lm_head.weight", None)
    if architecture.tie_embeddings:
        shared = named["model.shared.weight"] = named.pop(embeddings[0])
        named.pop(embeddings[1], None)
        if not architecture.tie_output:  # then transformers ties nothing
            named |= dict.fromkeys(embeddings, shared)
    if output is not None and not architecture.tie_output:
        named["lm_head.weight"] = output
    if architecture.logits_bias:
        named["final_logits_bias"] = np.atleast_2d(named.pop("model.final_logits_bias"))
    return named
