"""What the importers share: a folder's settings, and the making of a checkpoint from them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import (
    Checkpoint,
    Language,
    LanguagePair,
    ModelConfig,
    SearchDefaults,
    SpecialTokens,
    read_json,
    reading,
)
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers.tokenizers import read_optional_json
from tsuyaku_export.importers.weights import Naming, index_weights, resolve_tying, select_weights
from tsuyaku_export.vocabulary import Vocabulary

FolderSettings = dict[str, Any]  # config.json, overridden by generation_config.json

# What transformers assumes where a folder does not say, by model_type.
DEFAULTS: dict[str, FolderSettings] = {
    "marian": {"activation_function": "gelu", "scale_embedding": False, "eos_token_id": 0},
    "t5": {"pad_token_id": 0, "eos_token_id": 1},
    "m2m_100": {
        "activation_function": "relu",
        "scale_embedding": True,
        "pad_token_id": 1,
        "eos_token_id": 2,
        "decoder_start_token_id": 2,
    },
}
# Many folders ask for 5 or 6, which costs much time and gains almost nothing.
MAX_IMPORTED_BEAM_SIZE = 4
ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "swish": "swish",
    "silu": "swish",
}


@dataclass(frozen=True, kw_only=True)
class Description:
    """What an importer finds out about a model of its family."""

    layers: dict[str, Any]  # the Architecture's fields, except those that the weights tell
    naming: Naming
    tied_output: bool
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    language_pairs: tuple[LanguagePair, ...] = ()
    source_languages: tuple[Language, ...] = ()
    target_languages: tuple[Language, ...] = ()
    banned: Iterable[int] = ()  # besides padding, and ids that have no text
    # For a folder that does not say. transformers' own length penalty is 1.
    length_penalty: float = 1.0
    licence: str | None = None
    label_smoothing: float = 0.1


def read_settings(folder: Path) -> FolderSettings:
    settings = read_json(folder / "config.json")
    with reading(folder / "generation_config.json") as path:
        generation = {k: v for k, v in read_optional_json(path).items() if v is not None}
    stated = {key: value for key, value in (settings | generation).items() if value is not None}
    return DEFAULTS.get(settings["model_type"], {}) | stated


def activation(name: str) -> str:
    if name not in ACTIVATIONS:
        raise ModelError(f"the activation {name} is not one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def bart_layers(folder: Path, settings: FolderSettings) -> dict[str, Any]:
    """The Architecture's fields that Marian and M2M-100 state alike."""
    for size in ("attention_heads", "ffn_dim"):
        if settings[f"encoder_{size}"] != settings[f"decoder_{size}"]:
            raise ModelError(f"{folder} is unsupported: encoder_{size} and decoder_{size} differ")
    return {
        "model_size": settings["d_model"],
        "feed_forward_size": settings["encoder_ffn_dim"],
        "heads": settings["encoder_attention_heads"],
        "encoder_layers": settings["encoder_layers"],
        "decoder_layers": settings["decoder_layers"],
        "activation": activation(settings["activation_function"]),
        "scale_embeddings": settings["scale_embedding"],
    }


def make_checkpoint(folder: Path, settings: FolderSettings, model: Description) -> Checkpoint:
    tensors = index_weights(folder)
    if bias := tensors.get("final_logits_bias"):  # stored as [1, V]
        tensors["final_logits_bias"] = bias._replace(shape=bias.shape[-1:], strides=None)
    embeddings = resolve_tying(tensors, folder, tied_output=model.tied_output)
    architecture = Architecture(**model.layers, **embeddings, logits_bias=bias is not None)
    beam_size = settings.get("num_beams", SearchDefaults().beam_size)
    config = ModelConfig(
        architecture=architecture,
        language_pairs=model.language_pairs,
        source_languages=model.source_languages,
        target_languages=model.target_languages,
        tokens=_special_tokens(settings, model, architecture.target_vocabulary_size),
        search=SearchDefaults(
            beam_size=min(beam_size, MAX_IMPORTED_BEAM_SIZE),
            length_penalty=settings.get("length_penalty", model.length_penalty),
            length_form="power",
        ),
        licence=_read_licence(folder) or model.licence,
        label_smoothing=model.label_smoothing,
    )
    weights = select_weights(tensors, architecture, model.naming)
    return Checkpoint(config, model.source_vocabulary, model.target_vocabulary, weights)


def _special_tokens(
    settings: FolderSettings, model: Description, vocabulary_size: int
) -> SpecialTokens:
    ends = settings["eos_token_id"]
    ends = ends if isinstance(ends, list) else [ends]
    # Of several ids that may end a text, the tokenizer's is the one that the model has learned.
    ids = model.target_vocabulary.ids
    end: int = ids["</s>"] if ids.get("</s>") in ends else ends[0]
    pad: int = settings["pad_token_id"]
    banned = {
        pad,
        *(word[0] for word in settings.get("bad_words_ids", []) if len(word) == 1),
        *settings.get("suppress_tokens", []),
        *range(len(model.target_vocabulary), vocabulary_size),
        *(token for token in model.banned if token < vocabulary_size),
    }
    return SpecialTokens(
        source_end=model.source_vocabulary.ids.get("</s>", end),
        target_start=settings.get("decoder_start_token_id", pad),
        target_end=end,
        banned=tuple(sorted(banned - {end})),
    )


def _read_licence(folder: Path) -> str | None:
    """From the metadata at the head of the model card."""
    if not (folder / "README.md").exists():
        return None
    from huggingface_hub import metadata_load

    with suppress(Exception):  # a malformed card is no reason to refuse the model
        licence = (metadata_load(folder / "README.md") or {})["license"]
        return licence if isinstance(licence, str) else ", ".join(licence)
    return None
