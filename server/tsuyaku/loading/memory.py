"""How much memory there is, and giving freed memory back to the operating system."""

import asyncio
import ctypes
import gc
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from tsuyaku.concurrency.threads import run_blocking

LOOK_SECONDS = 2
IDLE_CPU_SECONDS = 0.05  # between two looks, at most
BUSY_CPU_SECONDS = 0.5  # of work, after which there may be something to give back
# Where a container sees its own limit, in each version of cgroups.
LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_memory() -> int:
    """The machine's bytes, or fewer if a container limits them."""
    limits = [sys.maxsize]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in LIMIT_FILES:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    return min(limits)


def release_memory() -> None:
    gc.collect()
    # glibc keeps freed pages for later allocations unless it is asked. Other allocators lack this.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


async def release_memory_when_idle() -> None:
    """Without it, a process would keep the size of its busiest moment. It never returns."""
    unreleased, before = 0.0, time.process_time()
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        used = time.process_time() - before
        if used > IDLE_CPU_SECONDS:
            unreleased += used
        elif unreleased > BUSY_CPU_SECONDS:
            await run_blocking(release_memory)
            unreleased = 0
        before = time.process_time()
