"""A model that is ready to translate, opened from whatever a user names."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runtime import Graphs
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import ModelError
from tsuyaku.loading.cache import cache_folder, cached_bundle, check_bundle
from tsuyaku.loading.placement import Placement, start_engine, start_placed
from tsuyaku_export.atomic import clean_up_after_kills
from tsuyaku_export.bundle import graph_files, read_manifest
from tsuyaku_export.checkpoint import Checkpoint, ModelConfig, read_config, read_vocabularies
from tsuyaku_export.vocabulary import Vocabulary

BUILT_IN_MODEL = Path(__file__).parents[1] / "builtin" / "ja-en"
CACHE_UNWRITABLE = (
    "the cache at %s cannot be written (%s), so %s is exported in memory at every start: "
    "free some space, or set TSUYAKU_CACHE"
)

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
    threads: int | ThreadBudget | None = None,
) -> Model:
    """`source` is a bundle, a checkpoint, a Hugging Face folder, or NAME[@REVISION] on the hub.

    Anything but a bundle for this device and precision is exported once, into the cache.
    """
    chosen = source or BUILT_IN_MODEL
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
            return _start_without_cache(name, chosen, placement, threads)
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
    threads: int | ThreadBudget | None = None,
) -> Model:
    """Builds the graphs in memory, and writes nothing."""
    vocabularies = checkpoint.source_vocabulary, checkpoint.target_vocabulary

    def start(placement: Placement) -> Model:
        graphs = _build_in_memory(checkpoint, placement)
        return _start("checkpoint", checkpoint.config, vocabularies, graphs, placement, threads)

    return start_placed(device, precision, None, start)


def licence_notice(name: str, config: ModelConfig) -> str | None:
    if config.licence and re.search(r"\bnc\b|non-?commercial", config.licence.lower()):
        return f"{name} is licensed for non-commercial use only ({config.licence})"
    return None


def _start_bundle(
    name: str, folder: Path, placement: Placement, threads: int | ThreadBudget | None
) -> Model:
    config, vocabularies = read_config(folder), read_vocabularies(folder)
    return _start(name, config, vocabularies, graph_files(folder), placement, threads)


def _start_without_cache(
    name: str, source: str | Path, placement: Placement, threads: int | ThreadBudget | None
) -> Model:
    from tsuyaku.loading.publishing import require_sound
    from tsuyaku_export.importers import read_source

    checkpoint = read_source(source)
    graphs = _build_in_memory(checkpoint, placement)
    require_sound(graphs, checkpoint, placement.target)
    vocabularies = checkpoint.source_vocabulary, checkpoint.target_vocabulary
    return _start(name, checkpoint.config, vocabularies, graphs, placement, threads)


def _build_in_memory(checkpoint: Checkpoint, placement: Placement) -> Graphs:
    from google.protobuf.message import EncodeError

    from tsuyaku_export.graphs import build_graphs

    graphs = build_graphs(checkpoint, placement.target)
    try:
        return {name: graph.SerializeToString() for name, graph in graphs.items()}
    except EncodeError as error:
        raise ModelError("a graph of over 2 GB cannot be built in memory: export it") from error


def _start(
    name: str,
    config: ModelConfig,
    vocabularies: tuple[Vocabulary, Vocabulary],
    graphs: Graphs,
    placement: Placement,
    threads: int | ThreadBudget | None,
) -> Model:
    engine = start_engine(config, vocabularies[1].unknown_id, graphs, placement, threads)
    return Model(name, config, *vocabularies, placement.device, placement.target.precision, engine)
