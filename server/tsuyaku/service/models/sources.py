"""From the settings to the models to open, and to the number of processes to open them in."""

from collections.abc import Iterable, Sequence
from math import prod
from pathlib import Path

from tsuyaku.loading.model import open_model
from tsuyaku.loading.placement import choose_placement
from tsuyaku.loading.sources import BUILT_IN_MODEL, name_sources
from tsuyaku.service.models.local import ModelSettings
from tsuyaku.service.models.memory import usable_memory
from tsuyaku_export.checkpoint import CONFIG_FILE

_MODEL_FILES = (CONFIG_FILE, "config.json", "model.*bin*")  # ours, Hugging Face's and Firefox's

# The GIL limits the cores that one process can keep busy: about 5 with the built-in model's
# 4 million weights, and 20 with t5-small's 60 million. This is the line through those two.
BASE_CORES = 4
WEIGHTS_PER_CORE = 3_750_000
# Generous figures for a worker's memory, with room for batches and for a reload's second copy.
WORKER_BYTES = 512 * 2**20
BYTES_PER_WEIGHT = 8


def find_sources(entries: Sequence[str]) -> dict[str, str]:
    """Each model's source by its name. A folder of models stands for those that it holds now."""
    sources: list[str] = []
    for entry in entries or [str(BUILT_IN_MODEL)]:
        folder = Path(entry)
        inside = sorted(folder.iterdir()) if folder.is_dir() and not _is_model(folder) else []
        # A hidden folder is one that is still being written.
        models = [str(each) for each in inside if each.name[0] != "." and _is_model(each)]
        sources += models or [entry]
    return name_sources(sources)


def _is_model(folder: Path) -> bool:
    try:
        return any(any(folder.glob(pattern)) for pattern in _MODEL_FILES)
    except PermissionError:  # such as a volume's lost+found
        return False


def choose_workers(sources: Iterable[str], settings: ModelSettings) -> int:
    """As many as leave each process all the threads that it can keep busy, and fit in memory.

    Every worker holds every model, so the largest model decides. A GPU gets one worker.
    """
    workers, memory = settings.threads // (BASE_CORES + 1), WORKER_BYTES
    if workers <= 1 or choose_placement(settings.device, settings.precision, None).gpus:
        return 1
    for source in sources:
        with open_model(source, device="cpu", precision=settings.precision, threads=1) as model:
            weights = sum(map(prod, model.config.architecture.weight_shapes().values()))
        memory += BYTES_PER_WEIGHT * weights
        cores = BASE_CORES + weights // WEIGHTS_PER_CORE
        workers = min(workers, settings.threads // cores, usable_memory() // memory)
        if workers <= 1:
            return 1
    return workers
