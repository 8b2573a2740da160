"""The curves of training runs, from their logs."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from pydantic import TypeAdapter, ValidationError

from tsuyaku.files.decoding import read_text
from tsuyaku_training.errors import RunError

Records = list[dict[str, float]]

# Each panel's title, and the key, label and style of each of its curves.
PANELS = {
    "Loss, in nats a token": [
        ("loss", "training, smoothed labels", "-"),
        ("validation_loss", "validation", "o--"),
    ],
    "Validation BLEU": [("validation_bleu", "latest", "o--"), ("averaged_bleu", "averaged", "s:")],
    "Learning rate": [("learning_rate", "", "-")],
    "Tokens a second": [("tokens_per_second", "", "-")],
}


def read_metrics(run: Path) -> Records:
    path = run / "metrics.jsonl" if run.is_dir() else run
    parse = TypeAdapter(dict[str, float]).validate_json
    lines, records = read_text(path).split("\n"), []
    for number, line in enumerate(lines, 1):
        try:
            records += [parse(line)] if line.strip() else []
        except ValidationError as error:
            if number < len(lines):  # a live run may be in the middle of its last line
                raise RunError(f"{path}, line {number}: not a JSON object of numbers") from error
    if not records or not all("step" in record for record in records):
        raise RunError(f"{path} holds no measurements by step")
    return records


def draw(figure: Figure, runs: Mapping[str, Records]) -> None:
    figure.set_size_inches(9, 5.5)
    grid = figure.subplots(2, 2, sharex=True)
    for axes, (title, curves) in zip(grid.flat, PANELS.items(), strict=True):
        for colour, (name, records) in enumerate(runs.items()):
            for key, label, style in curves:
                if points := [(record["step"], record[key]) for record in records if key in record]:
                    label = f"{name} {label}".strip() if len(runs) > 1 else label
                    steps, values = zip(*points, strict=True)
                    axes.plot(steps, values, style, color=f"C{colour}", markersize=4, label=label)
        axes.set(title=title, ylim=(0, 1.05 * axes.get_ylim()[1]))
        if axes.get_legend_handles_labels()[1]:
            axes.legend()
    for axes in grid[-1]:
        axes.set_xlabel("step")
