"""`tsuyaku plot`. Each subcommand imports matplotlib, and PyTorch if it must, only when it runs."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tsuyaku.errors import TsuyakuError
from tsuyaku.terminal.options import ModelOption
from tsuyaku_training.commands import From, To

plot = typer.Typer(no_args_is_help=True, help="Draw positions, attention, shapes or training.")

Output = Annotated[Path, Option(help="The picture's file: .png, .svg or .pdf.")]
ModelSize = Annotated[int, Option(min=2, max=8192, help="d_model.")]


class AttentionKind(StrEnum):
    CROSS = "cross"
    ENCODER = "encoder"
    DECODER = "decoder"


@plot.command()
def positions(
    output: Output = Path("positions.png"),
    model_size: ModelSize = 128,
    length: Annotated[int, Option(min=2, max=2048, help="How many positions.")] = 100,
) -> None:
    """The sinusoidal encoding, and the dot products of its rows."""
    _require(torch=False)
    from tsuyaku_training.plots import canvas, encoding

    with canvas.figure(output) as figure:
        encoding.draw(figure, model_size, length)


@plot.command()
def schedule(
    output: Output = Path("schedule.png"),
    model_size: ModelSize = 512,
    warmup: Annotated[
        list[int] | None,
        Option(min=1, help="Warm-up steps; repeat to compare.", show_default="4000, 8000, 16000"),
    ] = None,
    steps: Annotated[int, Option(min=2, max=10**9)] = 100_000,
) -> None:
    """The paper's learning rate: a linear warm-up, then an inverse square root."""
    _require(torch=True)
    from tsuyaku_training.plots import canvas, rates

    with canvas.figure(output) as figure:
        rates.draw(figure, model_size, warmup or [4000, 8000, 16000], steps)


@plot.command()
def attention(
    text: Annotated[str, Argument(help="One sentence, which the model translates.")],
    output: Output = Path("attention.png"),
    kind: Annotated[AttentionKind, Option(case_sensitive=False)] = AttentionKind.CROSS,
    layer: Annotated[
        list[int] | None,
        Option(help="A layer to show, from 1; may be repeated.", show_default="all"),
    ] = None,
    model: ModelOption = None,
    source_language: From = None,
    target_language: To = None,
) -> None:
    """Where each head of each layer looks, as the model translates a sentence."""
    _require(torch=True)
    from tsuyaku_training.plots import canvas, heads

    with canvas.figure(output) as figure:
        example = heads.translate(model, text, source_language, target_language)
        heads.draw(figure, example, kind, layer)


@plot.command()
def shapes(
    output: Output = Path("shapes.png"),
    model: Annotated[
        str | None, Option(help="A folder or a hub name.", show_default="the paper's base model")
    ] = None,
) -> None:
    """The tensor's shape after each operation, recorded as the model runs."""
    _require(torch=True)
    from tsuyaku_export.importers import read_source
    from tsuyaku_training.plots import canvas, operations

    with canvas.figure(output) as figure:
        architecture = read_source(model).config.architecture if model else operations.BASE_MODEL
        operations.draw(figure, architecture)


@plot.command()
def training(
    runs: Annotated[list[Path], Argument(help="The folders of runs, or their metrics.jsonl.")],
    output: Output = Path("training.png"),
) -> None:
    """Loss, BLEU, learning rate and speed over one or more runs, finished or not."""
    _require(torch=False)
    from tsuyaku_training.plots import canvas, curves

    with canvas.figure(output) as figure:
        curves.draw(figure, {str(run): curves.read_metrics(run) for run in runs})


def _require(*, torch: bool) -> None:
    modules = ["matplotlib", "matplotlib_fontja", *(["torch"] if torch else [])]
    if missing := [module for module in modules if not find_spec(module)]:
        extra = "train" if torch else "plot"
        raise TsuyakuError(f"this plot needs {missing[0]}: pip install '.[{extra}]'")
