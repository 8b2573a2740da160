"""The sessions of a bundle's graphs on the CPU."""

from typing import NamedTuple, Self

from tsuyaku.engine.cpu.output_layer import OutputLayer
from tsuyaku.engine.runtime import Graphs, Session, cpu_session


class CpuSessions(NamedTuple):
    """Any number of workers can share them."""

    encoder: Session
    decoder: Session
    output_layer: OutputLayer

    @classmethod
    def open(cls, graphs: Graphs, threads: int = 1, encoder: Session = None) -> Self:
        screen = cpu_session(graphs["screen"], threads) if "screen" in graphs else None
        return cls(
            encoder or cpu_session(graphs["encoder"], threads),
            cpu_session(graphs["decoder"], threads),
            OutputLayer(cpu_session(graphs["output"], threads), screen),
        )
