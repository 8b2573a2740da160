"""One update: gradients over its micro-batches, shared among the processes, then the optimiser."""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_training.data.batches import Batcher, Row, TrainingBatch
from tsuyaku_training.data.dataset import Dataset
from tsuyaku_training.loop.hardware import ProcessGroup, has_bf16, keep_freed_memory
from tsuyaku_training.loop.optimizer import Optimizer, learning_rate
from tsuyaku_training.model.dropout import DropoutRates
from tsuyaku_training.model.loss import ChunkLoss, chunk_loss, smoothed_loss
from tsuyaku_training.model.transformer import Transformer
from tsuyaku_training.recipes.settings import Recipe

MICRO_BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}  # on a CPU, few enough to stay in the cache
MIN_WORK_TO_COMPILE = 5e12  # weights times tokens; a run of this size repays a minute of compiling


class Objective(nn.Module):
    """A batch's summed loss."""

    def __init__(self, model: Transformer, smoothing: float) -> None:
        super().__init__()
        self.model, self.smoothing = model, smoothing
        self.loss_of_chunk: ChunkLoss = chunk_loss

    def compile_parts(self) -> None:
        """Layer by layer, so that all the layers of a stack share one compiled function."""
        # Pattern matching would put in PyTorch's fused attention, which is slower on a CPU.
        options = {"pattern_matcher": not self.model.output_weight.is_cpu}
        for layer in [*self.model.encoder.layers, *self.model.decoder.layers]:
            layer.compile(dynamic=False, options=options)
        self.loss_of_chunk = torch.compile(chunk_loss, dynamic=False)

    def forward(self, batch: TrainingBatch) -> Tensor:
        model = self.model
        memory = model.encode(batch.source, batch.source_segments)
        states = model.decode(batch.target, memory, batch.source_segments, batch.target_segments)
        return smoothed_loss(
            states.flatten(0, 1),
            model.output_weight,
            model.logits_bias,
            batch.labels.flatten(),
            self.smoothing,
            self.loss_of_chunk,
        )


class Learner:
    def __init__(
        self, recipe: Recipe, start: Checkpoint, dataset: Dataset, group: ProcessGroup
    ) -> None:
        self.recipe, self.group = recipe, group
        settings = recipe.training
        rates = DropoutRates(settings.dropout, settings.attention_dropout, settings.hidden_dropout)
        self.model = Transformer.from_checkpoint(start, rates).to(group.device).train()
        self.optimizer = Optimizer(self.model, recipe.optimizer)
        self.batcher = Batcher(dataset, start.config.tokens.target_start, settings.seed)
        self.weight_count = sum(weight.numel() for weight in self.model.parameters())
        precision = settings.precision
        self.bf16 = has_bf16(group.device) if precision == "auto" else precision == "bf16"

        limit = settings.micro_batch_tokens or MICRO_BATCH_TOKENS[group.device.type]
        self.micro_batches = (
            math.ceil(settings.batch_tokens / limit / group.world_size) * group.world_size
        )
        rows = settings.batch_tokens / self.batcher.widths[1] / self.micro_batches
        self.micro_batch_rows = max(1, round(rows))

        objective = Objective(self.model, settings.label_smoothing)
        work = self.weight_count * settings.steps * settings.batch_tokens
        long_run = work >= MIN_WORK_TO_COMPILE
        self.compiles = settings.compile is True or (settings.compile == "auto" and long_run)
        if self.compiles:
            # Without a C++ compiler, "auto" warns and runs in eager mode.
            torch._dynamo.config.suppress_errors = settings.compile == "auto"
            objective.compile_parts()
        self.objective: nn.Module = objective
        if group.world_size > 1:
            self.objective = DistributedDataParallel(objective, broadcast_buffers=False)
        if group.device.type == "cpu":
            keep_freed_memory()

    def take_rows(self, rows: Iterator[Row]) -> list[Row]:
        """The rows of one update. Every process takes the same ones."""
        return list(islice(rows, self.micro_batches * self.micro_batch_rows))

    def accumulate_gradients(self, rows: list[Row], step: int) -> Tensor:
        """Returns this process's share of the mean loss of a token."""
        group, size = self.group, self.micro_batch_rows
        tokens = sum(row.target_tokens for row in rows)
        total = torch.zeros((), device=group.device)
        local_batches = range(group.rank, self.micro_batches, group.world_size)
        for index in local_batches:
            # Seeded here, dropout depends neither on the rank nor on restarts.
            seeds = np.random.SeedSequence([self.recipe.training.seed, step, index])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
            batch = self.batcher.batch(rows[index * size : (index + 1) * size], group.device)
            # DDP all-reduces the gradients once, in the last backward pass.
            syncs = group.world_size == 1 or index == local_batches[-1]
            with nullcontext() if syncs else self.objective.no_sync():  # type: ignore[operator]
                with torch.autocast(group.device.type, torch.bfloat16, enabled=self.bf16):
                    loss = self.objective(batch) / tokens
                (loss * group.world_size).backward()  # DDP divides by the number of processes
            total += loss.detach()
        return total

    def clip_gradients(self) -> float:
        """Returns their norm before clipping."""
        limit = self.recipe.optimizer.max_gradient_norm or math.inf
        return nn.utils.clip_grad_norm_(self.model.parameters(), limit).item()

    def apply_gradients(self, step: int) -> float:
        """Returns the learning rate."""
        size = self.model.architecture.model_size
        rate = learning_rate(self.recipe.optimizer, step, self.recipe.training.steps, size)
        self.optimizer.step(rate)
        return rate
