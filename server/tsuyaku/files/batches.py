"""Keeps a model, here or on a server, busy with batches of a file's texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import groupby
from queue import Queue
from threading import Thread
from typing import Protocol

from tsuyaku.files.extract import Extract
from tsuyaku.messages import ModelInfo, Translation, TranslationOptions

# The engine sorts a batch by length, so large ones are faster. The next ones cover its tail.
BATCH_TEXTS = 1024
BATCH_CHARACTERS = 150_000
BATCHES_WAITING = 1

Progress = Callable[[int], None]


class Backend(Protocol):
    """A Translator or a Client."""

    def submit(
        self, texts: Sequence[str], options: TranslationOptions, progress: Progress | None = None, /
    ) -> Future[list[Translation]]: ...

    def list_models(self) -> list[ModelInfo]: ...


def translate_extracts(
    backend: Backend,
    extracts: Iterable[Extract],
    options: TranslationOptions,
    progress: Progress | None = None,
) -> Iterator[tuple[Extract, list[Translation]]]:
    """In order, each as soon as it is done. `progress` counts sentences.

    Another thread reads and submits, so that slow input never holds back finished output.
    """
    queue: Queue[Future[list[Translation]] | Extract | Exception | None] = Queue(
        BATCHES_WAITING + 1
    )

    def submit_all() -> None:
        try:
            for extract in extracts:
                for format, run in groupby(extract.segments, lambda segment: segment.format):
                    for batch in _batches([segment.text for segment in run]):
                        queue.put(backend.submit(batch, replace(options, format=format), progress))
                queue.put(extract)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=submit_all, daemon=True).start()
    translations: list[Translation] = []
    while (item := queue.get()) is not None:
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Extract):
            yield item, translations
            translations = []
        else:
            translations += item.result()


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for index, text in enumerate(texts):
        if index > start and (
            index - start == BATCH_TEXTS or characters + len(text) > BATCH_CHARACTERS
        ):
            yield texts[start:index]
            start, characters = index, 0
        characters += len(text)
    yield texts[start:]
