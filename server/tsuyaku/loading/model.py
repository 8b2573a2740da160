"""A model in its two states: stored, when it takes no memory, and open, when it can translate."""

import hashlib
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import ModelError
from tsuyaku.loading.cache import cache_folder, cached_bundle, check_bundle
from tsuyaku.loading.placement import Placement, choose_placement, start_engine, start_placed
from tsuyaku.loading.sources import locate
from tsuyaku.messages import ModelInfo
from tsuyaku_export.atomic import clean_up_after_kills
from tsuyaku_export.bundle import Manifest, graph_files, read_manifest
from tsuyaku_export.checkpoint import (
    WEIGHTS_FILE,
    Checkpoint,
    ModelConfig,
    read_config,
    read_vocabularies,
)
from tsuyaku_export.vocabulary import Vocabulary

CACHE_UNWRITABLE = (
    "the cache at %s cannot be written (%s), so %s is exported in memory at every start: "
    "free some space, or set TSUYAKU_CACHE"
)
VERSION_DIGITS = 12
# What an open model takes besides its graphs: its vocabularies, their tables, and the logits.
BYTES_PER_TOKEN = 2000

Threads = int | ThreadBudget | None

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    config: ModelConfig
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    device: str
    precision: str
    engine: Engine
    version: str = ""

    memory_bytes = 0  # that opening it would take

    @property
    def info(self) -> ModelInfo:
        return describe(self.name, self.config, self.device, self.precision, self.version)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()


@dataclass(frozen=True)
class StoredModel:
    """A model that is fetched, exported and checked. Opening it needs no network.

    Two are equal if they have the same name and files. It can be sent to another process.
    """

    name: str
    checksums: tuple[str, ...]  # of the weights, and then of all files
    config: ModelConfig = field(compare=False)
    placement: Placement = field(compare=False)
    memory_bytes: int = field(compare=False)  # an estimate, for when it is open
    place: str | Path = field(compare=False)  # its bundle; its source if no bundle can be written
    has_bundle: bool = field(default=True, compare=False)

    @property
    def info(self) -> ModelInfo:
        device, precision = self.placement.device, self.placement.target.precision
        version = self.checksums[0][:VERSION_DIGITS]
        return describe(self.name, self.config, device, precision, version)

    def open(self, threads: Threads = None) -> Model:
        model = start_placed(self.placement, partial(self._start, threads))
        return replace(model, version=self.info.version)

    def _start(self, threads: Threads, placement: Placement) -> Model:
        if not self.has_bundle:
            return _start_in_memory(self.name, _read(self.place), placement, threads, verify=True)
        folder = Path(self.place)
        if placement is not self.placement:
            return _store_for(self.name, folder, placement)._start(threads, placement)
        manifest = read_manifest(folder)
        if manifest is None or _checksums(manifest) != self.checksums:
            raise ModelError(f"{folder} has changed since {self.name} was loaded from it")
        check_bundle(folder, manifest)
        return _start_bundle(self.name, folder, placement, threads)


def store_model(
    source: str | Path | None = None,
    *,
    name: str | None = None,
    device: str = "auto",
    precision: str | None = None,
) -> StoredModel:
    """Anything but a bundle for this device and precision is exported once, into the cache."""
    place = locate(source or None)
    path = Path(place)
    if not path.exists():
        clean_up_after_kills(path.parent)  # one may have left it moved aside
    name = name or (path.absolute().name if path.exists() else str(place))
    manifest = read_manifest(path)
    placement = choose_placement(device, precision, manifest.target if manifest else None)
    stored = _store_for(name, place, placement)
    if notice := licence_notice(name, stored.config):
        logger.warning("%s", notice)
    return stored


def open_model(
    source: str | Path | None = None,
    *,
    device: str = "auto",
    precision: str | None = None,
    threads: Threads = None,
) -> Model:
    return store_model(source, device=device, precision=precision).open(threads)


def model_from_checkpoint(
    checkpoint: Checkpoint,
    *,
    device: str = "cpu",
    precision: str | None = None,
    threads: Threads = None,
) -> Model:
    """Builds the graphs in memory, and writes nothing."""
    start = partial(_start_in_memory, "checkpoint", checkpoint, threads=threads, verify=False)
    return start_placed(choose_placement(device, precision, None), start)


def describe(
    name: str, config: ModelConfig, device: str = "", precision: str = "", version: str = ""
) -> ModelInfo:
    return ModelInfo(
        name,
        tuple((pair.source, pair.target) for pair in config.language_pairs),
        device,
        precision,
        tuple(language.code for language in config.source_languages),
        tuple(language.code for language in config.target_languages),
        version,
    )


def licence_notice(name: str, config: ModelConfig) -> str | None:
    if config.licence and re.search(r"\bnc\b|non-?commercial", config.licence.lower()):
        return f"{name} is licensed for non-commercial use only ({config.licence})"
    return None


def _store_for(name: str, source: str | Path, placement: Placement) -> StoredModel:
    folder, manifest = Path(source), read_manifest(Path(source))
    if manifest and manifest.target == placement.target:
        check_bundle(folder, manifest)
        return _stored_bundle(name, folder, manifest, placement)
    try:
        folder = cached_bundle(source, placement.target)
    except OSError as error:  # a full disk, or a container's read-only root
        logger.warning(CACHE_UNWRITABLE, cache_folder(), error.strerror or error, name)
        return _stored_without_bundle(name, source, placement)
    return _store_for(name, folder, placement)


def _stored_bundle(
    name: str, folder: Path, manifest: Manifest, placement: Placement
) -> StoredModel:
    config = read_config(folder)
    graph_bytes = sum(record.size for name, record in manifest.files.items() if ".onnx" in name)
    memory = graph_bytes + BYTES_PER_TOKEN * config.architecture.target_vocabulary_size
    return StoredModel(name, _checksums(manifest), config, placement, memory, folder)


def _checksums(manifest: Manifest) -> tuple[str, ...]:
    files = manifest.files
    return files[WEIGHTS_FILE].sha256, *(record.sha256 for record in files.values())


def _stored_without_bundle(name: str, source: str | Path, placement: Placement) -> StoredModel:
    checkpoint, digest = _read(source), hashlib.sha256()
    for weight in checkpoint.weights.values():
        digest.update(weight.tobytes())
    config = checkpoint.config
    checksums = digest.hexdigest(), config.model_dump_json()
    memory = 4 * config.architecture.weight_count
    return StoredModel(name, checksums, config, placement, memory, source, has_bundle=False)


def _read(source: str | Path) -> Checkpoint:
    from tsuyaku_export.importers import read_source  # a start from a bundle goes without

    return read_source(source)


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
