"""Maps a Hugging Face Marian model, such as those of OPUS-MT, to a checkpoint."""

import re
from pathlib import Path
from typing import Any

import langcodes

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import (
    Checkpoint,
    LanguagePair,
    ModelConfig,
    SpecialTokens,
    read_json,
    reading,
)
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import huggingface
from tsuyaku_export.vocabulary import Vocabulary

RENAMES = {
    r"^model\.": "",
    r"^encoder\.embed_tokens": "source_embedding",
    r"^decoder\.embed_tokens": "target_embedding",
    r"^lm_head": "output",
    r"^final_logits_bias": "logits_bias",
    r"self_attn": "self_attention",
    r"encoder_attn": "cross_attention",
    r"final_layer_norm": "feed_forward_norm",
    r"_layer_norm": "_norm",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "output",
    r"fc1": "feed_forward.expand",
    r"fc2": "feed_forward.contract",
}
LANGUAGE_TOKEN = re.compile(r">>(.+)<<")


def import_marian(folder: Path, settings: dict[str, Any]) -> Checkpoint:
    for size in ("attention_heads", "ffn_dim"):
        if settings[f"encoder_{size}"] != settings[f"decoder_{size}"]:
            raise ModelError(f"{folder} is unsupported: encoder_{size} and decoder_{size} differ")
    with reading(folder / "tokenizer_config.json") as path:
        tokenizer = read_json(path)
        source = _read_vocabulary(folder / "source.spm", folder / "vocab.json")
        target_table = "target_vocab.json" if tokenizer.get("separate_vocabs") else "vocab.json"
        target = _read_vocabulary(folder / "target.spm", folder / target_table)
        language_pairs = _language_pairs(tokenizer, source, path)

    weights = huggingface.read_weights(folder, RENAMES)
    if "logits_bias" in weights:
        weights["logits_bias"] = weights["logits_bias"].ravel()
    architecture = Architecture(
        **huggingface.resolve_tying(weights, folder),
        model_size=settings["d_model"],
        feed_forward_size=settings["encoder_ffn_dim"],
        heads=settings["encoder_attention_heads"],
        encoder_layers=settings["encoder_layers"],
        decoder_layers=settings["decoder_layers"],
        activation=huggingface.activation(settings.get("activation_function", "gelu")),
        positions="sinusoidal_halves",
        logits_bias="logits_bias" in weights,
        scale_embeddings=settings.get("scale_embedding", False),
    )
    without_text = range(len(target), architecture.target_vocabulary_size)
    tokens = SpecialTokens(
        source_end=source.ids.get("</s>", settings["eos_token_id"]),
        target_start=settings["decoder_start_token_id"],
        target_end=settings["eos_token_id"],
        banned=tuple(sorted(huggingface.banned_tokens(settings).union(without_text))),
    )
    config = ModelConfig(
        architecture=architecture,
        language_pairs=language_pairs,
        tokens=tokens,
        search=huggingface.search_defaults(settings),
    )
    return Checkpoint(config, source, target, huggingface.select_weights(weights, architecture))


def _read_vocabulary(model_file: Path, table_file: Path) -> Vocabulary:
    with reading(table_file):
        ids = read_json(table_file)
        # Ids may have gaps.
        pieces = [f"<unused {index}>" for index in range(max(ids.values()) + 1)]
        for piece, index in ids.items():
            pieces[index] = piece
    return huggingface.read_vocabulary(model_file, pieces)


def _language_pairs(
    tokenizer: dict[str, Any], vocabulary: Vocabulary, path: Path
) -> tuple[LanguagePair, ...]:
    if not (tokenizer.get("source_lang") and tokenizer.get("target_lang")):
        raise ModelError(f"{path} names no languages: add source_lang and target_lang to it")
    prefixes: dict[str, tuple[int, ...]] = {}
    for index, piece in enumerate(vocabulary.pieces):
        if match := LANGUAGE_TOKEN.fullmatch(piece):
            code = _usual_code(match[1])
            prefixes[match[1] if code in prefixes else code] = (index,)
    return tuple(
        LanguagePair(source=_usual_code(source), target=target, prefix=prefix)
        for source in tokenizer["source_lang"].split("+")
        for target, prefix in (prefixes or {_usual_code(tokenizer["target_lang"]): ()}).items()
    )


def _usual_code(code: str) -> str:
    """The code that people type: "zho" is "zh", and "cmn_Hant" is "zh-Hant"."""
    is_long_code = len(code) > 2 and langcodes.tag_is_valid(code)
    return langcodes.standardize_tag(code, macro=True) if is_long_code else code
