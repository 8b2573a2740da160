"""The output projection and the label-smoothed loss (§5.4), a few rows at a time.

The logits [R, V] are by far the largest tensor of a step. Here each chunk of them gives its loss
and its gradients while it is still in the cache, so that they never exist all at once.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

IGNORED = -100  # the label of padding, and of a forced language token
CPU_CHUNK_ROWS = 512
GPU_CHUNK_ROWS = 8192

ChunkLoss = Callable[[Tensor, Tensor | None, Tensor, float], tuple[Tensor, Tensor]]


def chunk_loss(
    products: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The summed loss of the logits `products + bias` [R, V], and its gradient to them."""
    logits = products.to(torch.promote_types(products.dtype, torch.float32))
    if bias is not None:
        logits = logits + bias
    real, size = (labels != IGNORED)[:, None], logits.shape[1]  # `real` is False for padding
    labels = labels.clamp(min=0)[:, None]
    maximum = logits.amax(dim=1, keepdim=True)
    exponentials = (logits - maximum).exp()
    total = exponentials.sum(dim=1, keepdim=True)
    expected = (1 - smoothing) * logits.gather(1, labels) + smoothing * logits.mean(1, keepdim=True)
    loss = ((maximum + total.log() - expected) * real).sum()
    # The gradient is softmax - smoothed target. At the label, whose term nearly cancels, it is
    # computed apart, before the rounding to bf16.
    gradient = (exponentials * (real / total) - real * (smoothing / size)).to(products.dtype)
    at_labels = (logits.gather(1, labels) - maximum).exp() / total - smoothing / size
    at_labels = (at_labels - (1 - smoothing)) * real
    return loss, gradient.scatter_(1, labels, at_labels.to(products.dtype))


class _ProjectedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
        loss_of_chunk: ChunkLoss,
    ) -> Tensor:
        states_gradient, weight_gradient = torch.empty_like(states), torch.zeros_like(weight)
        bias_gradient = None if bias is None else torch.zeros_like(bias)
        loss = weight.new_zeros(())
        if torch.is_autocast_enabled(device := states.device.type):
            dtype = torch.get_autocast_dtype(device)
            states, weight = states.to(dtype), weight.to(dtype)
        rows = CPU_CHUNK_ROWS if states.is_cpu else GPU_CHUNK_ROWS
        for chunk in (slice(start, start + rows) for start in range(0, len(states), rows)):
            part, gradient = loss_of_chunk(states[chunk] @ weight.T, bias, labels[chunk], smoothing)
            loss += part
            states_gradient[chunk] = gradient @ weight
            weight_gradient += gradient.T @ states[chunk]
            if bias_gradient is not None:
                bias_gradient += gradient.sum(dim=0, dtype=bias_gradient.dtype)
        context.save_for_backward(states_gradient, weight_gradient, bias_gradient)
        return loss

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [None if each is None else each * scale for each in context.saved_tensors]
        return *gradients, None, None, None


def smoothed_loss(
    states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    labels: Tensor,
    smoothing: float,
    loss_of_chunk: ChunkLoss = chunk_loss,
) -> Tensor:
    """The cross-entropy of `linear(states [R, D], weight, bias)` and labels [R], summed."""
    return _ProjectedLoss.apply(states, weight, bias, labels, smoothing, loss_of_chunk)
