"""Starts an engine on NVIDIA GPUs, with lanes that fit their memory."""

import os
from collections.abc import Sequence
from functools import partial
from weakref import WeakKeyDictionary

from tsuyaku.engine.cuda.device import inspect_gpu
from tsuyaku.engine.cuda.lanes import MEBIBYTE, WORKERS_PER_GPU, fit_lanes, needed_bytes
from tsuyaku.engine.cuda.sessions import gpu_runners
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.runtime import Graphs
from tsuyaku.errors import DeviceError
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import ModelConfig

DEFAULT_MEMORY_MB = 12288
DEFAULT_SHARE_OF_TOTAL = 0.45  # leaves room for the model's second copy during a reload
SHARE_OF_FREE = 0.9

# The bytes that each engine may come to use on each of its GPUs. Until its lanes have grown,
# the driver counts them as free.
_promised: WeakKeyDictionary[Engine, dict[int, int]] = WeakKeyDictionary()


def start_gpu_engine(
    config: ModelConfig, unknown_token: int, graphs: Graphs, precision: str, gpus: Sequence[int]
) -> Engine:
    if precision == "bf16" and not all(inspect_gpu(number).has_bf16 for number in gpus):
        raise DeviceError("bf16 needs a GPU of compute capability 8.0 or later: use fp16 or fp32")
    lanes = choose_lanes(config.architecture, precision, gpus)
    preallocate = os.environ.get("TSUYAKU_GPU_PREALLOCATE") == "1"
    factories = [partial(gpu_runners, graphs, number, preallocate=preallocate) for number in gpus]
    engine = Engine(config, unknown_token, lanes, factories * WORKERS_PER_GPU)
    _promised[engine] = dict.fromkeys(gpus, needed_bytes(config.architecture, precision, lanes))
    return engine


def choose_lanes(architecture: Architecture, precision: str, gpus: Sequence[int]) -> list[Lane]:
    """The largest that fit the setting, and the free memory of every GPU."""
    setting = _memory_setting()
    available, fullest = min((_available_bytes(number), number) for number in gpus)
    total = min(inspect_gpu(number).total_bytes for number in gpus)
    default = min(DEFAULT_MEMORY_MB * MEBIBYTE, int(total * DEFAULT_SHARE_OF_TOTAL))
    lanes = fit_lanes(architecture, precision, min(setting or default, available))

    needed = needed_bytes(architecture, precision, lanes)
    if needed > available:
        raise DeviceError(
            f"this model needs {needed // MEBIBYTE + 1} MB, "
            f"and GPU {fullest} has {available // MEBIBYTE} MB to spare"
        )
    if setting and needed > setting:
        raise DeviceError(
            f"this model needs TSUYAKU_GPU_MEMORY_MB of {needed // MEBIBYTE + 1} or more"
        )
    return lanes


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
