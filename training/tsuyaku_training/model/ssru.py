"""The simpler simple recurrent unit of Kim et al. (2019), which replaces self-attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsuyaku_export.architecture import Architecture


class SSRU(nn.Module):
    """At each token, c ← g · c + (1 - g) · x W, where g = σ(x Wf + bf). The output is ReLU(c)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        size = architecture.model_size
        self.input = nn.Linear(size, size, bias=False)
        self.forget = nn.Linear(size, size, architecture.biases)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """x [B, T, D]. A cell starts from 0 where the mask [B, 1, T, T] hides the token before."""
        gates = torch.sigmoid(self.forget(x))
        entering = (1 - gates) * self.input(x)
        if mask is not None:
            sees_previous = mask.diagonal(offset=-1, dim1=-2, dim2=-1) == 0
            gates = gates * functional.pad(sees_previous, (1, 0)).reshape(-1, x.shape[1], 1)
        return linear_recurrence(gates, entering).relu()


def linear_recurrence(factors: Tensor, terms: Tensor) -> Tensor:
    """c_t = factors_t · c_(t-1) + terms_t along the axis T of [B, T, D], starting from 0.

    A parallel scan: each round doubles how far back every position has summed.
    """
    reach = 1
    while reach < terms.shape[1]:
        terms = terms + factors * _delay(terms, reach)
        factors = factors * _delay(factors, reach)
        reach *= 2
    return terms


def _delay(values: Tensor, positions: int) -> Tensor:
    return functional.pad(values[:, :-positions], (0, 0, positions, 0))
