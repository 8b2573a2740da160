"""Brings one output up to date with its source, together with its records in the lock."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Self

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, SourceFile
from tsuyaku.files.formats import FORMATS, extract
from tsuyaku.files.jobs.batches import ExtractQueue, Progress
from tsuyaku.files.jobs.job import FileJob
from tsuyaku.files.output import is_replaced, open_output
from tsuyaku.files.tracking.documents import WHOLE_FILE, DocumentUpdate
from tsuyaku.files.tracking.lock import NOTHING, Lock, Record, Records, digest
from tsuyaku.files.tracking.tracker import Finding, Status, Tracker
from tsuyaku.files.writing import FileWarning, PartWriter
from tsuyaku.messages import Translation, TranslationOptions, TranslationWarning
from tsuyaku.text.languages import standard_tag

_NO_TRANSLATION = {TranslationWarning.UNTRANSLATED, TranslationWarning.WITHHELD}


class Locks:
    """Those of the folders that a run writes to. Leaving the block saves them."""

    def __init__(self) -> None:
        self._locks: dict[Path, Lock] = {}

    def of(self, output: Path) -> Lock:
        if (folder := output.parent.resolve()) not in self._locks:
            self._locks[folder] = Lock(folder)
        return self._locks[folder]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for lock in self._locks.values():
            lock.save()


def is_tracked(file: SourceFile, source: Path | None, output: Path | None) -> bool:
    """Streams may be of any size, and a file that is its own output has lost its source."""
    format = FORMATS[file.format]
    if not (source and output and is_replaced(output)) or format.streams:
        return False
    return format.holds_all_languages or not (output.exists() and output.samefile(source))


class Update:
    """Making one reads the files and finds what is out of date. Only `write` changes anything."""

    def __init__(
        self,
        file: SourceFile,
        output: Path,
        lock: Lock,
        *,
        overwrite: bool = False,
        prune: bool = False,
    ) -> None:
        self._file, self._output, self._lock = file, output, lock
        self._key = output.name, standard_tag(file.target_language)
        self._earlier = output.read_bytes() if output.exists() else None
        records = {} if overwrite or self._earlier is None else lock.outputs.get(self._key, {})
        file.tracker = Tracker(records, prune)
        [self.part] = extract(file)
        self._document = None
        if not FORMATS[file.format].is_catalogue:
            with file.naming_errors():
                self._document = DocumentUpdate(
                    file.data, self.part, self._earlier, self._read_output, file.tracker
                )
            self.part = self._document.remaining()

    @property
    def findings(self) -> list[Finding]:
        return self._file.tracker.findings

    def write(
        self,
        job: FileJob,
        options: TranslationOptions,
        warn: Callable[[FileWarning], None],
        progress: Progress | None = None,
    ) -> None:
        if self._document and self._document.is_current:
            return
        destination, untranslated = BytesIO(), set()

        def deliver(part: Extract, translations: list[Translation]) -> None:
            for segment, translation in zip(part.segments, translations, strict=True):
                if _NO_TRANSLATION.intersection(translation.warnings):
                    untranslated.add(segment.text if self._document else segment.key or "")
            PartWriter(self._file, destination, warn).write(part, translations)

        with self._file.naming_errors(), ExtractQueue(job, options, deliver, progress) as queue:
            queue.add(self.part)
        content = destination.getvalue()
        records = self._new_records(content, untranslated)
        if not self._output.parent.is_dir():
            raise InvalidRequestError(f"{self._output.parent} is not a folder")
        if content != self._earlier or records != self._lock.outputs.get(self._key, {}):
            with (
                self._lock.replacing(self._key, content, records),
                open_output(self._output) as out,
            ):
                out.write(content)

    def _new_records(self, content: bytes, untranslated: set[str]) -> Records:
        if self._document:
            return self._document.new_records(content, untranslated)
        # The next run will see what reading the output gives, so that is what is recorded.
        file = self._file
        output = replace(file, stream=BytesIO(content), encoding=None, existing=None)
        again = replace(file, stream=BytesIO(file.data), existing=output, tracker=Tracker())
        list(extract(again))
        return file.tracker.new_records(again.tracker, untranslated)

    def _read_output(self, content: bytes) -> Extract | None:
        file = replace(self._file, stream=BytesIO(content), encoding=None, tracker=Tracker())
        file.source_language = file.target_language
        with suppress(InvalidRequestError):
            return next(extract(file))
        return None


def plan_copy(source: Path, output: Path, lock: Lock) -> Status:
    """A copy that someone has replaced, as with a picture in their own language, stays."""
    if not output.exists():
        return Status.MISSING
    record = lock.outputs.get((output.name, NOTHING), {}).get(WHOLE_FILE)
    is_ours = record and record.written == digest(output.read_bytes())
    is_stale = record and is_ours and record.source != digest(source.read_bytes())
    return Status.STALE if is_stale else Status.KEPT


def copy_file(source: Path, output: Path, lock: Lock) -> None:
    if plan_copy(source, output, lock) is not Status.KEPT:
        content = source.read_bytes()
        records = {WHOLE_FILE: Record(digest(content), digest(content))}
        with lock.replacing((output.name, NOTHING), content, records), open_output(output) as file:
            file.write(content)
