"""Checks that a data-set job survives kills: of the command, and of a node of a Ray cluster."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import typer

from benchmarks.files.samples import COLUMN, write_sample
from tests.support.ray_cluster import keep_ray_local
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.output import journal_path

app = typer.Typer(help=__doc__)


def write_rows(source: Path, rows: int, distinct: int, format: str, folder: Path) -> Path:
    """Each text fills a run of rows, so that the model has work until the last row."""
    sentences = list(dict.fromkeys(line.split("\t")[0] for line in read_lines(source)))[:distinct]
    return write_sample(
        format, [sentences[n * len(sentences) // rows] for n in range(rows)], folder
    )


def start(path: Path, output: Path, *arguments: str) -> subprocess.Popen[bytes]:
    command = [Path(sys.executable).with_name("tsuyaku"), "translate", "--column", COLUMN]
    command += ["-i", path, "-o", output, "--beam-size", "1", "--threads", "1", *arguments]
    return subprocess.Popen(command)


def finish(process: subprocess.Popen[bytes]) -> float:
    """The process's CPU seconds."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("the job failed")
    return usage.ru_utime + usage.ru_stime


def wait_until(is_ready: Callable[[], bool], process: subprocess.Popen[bytes]) -> None:
    while not is_ready():
        if process.poll() is not None:
            raise SystemExit("the job ended before it could be killed; give it more texts")
        time.sleep(0.05)


def journal_bytes(output: Path) -> int:
    journal = journal_path(output)
    return sum(path.stat().st_size for path in output.parent.glob(f"{journal.name}*"))


def compare(output: Path, expected: Path) -> None:
    if output.read_bytes() != expected.read_bytes():
        raise SystemExit("the output differs from that of the job left alone")
    print("the output is identical to that of the job left alone")


@app.command()
def command(
    source: Path, rows: int = 200_000, distinct: int = 20_000, format: str = "parquet"
) -> None:
    """Kills a job twice. SOURCE has a Japanese sentence at the start of each line."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(source, rows, distinct, format, Path(folder))
        expected, output = path.with_stem("alone"), path.with_stem("killed")
        alone = finish(start(path, expected))
        for _ in range(2):
            goal = journal_bytes(output) + 100 * distinct
            process = start(path, output)
            wait_until(lambda goal=goal: journal_bytes(output) > goal, process)
            process.kill()
            process.wait()
        last = finish(start(path, output))
        print(f"{alone:.0f} CPU seconds left alone, and {last:.0f} after the second kill")
        compare(output, expected)
        print("files left:", *sorted(each.name for each in Path(folder).iterdir()))


@app.command()
def node(source: Path, rows: int = 20_000, distinct: int = 10_000) -> None:
    """Starts a local Ray cluster of two nodes, and kills one while the job runs."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_rows(source, rows, distinct, "jsonl", Path(folder))
        expected, output = path.with_stem("alone"), path.with_stem("cluster")
        alone = finish(start(path, expected))
        settings = {"num_cpus": 1, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
        keep_ray_local(Path(folder))
        from ray.cluster_utils import Cluster

        cluster = Cluster(True, head_node_args={**settings, "include_dashboard": False})
        try:
            second = cluster.add_node(**settings)
            process = start(path, output, "--ray", cluster.address)
            wait_until(lambda: journal_bytes(output) > 50 * distinct, process)
            cluster.remove_node(second, allow_graceful=False)
            print(f"killed a node; the job was {'over' if output.exists() else 'running'}")
            print(f"{alone:.0f} CPU seconds alone, and {finish(process):.0f} beside the cluster")
        finally:
            cluster.shutdown()
        numbers = [json.loads(line)["id"] for line in read_lines(output)]
        print(f"{len(numbers):,} rows, {len(set(numbers)):,} of them distinct")
        compare(output, expected)


if __name__ == "__main__":
    app()
