"""Reads any kind of model that a user can name as a checkpoint."""

from pathlib import Path

from tsuyaku_export.bundle import check_checkpoint_files
from tsuyaku_export.checkpoint import CONFIG_FILE, Checkpoint, map_checkpoint, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.firefox_folder import find_file
from tsuyaku_export.importers.firefox import read_firefox
from tsuyaku_export.importers.hub import download
from tsuyaku_export.importers.huggingface import make_checkpoint, read_settings
from tsuyaku_export.importers.m2m_100 import describe_m2m_100
from tsuyaku_export.importers.marian import describe_marian
from tsuyaku_export.importers.t5 import describe_t5

IMPORTERS = {"marian": describe_marian, "t5": describe_t5, "m2m_100": describe_m2m_100}


def read_source(source: str | Path) -> Checkpoint:
    """`source` is a bundle, a checkpoint, a Firefox or Hugging Face folder, or a hub name.

    The weights are read-only, and stay in their files until they are used.
    """
    folder = Path(source) if Path(source).exists() else download(source, list(IMPORTERS))
    if not folder.is_dir():
        raise ModelError(f"{folder} is a file: name the model's folder")
    check_checkpoint_files(folder)
    if (folder / CONFIG_FILE).exists():
        return map_checkpoint(folder)
    if not (folder / "config.json").exists():
        if model_file := find_file(folder, "model"):
            return read_firefox(folder, model_file)
        raise ModelError(
            f"{folder} holds no model: it has neither {CONFIG_FILE} nor config.json, "
            "nor a model.*.bin of Firefox's"
        )
    with reading(folder / "config.json"):
        settings = read_settings(folder)
        if (kind := settings["model_type"]) not in IMPORTERS:
            raise ModelError(
                f"{source} is a {kind} model; the supported types are marian and t5, "
                "and m2m_100, which includes NLLB-200"
            )
        return make_checkpoint(folder, settings, IMPORTERS[kind](folder, settings))
