"""Starts an engine on the CPU."""

from collections.abc import Sequence

from tsuyaku.engine.cpu.lanes import cpu_lanes, has_large_decoder
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.spare_core import SpareCore
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs, open_sessions
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku_export.checkpoint import ModelConfig


def start_cpu_engine(
    config: ModelConfig, unknown_token: int, graphs: Graphs, budget: ThreadBudget
) -> Engine:
    """One worker for each thread of the budget. They share the sessions, and so the weights."""
    sessions = open_sessions(graphs)
    lends = min(budget.threads, usable_cores()) > 1 and has_large_decoder(config.architecture)
    spare_core = SpareCore(graphs["decoder"]) if lends else None

    def runners(lanes: Sequence[Lane]) -> dict[Lane, Runner]:
        return {lane: PackedRunner(sessions, spare_core) for lane in lanes}

    lanes = cpu_lanes(config.architecture)
    return Engine(config, unknown_token, lanes, [runners] * budget.threads, budget)
