"""From the device and precision that a user names to a target, and to an engine that runs it."""

import os
import re
from dataclasses import dataclass
from functools import partial

from tsuyaku.engine.cpu.processor import int8_products_saturate, usable_cores
from tsuyaku.engine.cpu.start import start_cpu_engine
from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runtime import Graphs
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import DeviceError
from tsuyaku_export.checkpoint import ModelConfig
from tsuyaku_export.target import PRECISIONS, Device, Target

DEFAULT_GPU_MEMORY_MB = 12288


@dataclass(frozen=True)
class Placement:
    target: Target
    gpus: tuple[int, ...] = ()  # none for the CPU

    @property
    def device(self) -> str:
        return f"cuda:{','.join(map(str, self.gpus))}" if self.gpus else "cpu"


def choose_placement(device: str, precision: str | None, at_hand: Target | None) -> Placement:
    """With no precision named, a target that is `at_hand` keeps its own on its own device."""
    gpus = _choose_gpus(device.lower(), precision)
    kind: Device = "cuda" if gpus else "cpu"
    if precision is None and at_hand and at_hand.device == kind:
        precision = at_hand.precision
    return Placement(choose_target(kind, precision), gpus)


def choose_target(device: Device, precision: str | None) -> Target:
    allowed = PRECISIONS[device]
    for candidate in allowed:
        if precision is None or precision.lower() == candidate:
            seven_bit = candidate == "int8" and _wants_seven_bit()
            return Target(device=device, precision=candidate, seven_bit=seven_bit)
    raise DeviceError(f"the precision on {device} is one of {', '.join(allowed)}, not {precision}")


def start_engine(
    config: ModelConfig,
    unknown_token: int,
    graphs: Graphs,
    placement: Placement,
    threads: int | ThreadBudget | None,
) -> Engine:
    if not isinstance(threads, ThreadBudget):
        threads = ThreadBudget(usable_cores() if threads is None else threads)
    if placement.gpus:
        lanes = cuda.fit_lanes(config.architecture, placement.target.precision, _gpu_memory_mb())
        gpus = placement.gpus * cuda.WORKERS_PER_GPU
        factories = [partial(cuda.gpu_runners, graphs, number) for number in gpus]
        return Engine(config, unknown_token, lanes, factories)
    return start_cpu_engine(config, unknown_token, graphs, threads)


def _wants_seven_bit() -> bool:
    """TSUYAKU_SEVEN_BIT=1 picks, on any processor, the graphs that x86 without VNNI needs."""
    return os.environ.get("TSUYAKU_SEVEN_BIT") == "1" or int8_products_saturate()


def _choose_gpus(device: str, precision: str | None) -> tuple[int, ...]:
    if device == "cpu" or (device == "auto" and precision == "int8"):
        return ()
    if not re.fullmatch(r"auto|cuda(:\d+(,\d+)*)?", device):
        raise DeviceError(f"the device is auto, cpu, cuda or a list like cuda:0,1, not {device}")
    gpus = tuple(dict.fromkeys(map(int, re.findall(r"\d+", device)))) or (0,)
    try:
        for number in gpus:
            cuda.check_gpu(number)
    except DeviceError:
        if device == "auto":
            return ()
        raise
    return gpus


def _gpu_memory_mb() -> int:
    setting = os.environ.get("TSUYAKU_GPU_MEMORY_MB") or str(DEFAULT_GPU_MEMORY_MB)
    if not setting.isdecimal():
        raise DeviceError(f"TSUYAKU_GPU_MEMORY_MB must be a whole number, not {setting}")
    return int(setting)
