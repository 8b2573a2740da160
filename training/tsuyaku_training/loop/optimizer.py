"""The paper's Adam and schedule (§5.3), and Muon, which needs far fewer steps."""

from typing import Any

import torch
from torch import Tensor

from tsuyaku_training.loop.hardware import has_bf16
from tsuyaku_training.loop.muon import Muon
from tsuyaku_training.model.transformer import Transformer
from tsuyaku_training.recipes.settings import OptimizerSettings


def paper_rate(step: int, model_size: int, warmup: int) -> float:
    """Steps count from 1."""
    return model_size**-0.5 * min(step**-0.5, step * warmup**-1.5)


def learning_rate(settings: OptimizerSettings, step: int, steps: int, model_size: int) -> float:
    warmup = settings.warmup_steps
    paper_peak = paper_rate(warmup, model_size, warmup)
    if settings.schedule == "inverse_sqrt":
        fraction = paper_rate(step, model_size, warmup) / paper_peak
    else:
        fraction = min(step / warmup, 1, (steps + 1 - step) / (settings.decay_fraction * steps))
    return fraction * (settings.learning_rate or paper_peak)


class Optimizer:
    """Adam for every weight, or Muon for the layers' matrices and Adam for the rest."""

    def __init__(self, model: Transformer, settings: OptimizerSettings) -> None:
        muon_matrices, matrices, vectors = [], [], []
        for name, weight in model.named_parameters():
            if weight.ndim == 1:
                vectors.append(weight)
            elif settings.algorithm == "muon" and ".layers." in name:
                muon_matrices.append(weight)
            else:
                matrices.append(weight)
        decay = settings.weight_decay
        groups: list[dict[str, Any]] = [
            {"params": matrices},
            {"params": vectors, "weight_decay": 0},
        ]
        self.optimizers: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.AdamW(
                groups, betas=settings.betas, eps=settings.epsilon, weight_decay=decay, fused=True
            )
        }
        if muon_matrices:
            dtype = torch.bfloat16 if has_bf16(muon_matrices[0].device) else torch.float32
            self.optimizers["muon"] = Muon(muon_matrices, decay, dtype)

    def step(self, rate: float) -> None:
        for optimizer in self.optimizers.values():
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """Under names such as "adam.3.exp_avg"."""
        return {
            f"{name}.{index}.{key}": tensor
            for name, optimizer in self.optimizers.items()
            for index, tensors in optimizer.state_dict()["state"].items()
            for key, tensor in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        states = {name: optimizer.state_dict() for name, optimizer in self.optimizers.items()}
        for full_name, tensor in state.items():
            name, index, key = full_name.split(".")
            states[name]["state"].setdefault(int(index), {})[key] = tensor
        for name, optimizer in self.optimizers.items():
            optimizer.load_state_dict(states[name])
