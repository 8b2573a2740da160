"""Serves thirty seeded models of the base-memory shape under a limit of memory."""

from pathlib import Path
from statistics import median
from time import perf_counter

import typer

from tests.support.firefox import SHAPES, seeded_firefox, write_firefox
from tests.support.server_process import ServerProcess
from tsuyaku import Client
from tsuyaku_export.vocabulary import Vocabulary

LANGUAGES = (
    "ar bg ca cs da de el es et fa fi fr he hi hr hu id it ko lt lv nl pl pt ro ru sk sl sv tr"
)
END_BIAS = 3.0  # so that a search of seeded weights ends after a sentence's length, or sooner


def main(vocabulary: Path, folder: Path, megabytes: int = 400, rounds: int = 2) -> None:
    """FOLDER keeps the models, 1 GB in all. The cache takes 3 GB more."""
    pieces = Vocabulary(vocabulary.read_bytes())
    for seed, language in enumerate(LANGUAGES.split()):
        if not (folder / language).exists():
            model = seeded_firefox(SHAPES["base-memory"], pieces, None, ("en", language), seed)
            model.weights["logits_bias"][0] = END_BIAS
            write_firefox(model, folder / language)
    limit = ("--max-model-memory-bytes", megabytes * 10**6)
    with ServerProcess("--model", folder, *limit) as server, Client(server.address) as client:
        seconds, memory = [], []
        for language in LANGUAGES.split() * rounds:
            started = perf_counter()
            client.translate(["The door is open."], source_language="en", target_language=language)
            seconds.append(perf_counter() - started)
            memory.append(server.resident_megabytes())
    print(f"a closed model answers in {median(seconds):.2f} s, and {max(seconds):.2f} s at most")
    print(f"resident after each answer: {memory[0]:.0f} MB at first, and {max(memory):.0f} at most")


if __name__ == "__main__":
    typer.run(main)
