"""A model that is ready to translate, opened from whatever a user names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runtime import Graphs, Sessions
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.loading.cache import cached_bundle
from tsuyaku.loading.placement import Placement, choose_placement, start_engine
from tsuyaku_export.bundle import check_files, read_manifest
from tsuyaku_export.checkpoint import Checkpoint, ModelConfig, read_config, read_vocabularies
from tsuyaku_export.vocabulary import Vocabulary

BUILT_IN_MODEL = Path(__file__).parents[1] / "builtin" / "ja-en"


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
    """`source` is a bundle, a checkpoint, a Hugging Face folder or a name on the hub.

    Anything but a bundle for this device and precision is exported once, into the cache.
    """
    source = source or BUILT_IN_MODEL
    folder = Path(source)
    name = folder.absolute().name if folder.exists() else str(source)
    manifest = read_manifest(folder)
    placement = choose_placement(device, precision, manifest.target if manifest else None)
    if manifest and manifest.target == placement.target:
        check_files(folder, manifest, weights=False)
    else:
        try:
            folder = cached_bundle(source, placement.target)
        except OSError:  # the cache cannot be written, as under a container's read-only root
            from tsuyaku_export.importers import read_source

            return _start_in_memory(name, read_source(source), placement, threads)
    graphs = {graph: folder / f"{graph}.onnx" for graph in Sessions._fields}
    return _start(name, read_config(folder), read_vocabularies(folder), graphs, placement, threads)


def model_from_checkpoint(
    checkpoint: Checkpoint,
    *,
    device: str = "cpu",
    precision: str | None = None,
    threads: int | ThreadBudget | None = None,
) -> Model:
    """Builds the graphs in memory, and writes nothing."""
    placement = choose_placement(device, precision, None)
    return _start_in_memory("checkpoint", checkpoint, placement, threads)


def _start_in_memory(
    name: str, checkpoint: Checkpoint, placement: Placement, threads: int | ThreadBudget | None
) -> Model:
    from tsuyaku_export.graphs import build_graphs

    graphs = {
        stack: graph.SerializeToString()
        for stack, graph in build_graphs(checkpoint, placement.target).items()
    }
    vocabularies = checkpoint.source_vocabulary, checkpoint.target_vocabulary
    return _start(name, checkpoint.config, vocabularies, graphs, placement, threads)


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
