"""What this machine's processor can do."""

import os
from functools import cache
from math import ceil
from pathlib import Path

import numpy as np

from tsuyaku.engine.runtime import cpu_session

CGROUP_ROOT = Path("/sys/fs/cgroup")
PROBE = Path(__file__).with_name("probe.onnx")  # one MatMulInteger, of "left" and "right"


def usable_cores(root: Path = CGROUP_ROOT, membership: Path = Path("/proc/self/cgroup")) -> int:
    """The cores that this process may run on, or fewer if a cgroup limits its CPU time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for line in _read(membership).splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):  # an ancestor's limit binds too
            version_1 = (
                root / "cpu" / folder / f"cpu.cfs_{name}_us" for name in ("quota", "period")
            )
            match (_read(root / folder / "cpu.max") or " ".join(map(_read, version_1))).split():
                case [quota, period] if quota.isdigit():
                    limits.append(ceil(int(quota) / int(period)))
    return min(limits)


@cache
def int8_products_saturate() -> bool:
    """On x86 without VNNI, pairs of byte products are summed in 16 bits."""
    inputs = {"left": np.full((2, 2), 255, np.uint8), "right": np.full((2, 2), 127, np.int8)}
    [product] = cpu_session(PROBE).run(None, inputs)
    return bool((product != 2 * 255 * 127).any())


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
