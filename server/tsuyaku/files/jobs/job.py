"""One run over one file or many, in which no text is translated twice."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from tsuyaku.files.jobs.backend import Backend
from tsuyaku.messages import Translation, TranslationOptions

if TYPE_CHECKING:
    from tsuyaku.files.jobs.journal import Journal

# How far back repeats are found in memory. With a journal, they are found at any distance.
RECENT_TEXTS = 20_000
RECENT_CHARACTERS = 2_000_000
RECENT_SENTENCES = 5_000
JOURNAL_AFTER_SECONDS = 2.0  # a shorter job has nothing worth keeping


@dataclass
class Request:
    """Texts that were sent to the backend together."""

    texts: list[str]
    options: TranslationOptions
    future: Future[list[Translation]]


@dataclass
class Batch:
    """Where each text's translation will come from: the journal, or a place in a request."""

    sources: dict[str, Translation | tuple[Request, int]] = field(default_factory=dict)
    request: Request | None = None  # for the texts that are new


class SentenceMemory:
    """The searches that a Translator has made for this job: at least the most recently used."""

    def __init__(self) -> None:
        self._newer: dict[Any, Any] = {}
        self._older: dict[Any, Any] = {}

    def get(self, key: Any) -> Any:
        if (found := self._newer.get(key)) is None and (found := self._older.get(key)):
            self._newer[key] = found
        return found

    def update(self, entries: Iterable[tuple[Any, Any]]) -> None:
        if len(self._newer) >= RECENT_SENTENCES:
            self._newer, self._older = {}, self._newer
        self._newer.update(entries)


class Job:
    """As a context manager, it removes its journal if the block succeeds."""

    def __init__(self, backend: Backend, journal_path: Path | None = None) -> None:
        self.backend = backend
        self._submit_keywords = {}
        # A server keeps nothing between requests, so there only whole texts are found again.
        if "memory" in signature(backend.submit).parameters:
            self._submit_keywords["memory"] = SentenceMemory()
        self._journal_path = journal_path
        self._journal: Journal | None = None
        self._unrecorded: list[Request] = []  # finished before there was a journal
        self._started = monotonic()
        self._lock = Lock()
        self._recent: dict[tuple[str, str | None, str], tuple[Request, int]] = {}
        self._recent_requests: deque[Request] = deque()
        self._recent_characters = 0
        self.is_resumed = journal_path is not None and journal_path.exists()
        if self.is_resumed:
            self.open_journal()

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Batch:
        """Within one job, `options` may differ only in the format and the target language."""
        batch = Batch()
        with self._lock:
            for text in texts:
                if place := self._recent.get((options.format, options.target_language, text)):
                    batch.sources[text] = place
        new = [text for text in dict.fromkeys(texts) if text not in batch.sources]
        if self._journal:
            batch.sources |= self._journal.find(new, options)
            new = [text for text in new if text not in batch.sources]
        if new:
            future = self.backend.submit(new, options, progress, **self._submit_keywords)
            batch.request = Request(new, options, future)
            batch.sources |= {text: (batch.request, index) for index, text in enumerate(new)}
            self._remember(batch.request)
        return batch

    def wait(self, batch: Batch) -> dict[str, Translation]:
        """The translation of each text of the batch."""
        translations = {
            text: source if isinstance(source, Translation) else _result(*source)
            for text, source in batch.sources.items()
        }
        if batch.request and self._journal_path:
            self._record(batch.request)
        return translations

    def cancel(self) -> None:
        """Stops the requests that are under way, and forgets those and the ones that failed."""
        with self._lock:
            for request in self._recent_requests:
                if request.future.cancel() or not _has_succeeded(request.future):
                    self._forget(request)

    def open_journal(self) -> "Journal":
        from tsuyaku.files.jobs.journal import Journal

        assert self._journal_path is not None
        self._journal = self._journal or Journal(self._journal_path, self.backend)
        return self._journal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._journal:
            self._journal.close()
            if error_type is None:
                self._journal.path.unlink(missing_ok=True)

    def _record(self, request: Request) -> None:
        self._unrecorded.append(request)
        if self._journal or monotonic() - self._started >= JOURNAL_AFTER_SECONDS:
            from tsuyaku.files.jobs.journal import encode

            for each in self._unrecorded:
                self.open_journal().add(each.texts, each.options, map(encode, each.future.result()))
            self._unrecorded.clear()

    def _remember(self, request: Request) -> None:
        with self._lock:
            for index, key in enumerate(_keys(request)):
                self._recent[key] = request, index
            self._recent_requests.append(request)
            self._recent_characters += sum(map(len, request.texts))
            while len(self._recent_requests) > 1 and (
                len(self._recent) > RECENT_TEXTS or self._recent_characters > RECENT_CHARACTERS
            ):
                oldest = self._recent_requests.popleft()
                self._recent_characters -= sum(map(len, oldest.texts))
                self._forget(oldest)

    def _forget(self, request: Request) -> None:
        for key in _keys(request):
            self._recent.pop(key, None)


def _keys(request: Request) -> list[tuple[str, str | None, str]]:
    options = request.options
    return [(options.format, options.target_language, text) for text in request.texts]


def _result(request: Request, index: int) -> Translation:
    return request.future.result()[index]


def _has_succeeded(future: Future[list[Translation]]) -> bool:
    return future.done() and future.exception() is None
