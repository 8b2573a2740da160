"""Positional encodings: sinusoids (§3.5), or T5's relative buckets."""

import math

import torch
from torch import Tensor


def sinusoids(length: int, size: int, halves: bool = False) -> Tensor:
    """[length, size]: PE(p, 2i) = sin(p ω_i), PE(p, 2i+1) = cos(p ω_i), ω_i = 10000^(-2i / size).

    With `halves`, all the sines come before all the cosines.
    """
    columns = torch.arange(size, dtype=torch.float64)
    frequencies = 10000 ** (-2 * (columns // 2) / size)
    angles = torch.arange(length, dtype=torch.float64)[:, None] * frequencies
    table = torch.where(columns % 2 == 0, angles.sin(), angles.cos())
    return (torch.cat([table[:, 0::2], table[:, 1::2]], dim=1) if halves else table).float()


def marian_sinusoids(length: int, size: int, first_position: int = 0) -> Tensor:
    """[length, size]: in halves, with frequencies that end at exactly 1/10000."""
    half = size // 2
    frequencies = 10000 ** (-torch.arange(half, dtype=torch.float64) / (half - 1))
    angles = (torch.arange(length, dtype=torch.float64)[:, None] + first_position) * frequencies
    return torch.cat([torch.sin(angles), torch.cos(angles)], dim=1).float()


def relative_buckets(offsets: Tensor, buckets: int, max_distance: int, causal: bool) -> Tensor:
    """The bucket of each offset j - i from a query i to a key j.

    Near distances have a bucket each, and the others share buckets that widen logarithmically up
    to `max_distance`. Unless `causal`, the upper half of the buckets is for keys after the query.
    """
    if causal:
        first, distances = torch.zeros_like(offsets), (-offsets).clamp(min=0)
    else:
        buckets //= 2
        first, distances = (offsets > 0) * buckets, offsets.abs()
    near = buckets // 2
    fraction = (distances.clamp(min=near) / near).log() / math.log(max_distance / near)
    far = (near + (fraction * (buckets - near)).long()).clamp(max=buckets - 1)
    return first + torch.where(distances < near, distances, far)
