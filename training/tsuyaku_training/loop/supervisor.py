"""Rank 0's work between updates: report, log, validate, keep the best model, and save."""

import time
from contextlib import ExitStack
from dataclasses import replace

from rich.console import Console
from rich.progress import MofNCompleteColumn
from rich.progress import Progress as ProgressBar

from tsuyaku_export.checkpoint import Checkpoint, read_json, save_checkpoint
from tsuyaku_training.data.preparation import VALIDATION_FILE
from tsuyaku_training.loop.learner import Learner
from tsuyaku_training.loop.metrics import MetricsLog
from tsuyaku_training.loop.run_folder import Progress, RunFolder
from tsuyaku_training.loop.validation import Validator

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Supervisor(ExitStack):
    def __init__(
        self, run: RunFolder, learner: Learner, start: Checkpoint, progress: Progress
    ) -> None:
        super().__init__()
        self.run, self.learner, self.start, self.progress = run, learner, start, progress
        self.recipe = recipe = learner.recipe
        self.validator = Validator(recipe, start, read_json(run.prepared / VALIDATION_FILE))
        self.log = MetricsLog(run.path, progress)
        self.callback(self.log.close)
        columns = (*ProgressBar.get_default_columns(), MofNCompleteColumn())
        self.bar = ProgressBar(*columns, console=console, disable=not console.is_terminal)
        self.task = self.bar.add_task("", total=recipe.training.steps, completed=progress.step)
        self.enter_context(self.bar)
        self._clocks = time.monotonic(), time.process_time()
        self._unlogged: list[tuple[float, int, float]] = []  # each update's loss, tokens, seconds

    def _count_time(self) -> float:
        """Adds the time since the last call to the run's, and returns it."""
        (wall, cpu), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        self.progress.seconds += self._clocks[0] - wall
        self.progress.cpu_seconds += self._clocks[1] - cpu
        return self._clocks[0] - wall

    def record_update(self, loss: float, tokens: int, gradient_norm: float, rate: float) -> None:
        step, settings = self.progress.step, self.recipe.training
        self._unlogged.append((loss * tokens, tokens, self._count_time()))
        self.bar.update(self.task, completed=step, description=f"loss {loss:.3f}")
        if step % settings.log_every == 0 or step == settings.steps:
            total_loss, total_tokens, seconds = map(sum, zip(*self._unlogged, strict=True))
            self._unlogged.clear()
            self.log.write(
                loss=total_loss / total_tokens,
                learning_rate=rate,
                gradient_norm=gradient_norm,
                tokens_per_second=total_tokens / seconds,
            )

    def _out_of_patience(self) -> bool:
        patience = self.recipe.validation.patience
        return patience is not None and self.progress.validations_since_best >= patience

    def validate_and_save(self, interrupted: bool) -> bool:
        """Does either if it is due at this step. Returns whether the run should stop."""
        progress, settings = self.progress, self.recipe.training
        out_of_time = settings.minutes is not None and progress.seconds >= 60 * settings.minutes
        finished = progress.step >= settings.steps or out_of_time or self._out_of_patience()
        # A model that is fine-tuned is also scored before its first update, as a baseline.
        started = progress.step > 0 or self.recipe.initial_model is not None
        validates = finished or (started and progress.step % self.recipe.validation.every == 0)
        validates &= progress.validated_step != progress.step
        saves = progress.step > 0 and progress.step % settings.save_every == 0
        if (saves or finished) and progress.step not in progress.snapshots:
            self._take_snapshot()
        if validates:
            self._validate()
        if saves or validates or interrupted:
            self._count_time()
            weights, optimizer = self.learner.model.state_dict(), self.learner.optimizer.state()
            self.run.save_state(progress, model=weights, optimizer=optimizer)
        return finished or interrupted or self._out_of_patience()

    def _take_snapshot(self) -> None:
        progress, count = self.progress, self.recipe.training.average_checkpoints
        if count > 1:
            self.run.save_snapshot(progress.step, self.learner.model.state_dict())
            progress.snapshots = [*progress.snapshots, progress.step][-count:]

    def _validate(self) -> None:
        progress = self.progress
        device = "cpu" if self.learner.group.device.type == "cpu" else "auto"
        best = self.learner.model.to_checkpoint(self.start)
        scores = self.validator.score(best, device)
        bleu, values = scores.bleu, {"validation_bleu": scores.bleu, "validation_loss": scores.loss}
        report = f"step {progress.step:,}: validation loss {scores.loss:.3f}, BLEU {bleu:.2f}"
        if len(progress.snapshots) > 1:
            average = replace(self.start, weights=self.run.average_snapshots(progress.snapshots))
            values["averaged_bleu"] = averaged = self.validator.score(average, device).bleu
            report += f", {averaged:.2f} with {len(progress.snapshots)} checkpoints averaged"
            if averaged >= bleu:
                best, bleu = average, averaged
        progress.validated_step = progress.step
        progress.validations_since_best = (
            0 if bleu > progress.best_bleu else progress.validations_since_best + 1
        )
        if bleu >= progress.best_bleu:
            save_checkpoint(best, self.run.model)
            progress.best_bleu, progress.best_step = bleu, progress.step
        self._count_time()
        self.log.write(**values)
        console.print(report)
