"""From the device and precision that a user names to a target, and to an engine that runs it."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tsuyaku.engine.cpu.processor import int8_products_saturate, usable_cores
from tsuyaku.engine.cpu.start import start_cpu_engine
from tsuyaku.engine.cuda.device import NoDriverError, check_gpu
from tsuyaku.engine.cuda.start import start_gpu_engine
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runtime import Graphs
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import DeviceError
from tsuyaku_export.checkpoint import ModelConfig
from tsuyaku_export.target import PRECISIONS, Device, Target

T = TypeVar("T")

PASSED_OVER = "running on the CPU, since the GPU cannot be used: %s"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    target: Target
    gpus: tuple[int, ...] = ()  # none for the CPU
    fallback: "Placement | None" = (
        None  # with "auto", the CPU, for a model that the GPU cannot take
    )

    @property
    def device(self) -> str:
        return f"cuda:{','.join(map(str, self.gpus))}" if self.gpus else "cpu"


def start_placed(placement: Placement, start: Callable[[Placement], T]) -> T:
    """Whether a model fits a GPU shows only as it starts, so `start` may be called twice."""
    try:
        return start(placement)
    except DeviceError as error:
        if placement.fallback is None:
            raise
        logger.warning(PASSED_OVER, error)
    return start(placement.fallback)


def choose_placement(device: str, precision: str | None, at_hand: Target | None) -> Placement:
    """With no precision named, a target that is `at_hand` keeps its own on its own device."""
    gpus = _choose_gpus(device.lower(), precision and precision.lower())
    falls_back = gpus and _may_use_cpu(device, precision)
    fallback = choose_placement("cpu", precision, at_hand) if falls_back else None
    kind: Device = "cuda" if gpus else "cpu"
    if precision is None and at_hand and at_hand.device == kind:
        precision = at_hand.precision
    return Placement(choose_target(kind, precision), gpus, fallback)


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
    budget = thread_budget(threads)
    if placement.gpus:
        precision = placement.target.precision
        return start_gpu_engine(config, unknown_token, graphs, precision, placement.gpus)
    return start_cpu_engine(config, unknown_token, graphs, budget)


def thread_budget(threads: int | ThreadBudget | None) -> ThreadBudget:
    if isinstance(threads, ThreadBudget):
        return threads
    return ThreadBudget(usable_cores() if threads is None else threads)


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
            check_gpu(number)
    except DeviceError as error:
        if not _may_use_cpu(device, precision):
            raise
        if not isinstance(error, NoDriverError):  # then there is no GPU to pass over
            logger.warning(PASSED_OVER, error)
        return ()
    return gpus


def _may_use_cpu(device: str, precision: str | None) -> bool:
    only_on_cuda = set(PRECISIONS["cuda"]) - set(PRECISIONS["cpu"])
    return device.lower() == "auto" and (precision or "").lower() not in only_on_cuda
