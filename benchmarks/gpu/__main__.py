"""Runs every check in a process of its own, so that a CUDA error or a hang ends only that one."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Timer
from typing import Annotated, TextIO

import typer

from benchmarks.gpu.trial import Trial
from tsuyaku.errors import TsuyakuError
from tsuyaku.loading.sources import BUILT_IN_MODEL
from tsuyaku_export.target import Precision

# Each check's module, and the seconds that it may take. They add up to under eight minutes.
CHECKS = {
    "numbers": ("engine", 50),
    "bleu": ("product", 70),
    "speed": ("engine", 85),
    "server": ("product", 65),
    "memory": ("engine", 40),
    "kernels": ("engine", 45),
    "training": ("product", 120),
}


def run_in_child(name: str, log: TextIO) -> bool:
    def write(line: str) -> None:
        for file in (sys.stdout, log):
            print(line, file=file, flush=True)

    _, seconds = CHECKS[name]
    write(f"== {name}")
    command = [sys.executable, "-u", "-m", "benchmarks.gpu", *sys.argv[1:], "--child", name]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **output) as child:

        def kill() -> None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # with any server that it started

        deadline = Timer(seconds, kill)
        deadline.start()
        try:
            for line in child.stdout:
                write(line.rstrip())
            child.wait()
        finally:
            deadline.cancel()
            kill()
    if child.returncode == -signal.SIGKILL:
        write(f"FAILED killed: it has {seconds} s")
    return child.returncode == 0


def main(
    test_set: Annotated[Path, typer.Argument(exists=True, help="Source<TAB>reference lines.")],
    model: Annotated[str, typer.Option(help="A trained model.")] = str(BUILT_IN_MODEL),
    to: Annotated[str | None, typer.Option(help="The target language, if it has several.")] = None,
    precision: Precision = "fp16",
    only: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(CHECKS)}.")] = None,
    output: Annotated[Path, typer.Option(help="A copy of the results.")] = Path(os.devnull),
    rehearse: Annotated[bool, typer.Option(help="Try this script, tiny, with no GPU.")] = False,
    child: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Check the first GPU against the CPU, and time it. Exits with 1 if any check fails."""
    if child:
        trial = Trial(test_set, model, to, precision, rehearse)
        module, _ = CHECKS[child]
        getattr(import_module(f"benchmarks.gpu.{module}"), child)(trial)
        raise typer.Exit(bool(trial.failures))
    if unknown := set(only or ()) - set(CHECKS):
        raise typer.BadParameter(f"there is no check named {', '.join(unknown)}")
    with output.open("w") as log:
        failed = [name for name in only or CHECKS if not run_in_child(name, log)]
        summary = f"FAILED {', '.join(failed)}" if failed else "All checks passed."
        print(summary, file=log)
    print(summary)
    raise typer.Exit(bool(failed))


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except TsuyakuError as error:
        raise SystemExit(f"FAILED {error}") from None
