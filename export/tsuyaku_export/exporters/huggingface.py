"""Writes a checkpoint as a Hugging Face folder, for transformers and the tools that read those."""

import json
from pathlib import Path
from typing import Any

from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS, Checkpoint, write_weights
from tsuyaku_export.exporters.families import convert
from tsuyaku_export.exporters.record import record_files

WEIGHTS_FILE = "model.safetensors"


def write_huggingface(checkpoint: Checkpoint, folder: Path) -> str:
    """Writes into a folder that exists. Returns the model's class in transformers."""
    model, config = convert(checkpoint), checkpoint.config
    ids = {
        "pad_token_id": model.pad_token,
        "eos_token_id": config.tokens.target_end,
        "decoder_start_token_id": model.start_token,
    }
    forced = {language.token for language in config.target_languages}
    never_chosen = {*config.tokens.banned, model.pad_token, checkpoint.target_vocabulary.unknown_id}
    generation: dict[str, Any] = ids | {
        "max_length": MAX_TARGET_TOKENS,
        "num_beams": config.search.beam_size,
        "suppress_tokens": sorted(never_chosen - forced),
    }
    if config.search.beam_size > 1:  # transformers objects to one that it would not use
        generation["length_penalty"] = config.search.length_penalty
    files: dict[str, Any] = model.tokenizer_files | {
        "config.json": model.settings | ids | {"is_encoder_decoder": True},
        "generation_config.json": generation,
    }
    if config.licence:
        files["README.md"] = f"---\nlicense: {json.dumps(config.licence)}\n---\n".encode()
    for name, content in files.items():
        if not isinstance(content, bytes):
            content = (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
        (folder / name).write_bytes(content)
    write_weights(model.weights, folder / WEIGHTS_FILE, {"format": "pt"})
    record_files(folder)
    return model.settings["architectures"][0]
