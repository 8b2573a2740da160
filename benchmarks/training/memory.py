"""The peak memory of `tsuyaku train` as the corpus grows to the paper's size (Linux only).

    python -m benchmarks.training.memory TSV [--pairs 450000 --pairs 4500000]

The TSV is repeated, with each line numbered, until it has that many pairs. Pages of the mapped
token file count as resident, but the kernel may drop them, so they are shown apart.
"""

import re
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import typer

from tsuyaku_training.data.corpus import read_pairs

TRAIN = [sys.executable, "-c", "from tsuyaku.cli.main import main; main()", "train", "tiny"]
SETTINGS = ["training.steps=10", "validation.max_pairs=10", "vocabulary.size=8000"]


def peak_megabytes(command: list[str]) -> tuple[int, int]:
    """The process's own memory, and that with its mapped files."""
    own = resident = 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            sizes = {name: int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
            own, resident = max(own, sizes.get("RssAnon", 0)), sizes.get("VmHWM", resident)
            time.sleep(0.05)
    if process.returncode:
        raise typer.Exit(process.returncode)
    return own // 1024, resident // 1024


def main(tsv: Path, pairs: Annotated[list[int] | None, typer.Option()] = None) -> None:
    for count in pairs or [450_000, 4_500_000]:
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder, "corpus.tsv")
            with corpus.open("w", encoding="utf-8") as file:
                for number, (source, target) in enumerate(islice(cycle(read_pairs([tsv])), count)):
                    file.write(f"{number} {source}\t{number} {target}\n")
            options = [f"--data={corpus}", f"--output={folder}/run", "--from=xx", "--to=yy"]
            own, resident = peak_megabytes([*TRAIN, *options, *(f"--set={s}" for s in SETTINGS)])
        print(f"{count:>10,} pairs: {own:,} MB, and {resident:,} MB with mapped files", flush=True)


if __name__ == "__main__":
    typer.run(main)
