"""Prometheus metrics. Labels come from the server's own names, never from a request."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tsuyaku.service.admission import Admission
from tsuyaku.service.served_models import Catalogue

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


class Metrics:
    def __init__(self, catalogue: Catalogue, admission: Admission) -> None:
        self._catalogue = catalogue
        self._admission = admission
        self.registry = CollectorRegistry()
        self.requests = Counter(
            "tsuyaku_requests", "Requests ended", ["method", "status"], registry=self.registry
        )
        self.latency = Histogram(
            "tsuyaku_request_seconds",
            "Time taken by the requests that succeeded",
            ["method"],
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )
        self.reloads = Counter(
            "tsuyaku_reloads", "Models reloaded", ["result"], registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        """Read at each scrape, so the engine's loop pays nothing for them."""
        for field, (name, meaning) in _ADMISSION_METRICS.items():
            yield GaugeMetricFamily(f"tsuyaku_{name}", meaning, getattr(self._admission, field))
        # Two models may share a name, so the label `index` tells them apart.
        engines = [
            ([translator.info.name, str(index)], translator.engine.statistics())
            for index, translator in enumerate(self._catalogue.translators)
        ]
        for field, (kind, name, meaning) in _ENGINE_METRICS.items():
            family = kind(f"tsuyaku_{name}", meaning, labels=["model", "index"])
            for labels, statistics in engines:
                family.add_metric(labels, getattr(statistics, field))
            yield family
