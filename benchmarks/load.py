"""How a server holds up: python -m benchmarks.load CASE [SENTENCES] [--model M]

It starts its own server on loopback, and shares the machine's cores with it. It needs Linux.
"""

import asyncio
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.request import urlopen

import typer
from grpc import StatusCode

from benchmarks.harness.reloading import ModelFolder
from tests.support.heavy_callers import HEAVY_CALLERS, KEY
from tests.support.server_process import SERVE, ServerProcess
from tsuyaku import AsyncClient, Client
from tsuyaku.client import ServerError
from tsuyaku.files.decoding import read_lines
from tsuyaku.loading.placement import choose_target

OVERLOAD_FACTOR = 5
WINDOW_CPU_SECONDS = 15  # of the server's, over which a rate is measured
SETTLING_CPU_SECONDS = 3
MEMORY_REQUESTS = 50_000
RELOADS = 10
LONG_SENTENCES = 2000
FREE_SENTENCES = 320  # that the real model translates once, to be replayed


class Rates(NamedTuple):
    """Of characters: sentences would flatter a server that finishes its short ones first."""

    per_second: float
    per_cpu_second: float  # the server's own, which leaves out what the callers take from it
    megabytes: float


class Load:
    def __init__(self, server: ServerProcess, sentences: list[str], **options: str | None) -> None:
        self.server = server
        self.client = AsyncClient(server.address)
        self.translate = partial(self.client.translate, **options)
        self.sentences: Iterator[str] = cycle(sentences)
        self.mean_length = statistics.mean(map(len, sentences))
        self.translated_characters = 0
        self.refusal_seconds: list[float] = []

    async def request(self, sentences: int = 1) -> float:
        """Returns the seconds until it is answered or refused."""
        texts, started = list(islice(self.sentences, sentences)), time.perf_counter()
        try:
            await self.translate(texts)
            self.translated_characters += sum(map(len, texts))
        except ServerError as error:
            if error.code != StatusCode.RESOURCE_EXHAUSTED:
                raise
            self.refusal_seconds.append(time.perf_counter() - started)
        return time.perf_counter() - started

    async def closed_loop(self, callers: int, requests: int, sentences: int = 1) -> None:
        """Each caller waits for its answer before it sends again."""
        remaining = iter(range(requests))

        async def call() -> None:
            for _ in remaining:
                await self.request(sentences)

        await asyncio.gather(*(call() for _ in range(callers)))

    async def open_loop(self, per_cpu_second: float) -> None:
        """Sends whatever the answers, until it is cancelled.

        The server's CPU time sets the pace, so that the load stays the same multiple of its
        capacity while a shared machine's speed drifts.
        """
        started, sent = self.server.cpu_seconds() - 1, 0  # a second's worth gets it going
        async with asyncio.TaskGroup() as group:
            while True:
                due = int((self.server.cpu_seconds() - started) * per_cpu_second)
                for _ in range(sent, due):
                    group.create_task(self.request())
                sent = max(sent, due)
                await asyncio.sleep(0.02)

    async def rates_during(
        self, sending: Coroutine[Any, Any, None], settled: Callable[[], object]
    ) -> Rates:
        task = asyncio.create_task(sending)
        while not (settled() or task.done()):
            await asyncio.sleep(0.1)
        await self._wait_for_cpu(SETTLING_CPU_SECONDS)
        rates = await self.rates_of(self._wait_for_cpu(WINDOW_CPU_SECONDS))
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task  # raises if a request failed otherwise than by a refusal
        return rates

    async def rates_of(self, work: Coroutine[Any, Any, None]) -> Rates:
        before = self._totals()
        await work
        characters, seconds, cpu_seconds = (
            now - then for now, then in zip(self._totals(), before, strict=True)
        )
        megabytes = self.server.resident_megabytes()
        return Rates(characters / seconds, characters / cpu_seconds, megabytes)

    async def _wait_for_cpu(self, seconds: float) -> None:
        end = self.server.cpu_seconds() + seconds
        while self.server.cpu_seconds() < end:
            await asyncio.sleep(0.25)

    def _totals(self) -> tuple[float, float, float]:
        return self.translated_characters, time.perf_counter(), self.server.cpu_seconds()


async def overload(load: Load) -> None:
    """The peak is measured before and after, since a shared machine's speed drifts."""
    before = await load.rates_during(load.closed_loop(256, 10**6), settled=lambda: True)
    offered = OVERLOAD_FACTOR * before.per_cpu_second / load.mean_length
    during = await load.rates_during(load.open_loop(offered), settled=lambda: load.refusal_seconds)
    after = await load.rates_during(load.closed_loop(256, 10**6), settled=lambda: True)

    for name, rates in (("peak", before), ("overloaded", during), ("peak", after)):
        print(f"{name}: {_describe(rates, load)}")
    peak = Rates(*map(statistics.mean, zip(before, after, strict=True)))
    print(f"throughput kept: {during.per_second / peak.per_second:.0%}")
    print(f"kept per CPU second of the server: {during.per_cpu_second / peak.per_cpu_second:.0%}")
    percentiles = statistics.quantiles(load.refusal_seconds, n=100)
    print(
        f"{len(load.refusal_seconds)} refused: median {1000 * percentiles[49]:.0f} ms, "
        f"99th percentile {1000 * percentiles[98]:.0f} ms"
    )


