"""The table of sinusoids that the graphs look up, and why it shows relative positions."""

import numpy as np
from matplotlib.figure import Figure

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.graphs.positions import sinusoids


def draw(figure: Figure, model_size: int, length: int) -> None:
    architecture = Architecture(
        source_vocabulary_size=1, target_vocabulary_size=1, model_size=model_size, heads=1
    )
    table = sinusoids(architecture, length)
    products = table @ table.T
    figure.set_size_inches(11, 3.5)
    left, middle, right = figure.subplots(1, 3, width_ratios=[1.25, 1, 1])

    image = left.imshow(
        table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest"
    )
    figure.colorbar(image)
    left.set(title=f"PE(p), d_model = {model_size}", xlabel="column", ylabel="position p")

    figure.colorbar(middle.imshow(products, aspect="auto", interpolation="nearest"))
    middle.set(title="PE(p) · PE(q): constant along diagonals", xlabel="q", ylabel="p")

    for share, width in ((0.25, 5), (0.5, 2.5), (0.75, 1)):
        row = int(share * length)
        right.plot(np.arange(length) - row, products[row], linewidth=width, label=f"p = {row}")
    right.set(title="Three of its rows, overlaid", xlabel="q − p")
    right.legend()
