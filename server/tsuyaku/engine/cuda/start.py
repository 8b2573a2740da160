"""Starts an engine on NVIDIA GPUs, with lanes that fit their memory."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from tsuyaku.engine.cuda.device import inspect_gpu
from tsuyaku.engine.cuda.lanes import (
    MEBIBYTE,
    is_tiny,
    needed_bytes,
    shrinking_lanes,
    weight_bytes,
    workers_per_gpu,
)
from tsuyaku.engine.cuda.sessions import gpu_runners
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.runtime import Graphs
from tsuyaku.errors import DeviceError
from tsuyaku_export.checkpoint import ModelConfig

# With no setting, a model's share of a card is so many times its weights, or at least so many
# bytes. It stays under half of the card, which leaves room for its second copy during a reload.
SHARE_PER_WEIGHT_BYTE = 6
MIN_SHARE_BYTES = 12288 * MEBIBYTE
MAX_SHARE_OF_TOTAL = 0.45
SHARE_OF_FREE = 0.9

TINY_LANES = (
    "only %s sentences fit the GPU's batches, from short ones to long ones, so it will be slow "
    "under load: this model has %d MB, and needs %d MB for real batches. %s"
)

logger = logging.getLogger(__name__)

# The bytes that each engine may come to use on each of its GPUs. Until its lanes have grown,
# the driver counts them as free.
_promised: WeakKeyDictionary[Engine, dict[int, int]] = WeakKeyDictionary()


def start_gpu_engine(
    config: ModelConfig, unknown_token: int, graphs: Graphs, precision: str, gpus: Sequence[int]
) -> Engine:
    if precision == "bf16" and not all(inspect_gpu(number).has_bf16 for number in gpus):
        raise DeviceError("bf16 needs a GPU of compute capability 8.0 or later: use fp16 or fp32")
    lanes = choose_lanes(config, precision, gpus)
    preallocate = os.environ.get("TSUYAKU_GPU_PREALLOCATE") == "1"
    factories = [partial(gpu_runners, graphs, number, preallocate=preallocate) for number in gpus]
    engine = Engine(config, unknown_token, lanes, factories * workers_per_gpu(config.architecture))
    _promised[engine] = dict.fromkeys(gpus, needed_bytes(config.architecture, precision, lanes))
    return engine


def choose_lanes(config: ModelConfig, precision: str, gpus: Sequence[int]) -> list[Lane]:
    """The largest that fit the setting or the default share, and the free memory of every GPU."""
    choices = [
        (needed_bytes(config.architecture, precision, lanes), lanes)
        for lanes in shrinking_lanes(config.search.beam_size)
    ]
    least = min(needed for needed, _ in choices)
    least_useful = min(needed for needed, lanes in choices if not is_tiny(lanes))
    available, fullest = min((_available_bytes(number), number) for number in gpus)
    if least > available:
        raise DeviceError(
            f"this model needs {_megabytes(least)} MB, "
            f"and GPU {fullest} has {available // MEBIBYTE} MB to spare"
        )
    setting = _memory_setting()
    if setting and least > setting:
        raise DeviceError(f"this model needs TSUYAKU_GPU_MEMORY_MB of {_megabytes(least)} or more")

    # Real batches matter more than room for a reload.
    wanted = setting or max(_default_share(config, precision, gpus), least_useful)
    budget = min(wanted, available)
    lanes = next(lanes for needed, lanes in choices if needed <= budget)
    if is_tiny(lanes):
        slots = ", ".join(str(lane.slots) for lane in lanes)
        remedy = "Raise TSUYAKU_GPU_MEMORY_MB" if wanted < available else "Free the GPU's memory"
        logger.warning(TINY_LANES, slots, budget // MEBIBYTE, _megabytes(least_useful), remedy)
    return lanes


def _default_share(config: ModelConfig, precision: str, gpus: Sequence[int]) -> int:
    by_model = SHARE_PER_WEIGHT_BYTE * weight_bytes(config.architecture, precision)
    total = min(inspect_gpu(number).total_bytes for number in gpus)
    return min(max(by_model, MIN_SHARE_BYTES), int(total * MAX_SHARE_OF_TOTAL))


def _megabytes(needed: int) -> int:
    return -(-needed // MEBIBYTE)


def _available_bytes(number: int) -> int:
    gpu = inspect_gpu(number)
    promised = sum(
        each.get(number, 0) for engine, each in list(_promised.items()) if engine.healthy
    )
    return max(0, int(min(gpu.free_bytes, gpu.total_bytes - promised) * SHARE_OF_FREE))


def _memory_setting() -> int | None:
    """In bytes."""
    if not (setting := os.environ.get("TSUYAKU_GPU_MEMORY_MB")):
        return None
    if not setting.isdecimal() or not int(setting):
        raise DeviceError(f"TSUYAKU_GPU_MEMORY_MB must be a whole number above 0, not {setting}")
    return int(setting) * MEBIBYTE
