"""The training loop."""

import math
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from torch._dynamo.exc import BackendCompilerFailed

from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.checkpoint import load_checkpoint
from tsuyaku_training.data.batches import Position
from tsuyaku_training.data.corpus import describe_skipped
from tsuyaku_training.data.dataset import Dataset
from tsuyaku_training.data.preparation import prepare
from tsuyaku_training.errors import RunError
from tsuyaku_training.loop.hardware import join_process_group
from tsuyaku_training.loop.learner import Learner
from tsuyaku_training.loop.run_folder import RECIPE_FILE, Progress, RunFolder
from tsuyaku_training.loop.supervisor import Supervisor, console
from tsuyaku_training.recipes.settings import Recipe

# A run has diverged at this multiple of its first loss, or of a uniform guess's if that is higher.
DIVERGENCE_FACTOR = 3


def train(
    recipe: Recipe,
    output: Path,
    resume: bool = False,
    write_corpus: Callable[[], None] | None = None,
) -> Progress:
    """Leaves the best model in `output`/model. On Ctrl-C, saves and raises KeyboardInterrupt.

    `write_corpus` is for distillation, which writes the training text into the run's folder.
    """
    run = RunFolder(output)
    with ExitStack() as stack:
        group = stack.enter_context(join_process_group(recipe.training.device))
        if group.is_rank_0:
            stack.enter_context(run.locked(recipe, resume))
            if write_corpus is not None:
                write_corpus()
            if not run.prepared.exists():
                _prepare(recipe, run)
            elif changes := run.changes(recipe):
                console.print(f"Changed since the run began: {', '.join(changes.values())}")
        group.barrier()  # the other ranks wait for the prepared files

        start = load_checkpoint(run.prepared)
        learner = Learner(recipe, start, Dataset(run.prepared), group)
        progress = _restore(learner, run)
        supervisor = None
        if group.is_rank_0:
            precision = "bf16" if learner.bf16 else "fp32"
            console.print(
                f"Training {learner.weight_count:,} weights from step {progress.step:,} "
                f"on {group.world_size} × {group.device.type} in {precision}"
            )
            if learner.compiles:
                console.print("Compiling the model: the first step takes about a minute")
            supervisor = stack.enter_context(Supervisor(run, learner, start, progress))
        interrupted = _run_updates(learner, progress, supervisor)
        # If the model outlived the process group, it would destroy the group with the GIL held,
        # and could deadlock with one of gloo's threads.
        del learner, supervisor
    if interrupted:
        if group.is_rank_0:
            console.print(f"Saved step {progress.step:,}. Add --resume to continue.")
        raise KeyboardInterrupt
    if group.is_rank_0:
        best = f"step {progress.best_step:,}, validation BLEU {progress.best_bleu:.2f}"
        console.print(f"The best model ({best}) is in {run.model}")
    return progress


def _prepare(recipe: Recipe, run: RunFolder) -> None:
    with console.status("Tokenising the corpus"), atomic_folder(run.prepared) as draft:
        summary = prepare(recipe, draft)
        (draft / RECIPE_FILE).write_text(recipe.model_dump_json(indent=2) + "\n", "utf-8")
    skipped = describe_skipped(Counter(summary.skipped))
    console.print(f"{summary.draw_sizes[-1]:,} training pairs; skipped: {skipped}")


def _restore(learner: Learner, run: RunFolder) -> Progress:
    if not run.state.exists():
        return Progress()
    progress, tensors = run.load_state()
    learner.model.load_state_dict(tensors["model"])
    learner.optimizer.restore(tensors["optimizer"])
    return progress


def _run_updates(learner: Learner, progress: Progress, supervisor: Supervisor | None) -> bool:
    """Returns whether it was interrupted."""
    group = learner.group
    stream = learner.batcher.rows(Position(*progress.position))
    with _deferred_interrupts() as interrupt, _explained_failures():
        while True:
            rows = learner.take_rows(stream)
            local_loss = learner.accumulate_gradients(rows, progress.step + 1)
            local_values = torch.stack([local_loss, local_loss.new_tensor(interrupt.is_set())])
            loss, interrupts = group.all_reduce_sum(local_values).tolist()
            gradient_norm = learner.clip_gradients()
            # Weights are saved only here, once the next update's loss shows no divergence.
            _check_divergence(loss, gradient_norm, learner, progress)
            stops = supervisor is not None and supervisor.validate_and_save(interrupts > 0)
            if group.broadcast_from_rank_0(stops):
                return interrupts > 0
            progress.step += 1
            progress.position, progress.epochs = rows[-1].next_position, rows[-1].epochs
            rate = learner.apply_gradients(progress.step)
            if supervisor is not None:
                tokens = sum(row.target_tokens for row in rows)
                supervisor.record_update(loss, tokens, gradient_norm, rate)


def _check_divergence(loss: float, norm: float, learner: Learner, progress: Progress) -> None:
    if progress.first_loss is None:
        progress.first_loss = loss
    uniform = math.log(learner.model.architecture.target_vocabulary_size)
    if not (loss < DIVERGENCE_FACTOR * max(uniform, progress.first_loss) and math.isfinite(norm)):
        raise RunError(
            f"training diverged after step {progress.step:,} (loss {loss:.3g}, gradient norm "
            f"{norm:.3g}), and the last save is from before that: lower "
            "optimizer.learning_rate or raise optimizer.warmup_steps"
        )


@contextmanager
def _explained_failures() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise RunError("the GPU is out of memory: lower training.micro_batch_tokens") from error
    except BackendCompilerFailed as error:
        reason = str(error).strip().partition("\n")[0]
        raise RunError(f"compiling failed ({reason}): set training.compile=false") from error


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event, so that the run stops between two updates."""
    interrupt = threading.Event()
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.signal(number, lambda *_: interrupt.set())
                handlers.callback(signal.signal, number, previous)
        yield interrupt
