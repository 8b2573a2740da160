"""Prometheus metrics. Labels come from the server's own names, never from a request."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tsuyaku.engine.scheduling.scheduler import EngineStatistics
from tsuyaku.messages import TranslationWarning
from tsuyaku.service.admission import Admission
from tsuyaku.service.keys import UNNAMED, Keys
from tsuyaku.service.models.served import ServedModels

_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

# Each field of EngineStatistics, as a metric.
_ENGINE_METRICS = {
    "waiting": (GaugeMetricFamily, "waiting_sentences", "Sentences waiting for a place in a batch"),
    "running": (GaugeMetricFamily, "running_sentences", "Sentences in a batch"),
    "sentences": (CounterMetricFamily, "sentences", "Sentences finished"),
    "queue_seconds": (CounterMetricFamily, "queue_seconds", "Time that sentences spent waiting"),
    "steps": (CounterMetricFamily, "steps", "Decoder steps"),
    "sentence_steps": (CounterMetricFamily, "sentence_steps", "Batch sizes, summed over steps"),
    "source_tokens": (CounterMetricFamily, "source_tokens", "Tokens read"),
    "target_tokens": (CounterMetricFamily, "target_tokens", "Tokens written"),
}
_ADMISSION_METRICS = {
    "requests": ("queued_requests", "Requests accepted and not yet answered"),
    "characters": ("queued_characters", "The size of those requests"),
    "streams": ("open_streams", "Streams open"),
}
# Metrics of ProcessCollector that are given for each worker too.
_WORKER_METRICS = {"process_cpu_seconds", "process_resident_memory_bytes"}


class Metrics:
    """Only the event loop uses it, so plain counters will do, and cost a request least."""

    def __init__(self, models: ServedModels, admission: Admission, keys: Keys) -> None:
        self._models, self._keys = models, keys
        self._admission = admission
        self._requests: Counter[tuple[str, ...]] = Counter()
        self._warnings = Counter({(str(each), UNNAMED): 0 for each in TranslationWarning})
        self._engine_totals: dict[tuple[str, str], float] = {}  # by model and field
        self._last_read: dict[tuple[str, str], EngineStatistics] = {}  # by process and model
        self._reading = asyncio.Lock()
        self._registry = CollectorRegistry()
        latency = Histogram(
            "tsuyaku_request_seconds",
            "Time taken by the requests that succeeded",
            ["method"],
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        self._latency_of = cache(latency.labels)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def count_request(self, method: str, status: str, seconds: float = 0.0) -> None:
        self._requests[method, status] += 1
        if status == "OK":
            self._latency_of(method).observe(seconds)

    def count_warnings(self, warnings: Iterable[str], key_name: str) -> None:
        self._warnings.update((str(each), key_name) for each in warnings)

    async def scrape(self) -> bytes:
        await self._read_engines()
        return generate_latest(self._registry)

    async def _read_engines(self) -> None:
        """Adds what each engine has done since the last read, so that no total ever falls."""
        async with self._reading:
            by_process = await self._models.host.statistics()
        totals = self._engine_totals
        for key in totals:
            if _ENGINE_METRICS[key[1]][0] is GaugeMetricFamily:
                totals[key] = 0
        reports = [(id, *each) for id, models in by_process.items() for each in models.items()]
        for process, model, statistics in reports:
            before = self._last_read.get((process, model), EngineStatistics())
            self._last_read[process, model] = statistics
            for field, (kind, _, _) in _ENGINE_METRICS.items():
                counted = getattr(before, field) if kind is CounterMetricFamily else 0
                added = getattr(statistics, field) - counted
                totals[model, field] = totals.get((model, field), 0) + added

    def collect(self) -> Iterator[Metric]:
        yield _counter("requests", "Requests ended", ["method", "status"], self._requests.items())
        yield _counter(
            "warnings", "Sentences with a warning", ["warning", "key"], self._warnings.items()
        )
        characters = (((name,), count) for name, count in self._keys.characters.items())
        yield _counter("characters", "Characters accepted", ["key"], characters)
        reloads = (((result,), count) for result, count in self._models.reloads.items())
        yield _counter("reloads", "Models reloaded", ["result"], reloads)
        for field, (name, meaning) in _ADMISSION_METRICS.items():
            yield GaugeMetricFamily(f"tsuyaku_{name}", meaning, getattr(self._admission, field))
        for field, (kind, name, meaning) in _ENGINE_METRICS.items():
            family = kind(f"tsuyaku_{name}", meaning, labels=["model", "index"])
            for index, model in enumerate(self._models.inventory.models):
                total = self._engine_totals.get((model.name, field), 0)
                family.add_metric([model.name, str(index)], total)
            yield family
        yield from self._collect_workers()

    def _collect_workers(self) -> Iterator[Metric]:
        host = self._models.host
        pids = host.worker_pids
        yield GaugeMetricFamily("tsuyaku_workers", "Worker processes that are ready", len(pids))
        yield CounterMetricFamily("tsuyaku_worker_restarts", "Workers replaced", host.restarts)
        families: dict[str, Metric] = {}
        for pid in pids:
            for found in ProcessCollector(pid=pid.__int__, registry=None).collect():
                if found.name in _WORKER_METRICS:
                    name = found.name.replace("process", "tsuyaku_worker")
                    family = families.setdefault(
                        name, Metric(name, found.documentation, found.type)
                    )
                    [sample] = found.samples
                    sample_name = sample.name.replace("process", "tsuyaku_worker")
                    family.add_sample(sample_name, {"pid": str(pid)}, sample.value)
        yield from families.values()


def _counter(
    name: str, meaning: str, labels: list[str], counts: Iterable[tuple[tuple[str, ...], int]]
) -> Metric:
    family = CounterMetricFamily(f"tsuyaku_{name}", meaning, labels=labels)
    for values, count in counts:
        family.add_metric(values, count)
    return family
