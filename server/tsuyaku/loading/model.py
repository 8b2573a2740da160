"""A model that is ready to translate, opened from whatever a user names."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import ModelError
from tsuyaku.loading.cache import cache_folder, cached_bundle, check_bundle
from tsuyaku.loading.placement import Placement, start_engine, start_placed
from tsuyaku.loading.sources import locate
from tsuyaku_export.atomic import clean_up_after_kills
from tsuyaku_export.bundle import graph_files, read_manifest
from tsuyaku_export.checkpoint import Checkpoint, ModelConfig, read_config, read_vocabularies
from tsuyaku_export.vocabulary import Vocabulary

CACHE_UNWRITABLE = (
    "the cache at %s cannot be written (%s), so %s is exported in memory at every start: "
    "free some space, or set TSUYAKU_CACHE"
)

Threads = int | ThreadBudget | None

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    name: str
    config: ModelConfig
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    device: str
    precision: str
    engine: Engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()


def open_model(
    source: str | Path | None = None,
    *,
    device: str = "auto",
    precision: str | None = None,
    threads: Threads = None,
) -> Model:
    """`source` is a bundle, a checkpoint, a Hugging Face folder, or NAME[@REVISION] on the hub.

    Anything but a bundle for this device and precision is exported once, into the cache.
    """
    chosen = locate(source or None)
    path = Path(chosen)
    if not path.exists():
        clean_up_after_kills(path.parent)  # one may have left it moved aside
    name = path.absolute().name if path.exists() else str(chosen)
    manifest = read_manifest(path)

    def start(placement: Placement) -> Model:
        if manifest and manifest.target == placement.target:
            check_bundle(path, manifest)
            return _start_bundle(name, path, placement, threads)
        try:
            bundle = cached_bundle(chosen, placement.target)
        except OSError as error:  # a full disk, or a container's read-only root
            logger.warning(CACHE_UNWRITABLE, cache_folder(), error.strerror or error, name)
            from tsuyaku_export.importers import read_source

            return _start_in_memory(name, read_source(chosen), placement, threads, verify=True)
        return _start_bundle(name, bundle, placement, threads)

    model = start_placed(device, precision, manifest.target if manifest else None, start)
    if notice := licence_notice(name, model.config):
        logger.warning("%s", notice)
    return model


def model_from_checkpoint(
    checkpoint: Checkpoint,
    *,
    device: str = "cpu",
    precision: str | None = None,
    threads: Threads = None,
) -> Model:
    """Builds the graphs in memory, and writes nothing."""
    start = partial(_start_in_memory, "checkpoint", checkpoint, threads=threads, verify=False)
    return start_placed(device, precision, None, start)


def licence_notice(name: str, config: ModelConfig) -> str | None:
    if config.licence and re.search(r"\bnc\b|non-?commercial", config.licence.lower()):
        return f"{name} is licensed for non-commercial use only ({config.licence})"
    return None


def _start_bundle(name: str, folder: Path, placement: Placement, threads: Threads) -> Model:
    config, manifest = read_config(folder), read_manifest(folder)
    assert manifest is not None
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(read_vocabularies, folder)
        graphs = graph_files(folder)
        engine = start_engine(config, manifest.unknown_token, graphs, placement, threads)
    if loading.exception():
        engine.close()
    precision = placement.target.precision
    return Model(name, config, *loading.result(), placement.device, precision, engine)


def _start_in_memory(
    name: str, checkpoint: Checkpoint, placement: Placement, threads: Threads, *, verify: bool
) -> Model:
    from google.protobuf.message import EncodeError

    from tsuyaku.loading.publishing import require_sound
    from tsuyaku_export.graphs import build_graphs

    built = build_graphs(checkpoint, placement.target)
    try:
        graphs = {key: built.pop(key).SerializeToString() for key in list(built)}
    except EncodeError as error:
        raise ModelError("a graph of over 2 GB cannot be built in memory: export it") from error
    if verify:
        require_sound(graphs, checkpoint, placement.target)
    config = checkpoint.config
    source, target = checkpoint.source_vocabulary, checkpoint.target_vocabulary
    engine = start_engine(config, target.unknown_id, graphs, placement, threads)
    return Model(name, config, source, target, placement.device, placement.target.precision, engine)
