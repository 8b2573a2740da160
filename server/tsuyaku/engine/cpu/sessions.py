"""The sessions of a bundle's graphs on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from tsuyaku.engine.cpu.output_layer import OutputLayer
from tsuyaku.engine.runtime import Graphs, Session, cpu_session

OPENING_THREADS = 2  # each holds a matrix twice while it repacks it


class CpuSessions(NamedTuple):
    """Any number of workers can share them."""

    encoder: Session
    decoder: Session
    output_layer: OutputLayer

    @classmethod
    def open(cls, graphs: Graphs, threads: int = 1, encoder: Session = None) -> Self:
        """Opens the graphs side by side, since repacking their weights is most of a start."""

        def open_graph(name: str) -> Session:
            return cpu_session(graphs[name], threads, arena=name == "output")

        names = [name for name in graphs if name != "encoder" or encoder is None]
        with ThreadPoolExecutor(OPENING_THREADS) as pool:
            opened = dict(zip(names, pool.map(open_graph, names), strict=True))
        output_layer = OutputLayer(opened["output"], opened.get("screen"))
        return cls(encoder or opened["encoder"], opened["decoder"], output_layer)
