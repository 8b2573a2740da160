"""The paper's learning-rate schedule."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from tsuyaku_training.loop.optimizer import paper_rate


def draw(figure: Figure, model_size: int, warmups: Sequence[int], steps: int) -> None:
    figure.set_size_inches(7, 3.2)
    axes = figure.subplots()
    evenly = np.linspace(1, steps, 500).astype(int).tolist()
    for warmup in warmups:
        shown = sorted({*evenly, min(warmup, steps)})
        peak = paper_rate(warmup, model_size, warmup)
        rates = [paper_rate(step, model_size, warmup) for step in shown]
        axes.plot(shown, rates, label=f"{warmup:,} warm-up steps: peak {peak:.3e}")
    axes.set(title=f"Learning rate for d_model = {model_size}", xlabel="step", xlim=0, ylim=0)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend()