def _describe(rates: Rates, load: Load) -> str:
    return (
        f"{rates.per_second / load.mean_length:,.0f} sentences/s, "
        f"{rates.per_cpu_second / load.mean_length:,.0f} for each CPU second of the server, "
        f"{rates.megabytes:.0f} MB"
    )


async def memory(load: Load) -> None:
    await load.closed_loop(callers=128, requests=2000)  # until the caches are full
    sizes = [load.server.resident_megabytes()]
    print(f"after warming up: {sizes[0]:.1f} MB")
    step = MEMORY_REQUESTS // 10
    for done in range(step, MEMORY_REQUESTS + 1, step):
        await load.closed_loop(callers=128, requests=step)
        sizes.append(load.server.resident_megabytes())
        print(f"after {done:,} requests: {sizes[-1]:.1f} MB")
    print(f"growth: {max(sizes) / sizes[0] - 1:.1%}")


async def reloads(load: Load, folder: ModelFolder) -> None:
    sizes = []
    for done in range(RELOADS + 1):
        if done:
            await asyncio.to_thread(folder.reload_in, load.server)
        await load.closed_loop(callers=4, requests=4)
        sizes.append(load.server.resident_megabytes())
        print(f"after {done} reloads: {sizes[-1]:.0f} MB")
    print(f"growth: {sizes[-1] / sizes[0] - 1:.1%}")


async def fairness(load: Load) -> None:
    alone = [await load.request() for _ in range(10)]
    long = asyncio.create_task(load.request(LONG_SENTENCES))
    beside = []
    while not long.done():
        beside.append(await load.request())
    await long
    for name, seconds in (("alone", alone), (f"beside {LONG_SENTENCES} sentences", beside)):
        print(
            f"one sentence {name}: median {statistics.median(seconds):.2f} s, "
            f"slowest {max(seconds):.2f} s, of {len(seconds)}"
        )


async def free_model(load: Load) -> None:
    await load.request(FREE_SENTENCES)
    for sentences, callers, requests in ((1, 32, 6400), (8, 32, 1200), (64, 32, 320)):
        rates = await load.rates_of(load.closed_loop(callers, requests, sentences))
        print(f"{sentences} a request, {callers} callers: {_describe(rates, load)}")


def heavy_callers(only: str) -> None:
    """Each against the built-in model and the default limits, with 1,024 open files."""
    limits = {resource.RLIMIT_NOFILE: 1024, resource.RLIMIT_DATA: 4 * 2**30}
    server = ServerProcess("--http-port=0", f"--api-key={KEY}", limits=limits)
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    print("| Caller | Health, s | One sentence, s | Memory, MB | CPU a second after it left |")
    with server, Client(server.address, api_key=KEY) as client, ThreadPoolExecutor(1) as pool:
        probes = [
            lambda: urlopen(f"{server.url}/health").close(),
            lambda: client.translate(["犬です。"]),
        ]
        probes[1]()
        for name, caller in HEAVY_CALLERS.items():
            if only not in name:
                continue
            megabytes, slowest = [server.resident_megabytes()], [0.0, 0.0]
            running = pool.submit(_stay, caller(server, 1), seconds=2)
            while not running.done():
                slowest = [
                    max(each, _seconds(probe)) for each, probe in zip(slowest, probes, strict=True)
                ]
                megabytes.append(server.resident_megabytes())
                time.sleep(0.1)
            running.result()
            time.sleep(1)
            before = server.cpu_seconds()
            time.sleep(0.5)
            busy = 2 * (server.cpu_seconds() - before)
            memory = f"{megabytes[0]:.0f} to {max(megabytes):.0f}"
            print(f"| {name} | {slowest[0]:.2f} | {slowest[1]:.2f} | {memory} | {busy:.0%} |")


def _stay(caller: Any, seconds: float) -> None:
    with caller:
        time.sleep(seconds)


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


CASES = {
    "overload": overload,
    "memory": memory,
    "fairness": fairness,
    "free-engine": free_model,
    "free-network": free_model,
}


def main(
    case: Literal[
        "overload", "memory", "reloads", "fairness", "free-engine", "free-network", "heavy-callers"
    ],
    sentences: Annotated[Path | None, typer.Argument()] = None,
    model: Annotated[list[str] | None, typer.Option(show_default="google-t5/t5-small")] = None,
    source: str | None = None,
    target: str | None = None,
    threads: int | None = None,
    workers: int = 1,
    only: Annotated[str, typer.Option(help="A part of the heavy callers' names.")] = "",
) -> None:
    if case == "heavy-callers":
        return heavy_callers(only)
    if not sentences:
        raise typer.BadParameter(f"{case} needs a file of sentences")
    lines = list(dict.fromkeys(line.strip() for line in read_lines(sentences) if line.strip()))
    random.Random(0).shuffle(lines)
    command = SERVE
    if case.startswith("free-"):
        command = [sys.executable, "-m", "tests.support.free_model", case[5:], "serve"]
        lines = lines[:FREE_SENTENCES]
    models = model or ["google-t5/t5-small"]
    if case == "reloads":
        folder = ModelFolder(models, choose_target("cpu", "int8"))
        models, run_case = [str(folder.path)], partial(reloads, folder=folder)
    else:
        run_case = CASES[case]
    options = [f"--model={each}" for each in models]
    options += [f"--workers={workers}", *([f"--threads={threads}"] if threads else [])]

    async def run() -> None:
        load = Load(server, lines, source_language=source, target_language=target)
        async with load.client:
            await run_case(load)

    with ServerProcess(*options, command=command) as server:
        asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
