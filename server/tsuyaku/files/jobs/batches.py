"""Keeps a model, here or on a server, busy with batches of a file's texts."""

import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, Queue
from threading import Event, Lock, Thread
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, describe_place
from tsuyaku.files.jobs.job import Batch, Job
from tsuyaku.messages import Translation, TranslationOptions

# The engine sorts a batch by length, so large ones are faster. The next ones cover its tail.
BATCH_TEXTS = 1024
BATCH_CHARACTERS = 150_000
QUEUE_LENGTH = 3

_NUMBERED_ERROR = re.compile(
    r"(?:text (?P<text>\d+): )?(?:line (?P<line>\d+): )?(?P<reason>.*)", re.S
)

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


class _Submitted(NamedTuple):
    segments: Sequence[Segment]
    batch: Batch
    share: _Share | None


def translate_extracts(
    job: Job,
    extracts: Iterable[Extract],
    options: TranslationOptions,
    progress: Progress | None = None,
) -> Generator[tuple[Extract, list[Translation]], None, None]:
    """In order, each as soon as it is done. Closing the iterator stops the work.

    Another thread reads and submits, so that slow input never holds back finished output.
    """
    queue: Queue[_Submitted | Extract | BaseException | None] = Queue(QUEUE_LENGTH)
    stopped = Event()
    submitting = Lock()

    def submit_all() -> None:
        try:
            for extract in extracts:
                for segments, size in _weighed_batches(extract):
                    with submitting:
                        if stopped.is_set():
                            return
                        submitted = _submit(job, segments, options, progress, size)
                    queue.put(submitted)
                if stopped.is_set():
                    return
                queue.put(extract)
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    Thread(target=submit_all, name="tsuyaku-reader", daemon=True).start()
    done: dict[str, dict[str, Translation]] = {}  # by format and text
    try:
        while (item := queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            if isinstance(item, Extract):
                yield item, [done[segment.format][segment.text] for segment in item.segments]
                done = {}
            else:
                done.setdefault(item.segments[0].format, {}).update(_wait(job, item))
    except BaseException:
        with submitting:
            stopped.set()
        job.cancel()
        with suppress(Empty):  # makes room, so that the reader sees that it has been stopped
            while True:
                queue.get_nowait()
        raise


def split_into_batches(segments: Iterable[Segment]) -> Iterator[list[Segment]]:
    """The segments of a batch have one markup format."""
    batches: dict[str, list[Segment]] = {}
    characters: Counter[str] = Counter()
    for segment in segments:
        format, length = segment.format, len(segment.text)
        batch = batches.get(format)
        if batch and (len(batch) == BATCH_TEXTS or characters[format] + length > BATCH_CHARACTERS):
            yield batches.pop(format)
            characters[format] = 0
        batches.setdefault(format, []).append(segment)
        characters[format] += length
    yield from batches.values()


def _weighed_batches(extract: Extract) -> Iterator[tuple[list[Segment], float]]:
    """Each batch, and the bytes of the file that it stands for."""
    scale = 1.0 if extract.size is None else extract.size / max(_size(extract.segments), 1)
    return ((batch, scale * _size(batch)) for batch in split_into_batches(extract.segments))


def _size(segments: Iterable[Segment]) -> int:
    return sum(len(segment.text.encode(errors="replace")) + 1 for segment in segments)


def _submit(
    job: Job,
    segments: Sequence[Segment],
    options: TranslationOptions,
    progress: Progress | None,
    size: float,
) -> _Submitted:
    share = _Share(progress, size, len(segments)) if progress else None
    texts = [segment.text for segment in segments]
    options = replace(options, format=segments[0].format)
    return _Submitted(segments, job.submit(texts, options, share.advance if share else None), share)


def _wait(job: Job, submitted: _Submitted) -> dict[str, Translation]:
    try:
        translations = job.wait(submitted.batch)
    except InvalidRequestError as error:
        raise _at_its_place(error, submitted) from error
    if submitted.share:
        submitted.share.finish()
    return translations


def _at_its_place(error: InvalidRequestError, submitted: _Submitted) -> InvalidRequestError:
    """The backend counts the texts of a request, and the lines of a text. Users count neither."""
    request = submitted.batch.request
    match = _NUMBERED_ERROR.fullmatch(str(error))
    assert match
    if not request or not (match["text"] or len(request.texts) == 1):
        return InvalidRequestError(str(error))
    text = request.texts[int(match["text"] or 1) - 1]
    segment = next(segment for segment in submitted.segments if segment.text == text)
    line = segment.line and segment.line + segment.spans_lines * (int(match["line"] or 1) - 1)
    place = describe_place(line, segment.key)
    return InvalidRequestError(f"{place}: {match['reason']}" if place else str(error))
