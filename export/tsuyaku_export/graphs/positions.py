"""The tables of positions that the graphs look up."""

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.architecture import FIRST_POSITIONS, Architecture


def sinusoids(architecture: Architecture, length: int) -> NDArray[np.float64]:
    """[length, D]: PE(p, 2i) = sin(p ω_i) and PE(p, 2i + 1) = cos(p ω_i)."""
    if (first := FIRST_POSITIONS.get(architecture.positions)) is not None:
        return _marian_sinusoids(architecture.model_size, np.arange(first, first + length))
    columns = np.arange(architecture.model_size)
    frequencies = 10000.0 ** (-2 * (columns // 2) / architecture.model_size)
    angles = np.arange(length)[:, None] * frequencies
    table = np.where(columns % 2 == 0, np.sin(angles), np.cos(angles))
    if architecture.positions == "sinusoidal_halves":
        return np.concatenate([table[:, 0::2], table[:, 1::2]], axis=1)
    return table


def _marian_sinusoids(size: int, positions: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sines come first, and the last frequency is exactly 1/10000."""
    frequencies = 10000.0 ** -np.linspace(0, 1, size // 2)
    angles = positions[:, None] * frequencies
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def relative_buckets(
    architecture: Architecture, offsets: NDArray[np.int64], *, causal: bool
) -> NDArray[np.int64]:
    """The bucket of each key position minus query position: exact nearby, logarithmic beyond."""
    buckets = architecture.relative_buckets if causal else architecture.relative_buckets // 2
    distances = np.maximum(-offsets, 0) if causal else np.abs(offsets)
    exact = buckets // 2
    reach = np.log(np.maximum(distances, exact) / exact)
    reach /= np.log(architecture.relative_max_distance / exact)
    # The nudge keeps a distance that lies exactly on a boundary from rounding down.
    coarse = exact + (reach * (buckets - exact) + 1e-9).astype(np.int64)
    bucket = np.where(distances < exact, distances, np.minimum(coarse, buckets - 1))
    return bucket if causal else bucket + buckets * (offsets > 0)
