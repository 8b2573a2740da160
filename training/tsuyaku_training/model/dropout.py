"""Dropout that draws few random numbers: on a CPU, one for each element is a step's main cost."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class DropoutRates:
    residual: float = 0.0  # on embeddings plus positions, and on each sublayer's output
    attention: float = 0.0  # on attention weights
    hidden: float = 0.0  # on the feed-forward network's hidden layer


NO_DROPOUT = DropoutRates()


class Dropout(nn.Dropout):
    """An element's random number is its row's times its column's, modulo 2³² (multiply-shift
    hashing). The factors are odd, so the products are independent along any row or column."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p in (0, 1) or not input.is_cpu:
            return super().forward(input)
        rows, columns = (
            torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32) | 1
            for shape in ((*input.shape[:-1], 1), input.shape[-1:])
        )
        kept = rows * columns >= round(self.p * 2**32) - 2**31
        return torch.where(kept, input * (1 / (1 - self.p)), 0)
