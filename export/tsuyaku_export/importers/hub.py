"""Fetches from the Hugging Face hub only the files that an importer reads."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from tsuyaku_export.checkpoint import read_json
from tsuyaku_export.errors import ModelError

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
SETTINGS_AND_VOCABULARIES = ["*config.json", "*vocab.json", "*.spm", "spiece.model"]
WEIGHTS_BY_PREFERENCE = [
    ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"],
    ["pytorch_model*.bin", "pytorch_model.bin.index.json"],
]


def download(name: str | Path, model_types: Collection[str]) -> Path:
    """The folder of the model's files. Weights are left out unless it is of one of those types."""
    if isinstance(name, Path) or not HUB_NAME.fullmatch(name):
        raise ModelError(f"there is no model at {name}")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not (sys.stderr and sys.stderr.isatty()):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import snapshot_download

    def fetch(patterns: list[str]) -> Path:
        try:
            return Path(snapshot_download(name, allow_patterns=patterns))
        except Exception as error:  # the hub's, its HTTP client's or the disk's
            reason = str(error).partition("\n")[0]
            raise ModelError(
                f"{name} is not a folder, and the Hugging Face hub did not supply it: {reason}"
            ) from error

    folder = fetch(SETTINGS_AND_VOCABULARIES)
    if read_json(folder / "config.json").get("model_type") in model_types:
        for patterns in WEIGHTS_BY_PREFERENCE:
            folder = fetch(patterns)
            if any(any(folder.glob(pattern)) for pattern in patterns):
                break
    return folder
