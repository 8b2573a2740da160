"""Fetches from the Hugging Face hub only the files that an importer reads."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from tsuyaku_export.checkpoint import read_json
from tsuyaku_export.errors import HubError, ModelError

HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?")
SETTINGS_AND_VOCABULARIES = [
    "README.md",  # for the licence
    "*config.json",
    "*vocab.json",
    "*.spm",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "tokenization_*.py",  # never run: that there is one is a reason to refuse the model
]
WEIGHTS_BY_PREFERENCE = [
    ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"],
    ["pytorch_model*.bin", "pytorch_model.bin.index.json"],
]


def download(name: str | Path, model_types: Collection[str]) -> Path:
    """The folder of the model's files. Weights are left out unless it is of one of those types.

    `name` may end in @REVISION: a branch, a tag or a commit.
    """
    repository, revision = _parse_name(name)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not (sys.stderr and sys.stderr.isatty()):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import snapshot_download

    def fetch(patterns: list[str]) -> Path:
        try:
            return Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
        except Exception as error:  # the hub's, its HTTP client's or the disk's
            raise HubError(
                f"{name} is not a folder, and the Hugging Face hub did not supply it: "
                f"{_reason(error)}"
            ) from error

    folder = fetch(SETTINGS_AND_VOCABULARIES)
    if read_json(folder / "config.json").get("model_type") in model_types:
        for patterns in WEIGHTS_BY_PREFERENCE:
            folder = fetch(patterns)
            if any(any(folder.glob(pattern)) for pattern in patterns):
                break
    return folder


def _parse_name(name: str | Path) -> tuple[str, str | None]:
    """Refuses what was meant as a path: a stranger may have published a model of that name."""
    match = HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None:
        raise ModelError(f"there is no model at {name}")
    owner, _, model = match["repository"].rpartition("/")
    is_in_a_folder = bool(owner) and Path(owner).is_dir()
    if not match["revision"] and (is_in_a_folder or model == "model"):  # as a run names its result
        raise ModelError(f"there is no model at {name}; for one on the hub, write {name}@main")
    return match["repository"], match["revision"]


def _reason(error: Exception) -> str:
    from huggingface_hub import errors

    log_in = "set HF_TOKEN to the token of an account that may read it"
    for cause in (error, error.__cause__):
        if isinstance(cause, errors.GatedRepoError):
            return f"it is gated: accept its terms on its page, and {log_in}"
        if isinstance(cause, errors.RepositoryNotFoundError):
            return f"it has no model of that name. Check the spelling; if it is private, {log_in}"
        if isinstance(cause, errors.RevisionNotFoundError):
            return "the model has no such revision"
        if isinstance(cause, errors.HfHubHTTPError):
            return " ".join(str(cause).split())[:300]
    return " ".join(str(error).split())[:300]
