"""One run over one file or many, in which no text is translated twice."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from inspect import signature
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Self

from tsuyaku.files.jobs.backend import Backend
from tsuyaku.messages import Translation, TranslationOptions

if TYPE_CHECKING:
    from tsuyaku.files.jobs.journal import Journal

# How far back repeats are found without a journal.
RECENT_TEXTS = 20_000
RECENT_CHARACTERS = 2_000_000
JOURNAL_AFTER_SECONDS = 2.0  # a shorter job has nothing worth keeping


class Submission(NamedTuple):
    """Texts that were sent to the backend together."""

    texts: list[str]
    options: TranslationOptions
    future: Future[list[Translation]]


# Where each text's translation will come from: the journal, or a place in a submission.
Promises = dict[str, Translation | tuple[Submission, int]]


class FileJob:
    """As a context manager, it removes its journal if the block succeeds."""

    def __init__(self, backend: Backend, journal_path: Path | None = None) -> None:
        self.backend = backend
        self._submit: Callable[..., Future[list[Translation]]] = backend.submit
        self._shared: dict[str, object] = {}  # keywords of every request
        # A server keeps nothing between requests, so there only whole texts are found again.
        if "recent" in signature(backend.submit).parameters:
            from tsuyaku.pipeline.searches import RecentSearches

            self._shared["recent"] = RecentSearches()
        self._journal_path = journal_path
        self._journal: Journal | None = None
        self._started = monotonic()
        # What is not in the journal, oldest first, and each of its texts.
        self._submissions: list[Submission] = []
        self._places: dict[tuple[object, ...], tuple[Submission, int]] = {}
        self._characters = 0
        self.is_resumed = journal_path is not None and journal_path.exists()
        if self.is_resumed:
            self.open_journal()

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Promises:
        """Within one job, `options` may differ only in the texts' kind and target language."""
        promises: Promises = {
            text: place for text in texts if (place := self._places.get(_key(text, options)))
        }
        new = [text for text in dict.fromkeys(texts) if text not in promises]
        if self._journal:
            promises |= self._journal.find(new, options)
            new = [text for text in new if text not in promises]
        if new:
            future = self._submit(new, options, progress, **self._shared)
            submission = Submission(new, options, future)
            for index, text in enumerate(new):
                promises[text] = self._places[_key(text, options)] = submission, index
            self._submissions.append(submission)
            self._characters += sum(map(len, new))
        return promises

    def record_finished(self) -> None:
        """Moves finished submissions into the journal, or else forgets the oldest."""
        is_long = self._journal_path and monotonic() - self._started >= JOURNAL_AFTER_SECONDS
        while self._submissions and _has_succeeded(oldest := self._submissions[0]):
            is_full = len(self._places) > RECENT_TEXTS or self._characters > RECENT_CHARACTERS
            is_recorded = (self._journal or is_long) and self.open_journal().add(
                oldest.texts, oldest.options, oldest.future.result()
            )
            if not (is_recorded or is_full):
                return
            self._forget(oldest)

    def cancel(self) -> None:
        """Stops the submissions that are under way, and forgets those and the ones that failed."""
        for submission in self._submissions.copy():
            if submission.future.cancel() or not _has_succeeded(submission):
                self._forget(submission)

    def open_journal(self) -> "Journal":
        from tsuyaku.files.jobs.journal import Journal

        assert self._journal_path is not None
        self._journal = self._journal or Journal(self._journal_path, self.backend.list_models())
        return self._journal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._journal:
            self._journal.close(remove=error_type is None)

    def _forget(self, submission: Submission) -> None:
        self._submissions = [each for each in self._submissions if each is not submission]
        self._characters -= sum(map(len, submission.texts))
        for text in submission.texts:
            del self._places[_key(text, submission.options)]


def _key(text: str, options: TranslationOptions) -> tuple[object, ...]:
    return text, options.format, options.plural_count, options.text_type, options.target_language


def _has_succeeded(submission: Submission) -> bool:
    future = submission.future
    return future.done() and not future.cancelled() and future.exception() is None
