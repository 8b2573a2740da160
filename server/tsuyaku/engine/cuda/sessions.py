"""One worker's sessions, and a runner on them for each lane."""

from collections.abc import Sequence
from itertools import count

from tsuyaku.engine.cuda.buffers import BufferPlace
from tsuyaku.engine.cuda.capture_lock import calling_cuda
from tsuyaku.engine.cuda.device import cuda_session
from tsuyaku.engine.cuda.runner import FixedRunner
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs, Sessions
from tsuyaku.errors import DeviceError


def gpu_runners(
    graphs: Graphs, number: int, lanes: Sequence[Lane], *, preallocate: bool = False
) -> dict[Lane, Runner]:
    """One worker's. Its graphs share scratch memory, so no other worker may use its sessions."""
    with calling_cuda():
        sessions = Sessions(*(cuda_session(graphs[name], number) for name in Sessions._fields))
    return fixed_runners(sessions, BufferPlace("cuda", number), lanes, preallocate=preallocate)


def fixed_runners(
    sessions: Sessions, place: BufferPlace, lanes: Sequence[Lane], *, preallocate: bool = False
) -> dict[Lane, Runner]:
    graph_ids = count(1)
    runners = {lane: FixedRunner(sessions, lane, place, graph_ids) for lane in lanes}
    try:
        for lane, runner in runners.items():
            runner.reserve(lane.slots if preallocate else 0)
    except DeviceError:
        for runner in runners.values():
            runner.close()
        raise
    return {**runners}
