"""Describes a Hugging Face T5 model: one with translation tasks, or MADLAD-400."""

import re
from pathlib import Path

from tsuyaku_export.checkpoint import ANY_LANGUAGE, Language, LanguagePair, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import tokenizers
from tsuyaku_export.importers.huggingface import Description, FolderSettings, activation
from tsuyaku_export.importers.weights import t5_name
from tsuyaku_export.vocabulary import Vocabulary

# MADLAD-400's <2de> and <2zh_Hant>, but not its <2translate> or <2CA>.
LANGUAGE_TOKEN = re.compile(r"<2([a-z]{2,3}(?:[_-]\w+)?)>")


def describe_t5(folder: Path, settings: FolderSettings) -> Description:
    vocabulary = _read_vocabulary(folder)
    pairs = _task_pairs(settings, vocabulary)
    targets, language_tokens = ((), []) if pairs else _target_languages(folder, vocabulary)
    if not pairs and not targets:
        raise ModelError(
            f"{folder / 'config.json'} names no translation task: add one to task_specific_params, "
            'such as "translation_en_to_de": {"prefix": "translate English to German: "}'
        )
    return Description(
        layers=_layers(settings),
        naming=t5_name,
        label_smoothing=0,
        tied_output=False,  # transformers 5 calls every T5 tied, so only the weights can tell
        source_vocabulary=vocabulary,
        target_vocabulary=vocabulary,
        language_pairs=pairs,
        source_languages=(Language(code=ANY_LANGUAGE),) if targets else (),
        target_languages=targets,
        banned=language_tokens,
        length_penalty=0.6 if pairs else 1.0,  # the T5 paper translates with 0.6
    )


def _layers(settings: FolderSettings) -> dict[str, object]:
    feed_forward = settings.get("feed_forward_proj", "relu")
    name = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    tied = settings.get("tie_word_embeddings", True)
    return {
        "model_size": settings["d_model"],
        "feed_forward_size": settings["d_ff"],
        "heads": settings["num_heads"],
        "attention_size": settings["num_heads"] * settings["d_kv"],
        "encoder_layers": settings["num_layers"],
        "decoder_layers": settings.get("num_decoder_layers", settings["num_layers"]),
        "pre_norm": True,
        "norm": "rms",
        "norm_epsilon": settings.get("layer_norm_epsilon", 1e-6),
        "biases": False,
        "activation": activation(name),
        "gated": feed_forward.startswith("gated-"),
        "positions": "relative",
        "relative_buckets": settings.get("relative_attention_num_buckets", 32),
        "relative_max_distance": settings.get("relative_attention_max_distance", 128),
        "scale_scores": False,
        "scale_embeddings": False,
        "scale_output": settings.get("scale_decoder_outputs", tied),
    }


def _read_vocabulary(folder: Path) -> Vocabulary:
    """It ends before pre-training's sentinel tokens, which have no text."""
    if (folder / "spiece.model").exists() or not (folder / "tokenizer.json").exists():
        return tokenizers.read_vocabulary(folder / "spiece.model")
    with reading(folder / "tokenizer.json") as path:
        return Vocabulary(tokenizers.convert_tokenizer_json(path).SerializeToString())


def _task_pairs(settings: FolderSettings, vocabulary: Vocabulary) -> tuple[LanguagePair, ...]:
    return tuple(
        LanguagePair(
            source=match[1],
            target=match[2],
            prefix=tuple(vocabulary.encode(task.get("prefix", ""))),
        )
        for name, task in settings.get("task_specific_params", {}).items()
        if (match := re.fullmatch(r"translation_(.+)_to_(.+)", name))
    )


def _target_languages(
    folder: Path, vocabulary: Vocabulary
) -> tuple[tuple[Language, ...], list[int]]:
    """The languages, and the ids of their tokens."""
    added = tokenizers.read_added_tokens(folder)
    ids, prefixes = {}, {}
    for piece, index in (vocabulary.ids | added).items():
        if match := LANGUAGE_TOKEN.fullmatch(piece):
            ids[match[1]] = index
            # Unless it is an added token, SentencePiece puts a word's start in front of it.
            encoded = vocabulary.encode(piece)
            prefixes[index] = (
                tuple(encoded) if piece not in added and index in encoded else (index,)
            )
    codes = tokenizers.by_usual_code(ids)
    languages = tuple(Language(code=code, prefix=prefixes[index]) for code, index in codes.items())
    return languages, list(prefixes)
