"""How the time and memory of each format grow with a file, with a model that costs nothing."""

import gc
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import typer

from tests.support.files import upper_case
from tsuyaku.cli.translate import OBJECTS_BETWEEN_COLLECTIONS
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.jobs import job
from tsuyaku.files.translation import translate_file


class Discarding(list):
    """Stands in for the list in which the backend keeps all that it is sent."""

    def __iadd__(self, _: object) -> "Discarding":
        return self


def measure(first: Path, path: Path, columns: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes. The first file only imports what is needed."""
    job.JOURNAL_AFTER_SECONDS = 0  # so that both sizes pay for the journal
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)  # as the command does
    backend = upper_case()
    backend.texts = Discarding()
    for source in (first, path):
        start = process_time()
        translate_file(backend, source, path.with_stem("output"), columns=columns, overwrite=True)
    status = Path("/proc/self/status").read_text()
    return process_time() - start, int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(source: Path, count: int = 2000, format: list[str] | None = None) -> None:
    """SOURCE has one English sentence a line. Files hold COUNT of them, then ten times that."""
    from benchmarks.files.samples import WRITERS, columns_of, write_sample  # not in the children

    sentences = read_lines(source)
    texts = [f"Item {n}: {sentences[n % len(sentences)]}" for n in range(10 * count)]
    print(f"| | CPU, 10x over 1x | µs a text | MB at {count:,} | MB at {10 * count:,} |")
    print("|---|---|---|---|---|")
    for name in format or WRITERS:
        results = []
        for size in (count, 10 * count):
            with (
                tempfile.TemporaryDirectory() as one,
                tempfile.TemporaryDirectory() as other,
                ProcessPoolExecutor(1, get_context("spawn")) as process,
            ):
                first = write_sample(name, texts[:3], Path(one))
                path = write_sample(name, texts[:size], Path(other))
                results.append(process.submit(measure, first, path, columns_of(name)).result())
        (short, small), (long, large) = results
        cost = 1e6 * long / len(texts)
        print(
            f"| {name} | {long / short:.1f} | {cost:.0f} | {small:.0f} | {large:.0f} |", flush=True
        )


if __name__ == "__main__":
    typer.run(main)
