"""Starts an engine on the CPU."""

from collections.abc import Sequence

from tsuyaku.engine.cpu.lanes import cpu_lanes, gains_from_spare_core
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku_export.checkpoint import ModelConfig


def start_cpu_engine(
    config: ModelConfig, unknown_token: int, graphs: Graphs, budget: ThreadBudget
) -> Engine:
    """One worker for each thread of the budget. They share the sessions, and so the weights."""
    sessions = CpuSessions.open(graphs)
    lends = min(budget.threads, usable_cores()) > 1 and gains_from_spare_core(config.architecture)
    spare_core = SpareCore(graphs, sessions, budget) if lends else None

    def runners(lanes: Sequence[Lane]) -> dict[Lane, Runner]:
        return {
            lane: PackedRunner(sessions, None if lane.is_for_bulk else spare_core) for lane in lanes
        }

    lanes = cpu_lanes(config.architecture)
    return Engine(config, unknown_token, lanes, [runners] * budget.threads, budget)
