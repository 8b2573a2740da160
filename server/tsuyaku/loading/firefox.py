"""Firefox's models in the cache. A pair is downloaded once, and stays until the user updates it."""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tsuyaku.errors import ModelError
from tsuyaku.loading.downloads import UnreachableError, download_gzipped
from tsuyaku.loading.registry import (
    Registry,
    RegistryEntry,
    current_registry,
    firefox_cache,
    saved_registry,
)
from tsuyaku.loading.sources import FIREFOX
from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.bundle import sha256
from tsuyaku_export.firefox_folder import METADATA_FILE, file_name

MAX_VOCABULARY_BYTES = 2**26

Choice = Callable[[Registry], list[RegistryEntry]]

logger = logging.getLogger(__name__)


def choose_entries(choose: Choice) -> tuple[Registry, list[RegistryEntry]]:
    """Asks the network only if the saved registry leads to no model, or to one not yet cached."""
    saved = saved_registry()
    entries = choose(saved) if saved else []
    if saved and entries and all(map(is_cached, entries)):
        return saved, entries
    try:
        registry = current_registry()
    except UnreachableError:
        if saved and any(map(is_cached, entries)):
            return saved, entries
        raise
    return registry, choose(registry)


def select(registry: Registry, source: str) -> list[RegistryEntry]:
    """What follows "firefox:" is a pair, a language or "all". Only a pair may be unreleased."""
    wanted = source.lower().removeprefix(FIREFOX).replace("_", "-")
    of_pair = [entry for pair, entry in registry.best.items() if pair.lower() == wanted]
    return of_pair or [
        entry
        for entry in registry.released.values()
        if wanted in ("all", *(language.lower() for language in entry.languages))
    ]


def require(registry: Registry, source: str) -> list[RegistryEntry]:
    if not (entries := select(registry, source)):
        raise ModelError(f"there is no {source:.60}: Firefox has {describe_released(registry)}")
    return entries


def describe_released(registry: Registry) -> str:
    return ", ".join(registry.released) or "no released model"


def model_folder(entry: RegistryEntry) -> Path:
    return firefox_cache() / entry.pair


def cached_hash(entry: RegistryEntry) -> str | None:
    """That of the cached model of this pair, if there is one with every file at its full size."""
    folder = model_folder(entry)
    with suppress(OSError, ValueError, KeyError, TypeError):
        metadata = json.loads((folder / METADATA_FILE).read_bytes())
        sizes = metadata["fileSizes"]
        if all((folder / name).stat().st_size == sizes[name] for name in sizes):
            return metadata["hash"]
    return None


def is_cached(entry: RegistryEntry) -> bool:
    return cached_hash(entry) is not None


def is_current(entry: RegistryEntry) -> bool:
    """Whether the cache has this very model. It reads the whole file."""
    path = model_folder(entry) / file_name("model", *entry.languages)
    return is_cached(entry) and sha256(path) == entry.files.model.uncompressed_hash


def fetch(registry: Registry, entry: RegistryEntry, *, update: bool = False) -> Path:
    """The model's folder. With `update`, an older or damaged model of the pair is replaced."""
    folder, is_there = model_folder(entry), is_current if update else is_cached
    if is_there(entry):
        return folder
    from filelock import FileLock

    try:
        with FileLock(f"{folder}.lock"):  # another process may be downloading the same
            if not is_there(entry):
                with atomic_folder(folder) as draft:
                    _download(registry, entry, draft)
    except OSError as error:
        raise ModelError(
            f"{FIREFOX}{entry.pair} cannot be saved in {folder.parent} "
            f"({error.strerror or error}): free some space, or set TSUYAKU_CACHE"
        ) from error
    return folder


def _download(registry: Registry, entry: RegistryEntry, folder: Path) -> None:
    model = entry.files.model
    state = "" if entry.is_released else ", which Mozilla has not released"
    megabytes = model.uncompressed_size / 1e6
    logger.warning("Fetching %s%s (%.0f MB)%s", FIREFOX, entry.pair, megabytes, state)
    for kind, file in entry.files.vocabularies.items():
        path = folder / file_name(kind, *entry.languages)
        download_gzipped(registry.url_of(file), path, MAX_VOCABULARY_BYTES)
    path = folder / file_name("model", *entry.languages)
    download_gzipped(registry.url_of(model), path, model.uncompressed_size, model.uncompressed_hash)
    source, target = entry.languages
    metadata = {
        "sourceLanguage": source,
        "targetLanguage": target,
        "hash": model.uncompressed_hash,
        "fileSizes": {path.name: path.stat().st_size for path in folder.iterdir()},
    }
    (folder / METADATA_FILE).write_text(json.dumps(metadata, indent=2) + "\n")
