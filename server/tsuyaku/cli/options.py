"""Options and displays that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        help="A bundle, checkpoint, Hugging Face folder or hub name.",
        show_default="the built-in Japanese-English model",
    ),
]
DeviceOption = Annotated[
    str,
    Option("--device", envvar="TSUYAKU_DEVICE", help="auto, cpu, cuda, or a list like cuda:0,1."),
]
PrecisionOption = Annotated[
    str | None,
    Option(
        "--precision",
        envvar="TSUYAKU_PRECISION",
        help="int8 or fp32 on the CPU; fp16, bf16 or fp32 on CUDA.",
        show_default="a bundle's own, else the first",
    ),
]
ThreadsOption = Annotated[
    int | None,
    Option(
        "--threads",
        envvar="TSUYAKU_THREADS",
        help="CPU workers.",
        show_default="one for each usable core",
    ),
]


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields the function that advances it. Only a terminal gets to see it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = [*Progress.get_default_columns(), *([MofNCompleteColumn()] if total else [])]
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda count: progress.advance(task, count)
