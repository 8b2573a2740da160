"""How a server holds up: python -m benchmarks.load overload|memory|fairness SENTENCES [--model M]

It starts its own server on loopback, and shares the machine's cores with it.
"""

import asyncio
import operator
import random
import statistics
import time
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.request import urlopen

import typer
from grpc import StatusCode

from tests.support.server_process import ServerProcess
from tsuyaku import AsyncClient
from tsuyaku.client import ServerError
from tsuyaku.files.decoding import read_lines
from tsuyaku.service.settings import ServerSettings

OVERLOAD_FACTOR = 5
WINDOW_SECONDS = 10  # over which a rate is measured
MEMORY_REQUESTS = 50_000
LONG_SENTENCES = 2000


class Rates(NamedTuple):
    """Of characters: sentences would flatter a server that finishes its short ones first."""

    per_second: float
    per_cpu_second: float  # the server's own, which leaves out what the callers take from it
    megabytes: float


class Load:
    def __init__(self, server: ServerProcess, sentences: list[str], **options: str | None) -> None:
        self._server = server
        self.client = AsyncClient(server.address)
        self.translate = partial(self.client.translate, **options)
        self.sentences: Iterator[str] = cycle(sentences)
        self.translated_characters = 0
        self.refusal_seconds: list[float] = []

    async def request(self) -> float:
        """Sends one sentence, and returns the seconds until it is answered or refused."""
        sentence, started = next(self.sentences), time.perf_counter()
        try:
            await self.translate([sentence])
            self.translated_characters += len(sentence)
        except ServerError as error:
            if error.code != StatusCode.RESOURCE_EXHAUSTED:
                raise
            self.refusal_seconds.append(time.perf_counter() - started)
        return time.perf_counter() - started

    async def closed_loop(self, callers: int, requests: int) -> None:
        """Each caller waits for its answer before it sends again."""
        remaining = iter(range(requests))

        async def call() -> None:
            for _ in remaining:
                await self.request()

        await asyncio.gather(*(call() for _ in range(callers)))

    async def open_loop(self, per_second: float) -> None:
        """Sends on time whatever the answers, until it is cancelled."""
        started, sent = time.perf_counter(), 0
        async with asyncio.TaskGroup() as group:
            while True:
                while sent < (time.perf_counter() - started) * per_second:
                    group.create_task(self.request())
                    sent += 1
                await asyncio.sleep(0.01)

    async def rates_during(self, sending: Coroutine[Any, Any, None], settling: float) -> Rates:
        task = asyncio.create_task(sending)
        await asyncio.sleep(settling)
        before = self._totals()
        await asyncio.sleep(WINDOW_SECONDS)
        characters, seconds, cpu_seconds = map(operator.sub, self._totals(), before)
        rates = Rates(characters / seconds, characters / cpu_seconds, self.resident_megabytes())
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task  # raises if a request failed otherwise than by a refusal
        return rates

    def resident_megabytes(self) -> float:
        return self._metric(b"process_resident_memory_bytes") / 1e6

    def _totals(self) -> tuple[float, float, float]:
        cpu_seconds = self._metric(b"process_cpu_seconds_total")
        return self.translated_characters, time.perf_counter(), cpu_seconds

    def _metric(self, name: bytes) -> float:
        with urlopen(f"http://{self._server.addresses['http']}/metrics") as response:
            [line] = [line for line in response if line.startswith(name)]
        return float(line.split()[1])


async def overload(load: Load, mean_length: float) -> None:
    """The peak is measured before and after, since a shared machine's speed drifts."""
    before = await load.rates_during(load.closed_loop(256, 10**6), settling=3)
    offered = OVERLOAD_FACTOR * before.per_second / mean_length
    filling = 2 + ServerSettings().max_queued_requests / (offered * (1 - 1 / OVERLOAD_FACTOR))
    during = await load.rates_during(load.open_loop(offered), settling=filling)
    after = await load.rates_during(load.closed_loop(256, 10**6), settling=3)

    for name, rates in (("peak", before), (f"{offered:.0f}/s offered", during), ("peak", after)):
        print(f"{name}: {rates.per_second / mean_length:.1f} sentences/s, {rates.megabytes:.0f} MB")
    peak = Rates(*map(statistics.mean, zip(before, after, strict=True)))
    print(f"throughput kept: {during.per_second / peak.per_second:.0%}")
    print(f"kept per CPU second of the server: {during.per_cpu_second / peak.per_cpu_second:.0%}")
    if len(load.refusal_seconds) < 2:
        print("nothing was refused: the calls themselves, not the model, are the bottleneck")
        return
    percentiles = statistics.quantiles(load.refusal_seconds, n=100)
    print(
        f"{len(load.refusal_seconds)} refused: median {1000 * percentiles[49]:.0f} ms, "
        f"99th percentile {1000 * percentiles[98]:.0f} ms"
    )


async def memory(load: Load) -> None:
    await load.closed_loop(callers=128, requests=2000)  # until the caches are full
    sizes = [load.resident_megabytes()]
    print(f"after warming up: {sizes[0]:.1f} MB")
    step = MEMORY_REQUESTS // 10
    for done in range(step, MEMORY_REQUESTS + 1, step):
        await load.closed_loop(callers=128, requests=step)
        sizes.append(load.resident_megabytes())
        print(f"after {done:,} requests: {sizes[-1]:.1f} MB")
    print(f"growth: {max(sizes) / sizes[0] - 1:.1%}")


async def fairness(load: Load) -> None:
    alone = [await load.request() for _ in range(10)]
    long = asyncio.create_task(load.translate(list(islice(load.sentences, LONG_SENTENCES))))
    beside = []
    while not long.done():
        beside.append(await load.request())
    await long
    for name, seconds in (("alone", alone), (f"beside {LONG_SENTENCES} sentences", beside)):
        print(
            f"one sentence {name}: median {statistics.median(seconds):.2f} s, "
            f"slowest {max(seconds):.2f} s, of {len(seconds)}"
        )


def main(
    case: Literal["overload", "memory", "fairness"],
    sentences: Path,
    model: str = "google-t5/t5-small",
    source: str | None = None,
    target: str | None = None,
) -> None:
    lines = [line.strip() for line in read_lines(sentences) if line.strip()]
    random.Random(0).shuffle(lines)

    async def run() -> None:
        load = Load(server, lines, source_language=source, target_language=target)
        async with load.client:
            match case:
                case "overload":
                    await overload(load, statistics.mean(map(len, lines)))
                case "memory":
                    await memory(load)
                case "fairness":
                    await fairness(load)

    with ServerProcess("--model", model, "--http-port", 0) as server:
        asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
