"""What a run keeps on disk. A kill at any moment leaves a run that can be resumed.

teacher/            in distillation, the teacher's translations
prepared/           the recipe, the first checkpoint and the token ids
state.safetensors   the latest weights, the optimiser and the progress
snapshots/          the last few sets of weights, to average
model/              the checkpoint with the best validation BLEU so far
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.numpy
import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from tsuyaku_export.atomic import atomic_file, clean_up_after_kills
from tsuyaku_export.checkpoint import Weights, read_json, reading, writing_tensors
from tsuyaku_training.errors import RunError
from tsuyaku_training.recipes.settings import Recipe

RECIPE_FILE = "recipe.json"
# What a resumed run may do differently.
ADJUSTABLE = {
    *(f"training.{key}" for key in ("steps", "minutes", "device", "precision", "compile")),
    *(f"optimizer.{key}" for key in ("learning_rate", "warmup_steps", "decay_fraction")),
    "training.micro_batch_tokens",
    "validation.every",
    "validation.patience",
}


@dataclass
class Progress:
    """With the recipe's seed, `step` also decides the learning rate and every random number."""

    step: int = 0
    position: tuple[int, int, int] = (0, 0, 0)  # of the next row
    epochs: float = 0
    seconds: float = 0
    cpu_seconds: float = 0
    first_loss: float | None = None
    snapshots: list[int] = field(default_factory=list)
    validated_step: int | None = None
    best_bleu: float = -1
    best_step: int = 0
    validations_since_best: int = 0


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.teacher_text = path / "teacher"
        self.prepared = path / "prepared"
        self.state = path / "state.safetensors"
        self.snapshots = path / "snapshots"
        self.model = path / "model"

    @contextmanager
    def locked(self, recipe: Recipe, resume: bool) -> Iterator[None]:
        """Locks the folder against other trainers. Refuses if earlier work would be overwritten."""
        clean_up_after_kills(self.path)
        if self.prepared.is_dir() or self.teacher_text.is_dir():
            if not resume:
                raise RunError(
                    f"{self.path} already holds a run: continue it with --resume, "
                    "or choose another --output"
                )
            if self.prepared.is_dir():
                self._check_recipe(recipe)
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise RunError(f"{self.path} is not empty and holds no run: choose another --output")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise RunError(f"another process is training in {self.path}") from None
        with lock:
            yield

    def changes(self, recipe: Recipe) -> dict[str, str]:
        """The keys that have changed since the run began, each with a message for the user."""
        before = _flatten(read_json(self.prepared / RECIPE_FILE))
        return {
            key: f"{key} (was {before[key]!r})"
            for key, now in _flatten(recipe.model_dump(mode="json")).items()
            if now != before.get(key, now)
        }

    def _check_recipe(self, recipe: Recipe) -> None:
        if refused := [text for key, text in self.changes(recipe).items() if key not in ADJUSTABLE]:
            raise RunError(f"{self.path} was started with another recipe: {', '.join(refused)}")

    def save_state(self, progress: Progress, **groups: Mapping[str, Tensor]) -> None:
        tensors = {f"{name}/{k}": v for name, group in groups.items() for k, v in group.items()}
        _save_tensors(tensors, self.state, {"progress": json.dumps(asdict(progress))})
        kept = set(map(self._snapshot, progress.snapshots))
        for path in set(self.snapshots.glob("*.safetensors")) - kept:
            path.unlink()

    def load_state(self) -> tuple[Progress, dict[str, dict[str, Tensor]]]:
        groups: dict[str, dict[str, Tensor]] = {"model": {}, "optimizer": {}}
        with reading(self.state) as path, safetensors.safe_open(path, "pt") as file:
            for full_name in file.keys():  # noqa: SIM118
                group, name = full_name.split("/")
                groups[group][name] = file.get_tensor(full_name).clone()
            return Progress(**json.loads(file.metadata()["progress"])), groups

    def _snapshot(self, step: int) -> Path:
        return self.snapshots / f"{step}.safetensors"

    def save_snapshot(self, step: int, weights: dict[str, Tensor]) -> None:
        self.snapshots.mkdir(exist_ok=True)
        _save_tensors(weights, self._snapshot(step))

    def average_snapshots(self, steps: list[int]) -> Weights:
        totals: dict[str, Any] = {}
        for step in steps:
            with reading(self._snapshot(step)) as path:
                for name, weight in safetensors.numpy.load_file(path).items():
                    totals[name] = totals.get(name, 0) + weight
        return {name: total / len(steps) for name, total in totals.items()}


def _flatten(recipe: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in recipe.items():
        is_section = isinstance(value, dict)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if is_section else {name: value}
    for key in ("data.train", "data.validation"):  # they were read once, and may have moved since
        flat[key] = [Path(file).name for file in flat[key]]
    return flat


def _save_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    with writing_tensors(path), atomic_file(path) as draft:
        safetensors.torch.save_file(tensors, draft, metadata)
