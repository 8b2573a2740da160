"""Keeps a model, here or on a server, busy with batches of a file's texts."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, TextKind
from tsuyaku.files.jobs.job import FileJob, Promises
from tsuyaku.messages import Translation, TranslationOptions

# The engine sorts a batch by length, so large ones are faster. The next ones cover its tail.
BATCH_TEXTS = 1024
BATCH_CHARACTERS = 150_000
BATCHES_UNDER_WAY = 4

Progress = Callable[[float], None]  # is told how many more bytes of the source are done


class _Share:
    """A batch's share of the progress. It advances by sentences, whose number is only guessed."""

    def __init__(self, progress: Progress, size: float, texts: int) -> None:
        self._progress, self._left, self._step = progress, size, size / texts

    def advance(self, sentences: int) -> None:
        amount = min(self._left, sentences * self._step)
        self._left -= amount
        self._progress(amount)

    def finish(self) -> None:
        self._progress(self._left)


class _Batch(NamedTuple):
    segments: Sequence[Segment]
    promises: Promises
    share: _Share | None


class ExtractQueue:
    """Translates extracts, and hands each to `deliver` with its translations, in order.

    As a context manager, it finishes them all, or else stops the work if the block fails.
    """

    def __init__(
        self,
        job: FileJob,
        options: TranslationOptions,
        deliver: Callable[[Extract, list[Translation]], None],
        progress: Progress | None = None,
    ) -> None:
        self._job, self._options, self._deliver, self._progress = job, options, deliver, progress
        self._waiting: deque[_Batch | Extract] = deque()  # each extract behind its batches
        self._batches = 0
        self._translated: dict[tuple[TextKind, str], Translation] = {}  # of the first extract

    def add(self, extract: Extract) -> None:
        for segments, size in _weighed_batches(extract):
            self.finish(but=BATCHES_UNDER_WAY - 1)
            share = _Share(self._progress, size, len(segments)) if self._progress else None
            texts = [segment.text for segment in segments]
            options = with_kind(self._options, segments[0].kind)
            promises = self._job.submit(texts, options, share.advance if share else None)
            self._waiting.append(_Batch(segments, promises, share))
            self._batches += 1
        self._waiting.append(extract)
        self.finish(but=BATCHES_UNDER_WAY)

    def finish(self, but: int = 0) -> None:
        """Waits until no more than so many batches are under way, and delivers what is done."""
        while self._waiting and (self._batches > but or isinstance(self._waiting[0], Extract)):
            first = self._waiting.popleft()
            if isinstance(first, _Batch):
                self._batches -= 1
                self._wait(first)
            else:
                translated, self._translated = self._translated, {}
                self._deliver(first, [translated[each.kind, each.text] for each in first.segments])

    def __enter__(self) -> "ExtractQueue":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                self.finish()
        finally:
            if error_type or self._waiting:
                self._job.cancel()

    def _wait(self, batch: _Batch) -> None:
        kind = batch.segments[0].kind
        for text, promise in batch.promises.items():
            if not isinstance(promise, Translation):
                submission, index = promise
                try:
                    promise = submission.future.result()[index]
                except InvalidRequestError as error:
                    raise at_its_place(error, submission.texts, batch.segments) from error
            self._translated[kind, text] = promise
        self._job.record_finished()
        if batch.share:
            batch.share.finish()


def with_kind(options: TranslationOptions, kind: TextKind) -> TranslationOptions:
    return replace(options, **kind._asdict())


def split_into_batches(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    """The segments of a batch are of one kind."""
    batches: dict[TextKind, list[Segment]] = {}
    characters: Counter[TextKind] = Counter()
    for segment in segments:
        kind, length = segment.kind, len(segment.text)
        batch = batches.get(kind)
        if batch and (len(batch) == BATCH_TEXTS or characters[kind] + length > BATCH_CHARACTERS):
            yield batches.pop(kind)
            characters[kind] = 0
        batches.setdefault(kind, []).append(segment)
        characters[kind] += length
    yield from batches.values()


def at_its_place(
    error: InvalidRequestError, texts: Sequence[str], segments: Iterable[Segment]
) -> InvalidRequestError:
    """The backend counts the `texts` of a request, and the lines of a text. Users count neither."""
    text = None if error.text_index is None else texts[error.text_index]
    segment = next((each for each in segments if each.text == text), None)
    if segment is None or not (segment.line or segment.key):
        return error
    line = segment.line and segment.line + segment.spans_lines * ((error.line or 1) - 1)
    return InvalidRequestError(error.reason, line, segment.key)


def _weighed_batches(extract: Extract) -> Iterator[tuple[list[Segment], float]]:
    """Each batch, and the bytes of the file that it stands for."""
    scale = 1.0 if extract.size is None else extract.size / max(_size(extract.segments), 1)
    return ((batch, scale * _size(batch)) for batch in split_into_batches(extract.segments))


def _size(segments: Iterable[Segment]) -> int:
    return sum(len(segment.text.encode(errors="replace")) + 1 for segment in segments)
