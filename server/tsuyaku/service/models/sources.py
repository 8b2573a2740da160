"""From the settings to the models to open, and to the number of processes to open them in."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tsuyaku.loading.memory import usable_memory
from tsuyaku.loading.sources import BUILT_IN_MODEL, OnFailure, name_sources
from tsuyaku.pipeline.model_pool import AnyModel
from tsuyaku_export.checkpoint import CONFIG_FILE

_MODEL_FILES = (CONFIG_FILE, "config.json", "model.*bin*")  # ours, Hugging Face's and Firefox's

# The GIL limits the cores that one process can keep busy: about 5 with the built-in model's
# 4 million weights, and 20 with t5-small's 60 million. This is the line through those two.
BASE_CORES = 4
WEIGHTS_PER_CORE = 3_750_000
# Generous figures for a worker's memory, with room for batches and for a reload's second copy.
WORKER_BYTES = 512 * 2**20
BYTES_PER_WEIGHT = 8


def find_sources(entries: Sequence[str], on_failure: OnFailure) -> dict[str, str]:
    """Each model's source by its name. A folder of models stands for those that it holds now."""
    sources: list[str] = []
    for entry in entries or [str(BUILT_IN_MODEL)]:
        folder = Path(entry)
        inside = sorted(folder.iterdir()) if folder.is_dir() and not _is_model(folder) else []
        # A hidden folder is one that is still being written.
        models = [str(each) for each in inside if each.name[0] != "." and _is_model(each)]
        sources += models or [entry]
    return name_sources(sources, on_failure)


def _is_model(folder: Path) -> bool:
    try:
        return any(any(folder.glob(pattern)) for pattern in _MODEL_FILES)
    except PermissionError:  # such as a volume's lost+found
        return False


def choose_workers(models: Iterable[AnyModel], threads: int) -> int:
    """As many as leave each process all the threads that it can keep busy, and fit in memory.

    Every worker may open every model, so the largest model decides. A GPU gets one worker.
    """
    workers, memory = threads // (BASE_CORES + 1), WORKER_BYTES
    for model in models:
        if model.info.device != "cpu":
            return 1
        weights = model.config.architecture.weight_count
        memory += BYTES_PER_WEIGHT * weights
        cores = BASE_CORES + weights // WEIGHTS_PER_CORE
        workers = min(workers, threads // cores, usable_memory() // memory)
    return max(workers, 1)
