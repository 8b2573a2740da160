"""A run's measurements, as JSON lines and as TensorBoard events."""

import json
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from tensorboardX import SummaryWriter

from tsuyaku_training.loop.run_folder import Progress

METRICS_FILE = "metrics.jsonl"


def truncate_lines(path: Path, keep: Callable[[bytes], bool] = bool) -> int:
    """Cuts a file at the first line that is unfinished or fails `keep`. Counts the lines left."""
    count = size = 0
    with path.open("a+b") as file:
        file.seek(0)
        for line in takewhile(lambda line: line.endswith(b"\n") and keep(line), file):
            count, size = count + 1, size + len(line)
        file.truncate(size)
    return count


class MetricsLog:
    def __init__(self, folder: Path, progress: Progress) -> None:
        """Drops what an earlier process logged after the step that this one resumes from."""
        self.path, self.progress = folder / METRICS_FILE, progress
        truncate_lines(self.path, lambda line: json.loads(line)["step"] <= progress.step)
        self.events = SummaryWriter(str(folder / "tensorboard"), purge_step=progress.step + 1)

    def write(self, **values: float) -> None:
        progress = self.progress
        record = {
            "step": progress.step,
            "epoch": round(progress.epochs, 4),
            "seconds": round(progress.seconds, 2),
            "cpu_seconds": round(progress.cpu_seconds, 2),
        }
        with self.path.open("a") as file:
            print(json.dumps(record | values), file=file)
        for name, value in values.items():
            self.events.add_scalar(name, value, progress.step)
        self.events.flush()

    def close(self) -> None:
        self.events.close()
