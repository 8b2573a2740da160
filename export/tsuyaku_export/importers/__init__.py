"""Reads any kind of model that a user can name as a checkpoint."""

from pathlib import Path

from tsuyaku_export.bundle import check_files, read_manifest
from tsuyaku_export.checkpoint import CONFIG_FILE, Checkpoint, load_checkpoint, read_json, reading
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers.hub import download
from tsuyaku_export.importers.marian import import_marian
from tsuyaku_export.importers.t5 import import_t5

IMPORTERS = {"marian": import_marian, "t5": import_t5}


def read_source(source: str | Path) -> Checkpoint:
    """`source` is a bundle, a checkpoint, a Hugging Face folder or a name on the hub."""
    folder = Path(source) if Path(source).exists() else download(source, list(IMPORTERS))
    if not folder.is_dir():
        raise ModelError(f"{folder} is a file: name the model's folder")
    if manifest := read_manifest(folder):
        check_files(folder, manifest)
    if (folder / CONFIG_FILE).exists():
        return load_checkpoint(folder)
    if not (folder / "config.json").exists():
        raise ModelError(f"{folder} holds no model: it has neither {CONFIG_FILE} nor config.json")
    with reading(folder / "config.json") as path:
        settings = read_json(path)
        if (kind := settings["model_type"]) not in IMPORTERS:
            raise ModelError(
                f"{source} is a {kind} model; the supported types are {' and '.join(IMPORTERS)}"
            )
        if (generation := folder / "generation_config.json").exists():
            settings |= {k: v for k, v in read_json(generation).items() if v is not None}
        return IMPORTERS[kind](folder, settings)
