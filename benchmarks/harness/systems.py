"""Runs a system in a process of its own, so that its memory is its own, and times it there."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any, Self

WARM_UP_TEXTS = 4
_system: Any = None  # in the child process


@dataclass(frozen=True)
class Run:
    seconds: float
    texts: list[str]
    latencies: list[float] = field(default_factory=list)  # of each request, in seconds


class Ours:
    def __init__(self, bundle: Path, source: str, target: str) -> None:
        from tsuyaku import Translator

        self._translator = Translator(bundle, device="cpu")
        self._languages = {"source_language": source, "target_language": target}

    def translate(self, texts: Sequence[str], **options: Any) -> list[str]:
        results = self._translator.translate(texts, **self._languages, **options)
        return [result.text for result in results]


class Isolated:
    def __init__(self, open_system: Callable[[], Any], texts: Sequence[str]) -> None:
        self._pool = ProcessPoolExecutor(1, get_context("spawn"), _open, (open_system,))
        self.run([texts[:WARM_UP_TEXTS]], split_sentences=True)

    def run(self, requests: Sequence[Sequence[str]], **options: Any) -> Run:
        """Translates the requests one after another."""
        return self._pool.submit(_run, requests, options).result()

    def peak_megabytes(self) -> float:
        return self._pool.submit(_peak_megabytes).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()


def _open(open_system: Callable[[], Any]) -> None:
    global _system
    _system = open_system()


def _run(requests: Sequence[Sequence[str]], options: dict[str, Any]) -> Run:
    texts, latencies = [], []
    for request in requests:
        start = perf_counter()
        texts += _system.translate(request, **options)
        latencies.append(perf_counter() - start)
    return Run(sum(latencies), texts, latencies)


def _peak_megabytes() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6
