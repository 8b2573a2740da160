"""The paper's Adam and schedule (§5.3), and Muon, which needs far fewer steps."""

from typing import Any

import torch
from torch import Tensor

from tsuyaku_training.model.transformer import Transformer
from tsuyaku_training.recipes.settings import OptimizerSettings


def paper_rate(step: int, model_size: int, warmup: int) -> float:
    """Steps count from 1."""
    return model_size**-0.5 * min(step**-0.5, step * warmup**-1.5)


def learning_rate(settings: OptimizerSettings, step: int, steps: int, model_size: int) -> float:
    warmup = settings.warmup_steps
    paper_peak = paper_rate(warmup, model_size, warmup)
    if settings.schedule == "inverse_sqrt":
        share = paper_rate(step, model_size, warmup) / paper_peak
    else:
        share = min(step / warmup, 1, (steps + 1 - step) / (settings.decay_fraction * steps))
    return share * (settings.learning_rate or paper_peak)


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
        self.parts: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.AdamW(
                groups, betas=settings.betas, eps=settings.epsilon, weight_decay=decay, fused=True
            )
        }
        if muon_matrices:
            # Scaled so that both parts take one learning rate.
            self.parts["muon"] = torch.optim.Muon(
                muon_matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"
            )

    def step(self, rate: float) -> None:
        for part in self.parts.values():
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """Under names such as "adam.3.exp_avg"."""
        return {
            f"{name}.{index}.{key}": tensor
            for name, part in self.parts.items()
            for index, tensors in part.state_dict()["state"].items()
            for key, tensor in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        states = {name: part.state_dict() for name, part in self.parts.items()}
        for full_name, tensor in state.items():
            name, index, key = full_name.split(".")
            states[name]["state"].setdefault(int(index), {})[key] = tensor
        for name, part in self.parts.items():
            part.load_state_dict(states[name])
