"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    description: str, total: int | None, *, counts: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yields the function that advances it. Only a terminal gets to see it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = [
        *Progress.get_default_columns(),
        *([MofNCompleteColumn()] if total and counts else []),
    ]
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda count: progress.advance(task, count)
