"""Maps a Hugging Face T5 model to a checkpoint."""

import re
from pathlib import Path
from typing import Any

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import Checkpoint, LanguagePair, ModelConfig, SpecialTokens
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import huggingface
from tsuyaku_export.vocabulary import Vocabulary

RENAMES = {
    r"^encoder\.embed_tokens": "source_embedding",
    r"^decoder\.embed_tokens": "target_embedding",
    r"^lm_head": "output",
    r"final_layer_norm": "norm",
    r"block\.0\.layer\.0\.SelfAttention\.relative_attention_bias": "relative_bias",
    r".*EncDecAttention\.relative_attention_bias": "unused",
    r"^(encoder.*)layer\.1\.": r"\1feed_forward.",
    r"layer\.0\.": "self_attention.",
    r"layer\.1\.": "cross_attention.",
    r"layer\.2\.": "feed_forward.",
    r"\.block\.": ".layers.",
    r"\.layer_norm": "_norm",
    r"\w+Attention\.q": "query",
    r"\w+Attention\.k": "key",
    r"\w+Attention\.v": "value",
    r"\w+Attention\.o": "output",
    r"DenseReluDense\.wi_0": "gate",
    r"DenseReluDense\.wi(_1)?": "expand",
    r"DenseReluDense\.wo": "contract",
}


def import_t5(folder: Path, settings: dict[str, Any]) -> Checkpoint:
    vocabulary = huggingface.read_vocabulary(folder / "spiece.model")
    language_pairs = _language_pairs(folder, settings, vocabulary)
    weights = huggingface.read_weights(folder, RENAMES)
    feed_forward = settings.get("feed_forward_proj", "relu")
    activation = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    architecture = Architecture(
        **huggingface.resolve_tying(weights, folder),
        model_size=settings["d_model"],
        feed_forward_size=settings["d_ff"],
        heads=settings["num_heads"],
        attention_size=settings["num_heads"] * settings["d_kv"],
        encoder_layers=settings["num_layers"],
        decoder_layers=settings.get("num_decoder_layers") or settings["num_layers"],
        pre_norm=True,
        norm="rms",
        norm_epsilon=settings.get("layer_norm_epsilon", 1e-6),
        biases=False,
        activation=huggingface.activation(activation),
        gated=feed_forward.startswith("gated-"),
        positions="relative",
        relative_buckets=settings.get("relative_attention_num_buckets", 32),
        relative_max_distance=settings.get("relative_attention_max_distance", 128),
        scale_scores=False,
        scale_embeddings=False,
        scale_output=settings.get(
            "scale_decoder_outputs", settings.get("tie_word_embeddings", True)
        ),
    )
    # Ids past the SentencePiece model are pre-training's sentinels, which have no text.
    sentinels = range(len(vocabulary), architecture.target_vocabulary_size)
    tokens = SpecialTokens(
        source_end=settings["eos_token_id"],
        target_start=settings.get("decoder_start_token_id", settings["pad_token_id"]),
        target_end=settings["eos_token_id"],
        banned=tuple(sorted(huggingface.banned_tokens(settings).union(sentinels))),
    )
    config = ModelConfig(
        architecture=architecture,
        language_pairs=language_pairs,
        tokens=tokens,
        search=huggingface.search_defaults(settings),
    )
    weights = huggingface.select_weights(weights, architecture)
    return Checkpoint(config, vocabulary, vocabulary, weights)


def _language_pairs(
    folder: Path, settings: dict[str, Any], vocabulary: Vocabulary
) -> tuple[LanguagePair, ...]:
    pairs = tuple(
        LanguagePair(
            source=match[1],
            target=match[2],
            prefix=tuple(vocabulary.encode(task.get("prefix", ""))),
        )
        for name, task in (settings.get("task_specific_params") or {}).items()
        if (match := re.fullmatch(r"translation_(.+)_to_(.+)", name))
    )
    if not pairs:
        raise ModelError(
            f"{folder / 'config.json'} names no translation task: add one to task_specific_params, "
            'such as "translation_en_to_de": {"prefix": "translate English to German: "}'
        )
    return pairs
