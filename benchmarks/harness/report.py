"""Runs rivals in turn, and reports their medians and ratios."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.harness.systems import Run


class Row(NamedTuple):
    case: str
    ours: float
    rival: float
    unit: str
    lower_is_better: bool = False
    remark: str = ""

    @property
    def ratio(self) -> float:
        """Above 1 where we do better."""
        return self.rival / self.ours if self.lower_is_better else self.ours / self.rival

    def __str__(self) -> str:
        figures = f"{self.ours:9.1f} {self.rival:9.1f}  {self.unit:9}{self.ratio:6.2f}x"
        return f"{self.case:34}{figures}  {self.remark}".rstrip()


HEADING = f"{'':34}{'tsuyaku':>9} {'rival':>9}"


def in_turn(rivals: Mapping[str, Callable[[], Run]], rounds: int) -> dict[str, list[Run]]:
    """Taking turns spreads the machine's drift over all of them."""
    runs: dict[str, list[Run]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, run in rivals.items():
            runs[name].append(run())
    return runs


def rate(runs: Sequence[Run]) -> float:
    return median(len(run.texts) / run.seconds for run in runs)


def milliseconds(runs: Sequence[Run]) -> float:
    return 1000 * median(run.seconds for run in runs)


def plot(rows: Sequence[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1.2 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row.case for row in rows], [row.ratio for row in rows], color="#2a6f97")
    axes.bar_label(bars, fmt="%.2fx", padding=3)
    axes.axvline(1, color="#c1121f", linestyle="--")
    axes.set(title=title, xlabel="times better than CTranslate2 int8 (the dashed line)")
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
