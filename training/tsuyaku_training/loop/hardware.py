"""The device that this process trains on, and the other processes that torchrun started."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.errors import DeviceError

T = TypeVar("T")

# The other ranks wait while rank 0 tokenises the corpus or validates.
COLLECTIVE_TIMEOUT = timedelta(hours=12)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those of a run. Only rank 0 writes files."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_rank_0(self) -> bool:
        return self.rank == 0

    def all_reduce_sum(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            distributed.all_reduce(values)
        return values

    def broadcast_from_rank_0(self, value: T) -> T:
        values = [value]
        if self.world_size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def barrier(self) -> None:
        if self.world_size > 1:
            distributed.barrier()


@contextmanager
def join_process_group(device_name: str) -> Iterator[ProcessGroup]:
    if device_name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("PyTorch finds no CUDA device")
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))  # a container's limit
    device = torch.device("cpu")
    if device_name != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and the page faults of getting it
    back take a quarter of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
