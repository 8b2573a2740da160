"""One run of `tsuyaku translate`: its texts or files, in each of its languages."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import chain
from typing import IO

from tsuyaku.cli import backend as shared
from tsuyaku.cli.main import describe_os_error
from tsuyaku.cli.report import Report
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.files.folders import FileTask, Plan
from tsuyaku.files.formats import FORMATS, choose_format, extract
from tsuyaku.files.jobs.batches import ExtractQueue, Progress
from tsuyaku.files.jobs.job import FileJob
from tsuyaku.files.output import open_output
from tsuyaku.files.tracking.update import Locks, copy_file, is_tracked
from tsuyaku.files.translation import (
    FileOptions,
    describe_source,
    merge_with_output,
    open_source,
    plan_update,
    translate_parts,
)
from tsuyaku.files.writing import PartWriter, find_warnings
from tsuyaku.messages import Translation, TranslationOptions
from tsuyaku.terminal.progress import progress_bar


@dataclass(kw_only=True)
class TranslateCommand:
    job: FileJob
    options: dict[str | None, TranslationOptions]  # for each target language
    file_options: FileOptions
    as_json: bool
    report: Report

    def translate_texts(self, texts: Sequence[str], task: FileTask) -> None:
        format = choose_format(self.file_options.format, "")
        with open_output(task.output) as destination:
            if FORMATS[format].is_markup:
                write = partial(self._write_lines, "", destination, False)
                with ExtractQueue(self.job, self.options[task.language], write) as queue:
                    queue.add(Extract([Segment(text, format) for text in texts], _as_lines))
            else:
                for text in texts:
                    file = self._describe(BytesIO(f"{text}\n".encode()), "TEXT", task)
                    self._write_file(file, task, destination)

    def translate_files(self, plan: Plan) -> None:
        """Among several files, one that is bad is reported, and the rest go on."""
        sources = [task.source for task in plan.tasks]
        is_watched = (plan.tasks[0].output or not sys.stdout.isatty()) and (
            sources[0] or not sys.stdin.isatty()
        )
        total = sum(path.stat().st_size for path in sources if path and path.is_file())
        bar = progress_bar("Translating", total or None, counts=False)
        written: list[FileTask] = []
        with (
            Locks() as locks,
            bar if is_watched and sys.stderr.isatty() else nullcontext() as progress,
        ):
            for task in plan.tasks:
                try:
                    self._translate_file(task, plan.makes_folders, locks, progress)
                    written.append(task)
                except (InvalidRequestError, OSError) as error:
                    if len(plan.tasks) == 1:
                        raise
                    self.report.fail(
                        describe_os_error(error) if isinstance(error, OSError) else str(error)
                    )
            for source, output, _ in plan.copies if not self.as_json else ():
                assert source and output
                output.parent.mkdir(parents=True, exist_ok=True)
                copy_file(source, output, locks.of(output))
        if len(written) > 1 and not self.as_json:
            self._update_markdown_links(written)

    def translate_on_ray(self, plan: Plan, address: str, settings: shared.BackendOptions) -> None:
        """Fills the journal, from which `translate_files` then takes every translation."""
        from tsuyaku.files.jobs.cluster import ClusterWork, connect

        files = ((self._segments(task), self.options[task.language]) for task in plan.tasks)
        with connect(address):
            with progress_bar("Reading", None):
                work = ClusterWork(self.job.open_journal(), files)
            with progress_bar("Translating", work.texts) as progress:
                work.run(
                    lambda threads: shared.open_backend(replace(settings, threads=threads)),
                    threads=settings.threads,
                    use_gpus=settings.device != "cpu",
                    progress=progress,
                )

    def _update_markdown_links(self, written: Sequence[FileTask]) -> None:
        """Links from one file to another's headings must follow those headings' translations."""
        for language in self.options:
            outputs = {
                source: output
                for source, output, each in written
                if each == language and source and output and source.is_file()
                if choose_format(self.file_options.format, source.name) == "markdown"
            }
            if len(outputs) > 1:
                from tsuyaku.files.documents.markdown.anchors import update_links_between

                update_links_between(outputs, self.file_options.encoding)

    def _segments(self, task: FileTask) -> Iterator[Segment]:
        """Up to any error, which is reported when the file is read again to be written."""
        with suppress(InvalidRequestError, OSError), self._open(task) as file:
            yield from chain.from_iterable(part.segments for part in extract(file))

    def _translate_file(
        self, task: FileTask, make_folders: bool, locks: Locks, progress: Progress | None
    ) -> None:
        with self._open(task) as file:
            if task.output and make_folders:
                task.output.parent.mkdir(parents=True, exist_ok=True)
            if task.output and is_tracked(file, task.source, task.output) and not self.as_json:
                update = plan_update(file, task.output, locks, self.file_options)
                warn = partial(self.report.warn, self._name(file, task))
                update.write(self.job, self.options[task.language], warn, progress)
                self.report.count(task.output, update.findings)
            else:
                with open_output(task.output) as destination:
                    self._write_file(file, task, destination, progress)

    def _name(self, file: SourceFile, task: FileTask) -> str:
        return f"{file.name} ({task.language})" if len(self.options) > 1 else file.name

    @contextmanager
    def _open(self, task: FileTask) -> Iterator[SourceFile]:
        merged = None if self.as_json else task.output
        if task.source:
            options = self.options[task.language]
            with open_source(
                task.source, merged, self.job.backend, self.file_options, options
            ) as file:
                yield file
        else:
            # Unbuffered, a read gives what has arrived, so that each typed line gets its answer.
            stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            file = self._describe(stream, "standard input", task)
            merge_with_output(file, merged, self.file_options)
            yield file

    def _describe(self, stream: IO[bytes], name: str, task: FileTask) -> SourceFile:
        options = self.options[task.language]
        return describe_source(stream, name, self.job.backend, self.file_options, options)

    def _write_file(
        self,
        file: SourceFile,
        task: FileTask,
        destination: IO[bytes],
        progress: Progress | None = None,
    ) -> None:
        name = self._name(file, task)
        write: Callable[[Extract, list[Translation]], None]
        if self.as_json:
            write = partial(self._write_lines, name, destination, file.format == "text")
        else:
            warn = partial(self.report.warn, name)
            write = PartWriter(file, destination, warn, byte_order_mark=bool(task.output)).write
        translate_parts(self.job, file, self.options[task.language], write, progress)

    def _write_lines(
        self,
        name: str,
        destination: IO[bytes],
        by_line: bool,
        part: Extract,
        translations: list[Translation],
    ) -> None:
        """A line for each text: its translation, or its object."""
        for warning in find_warnings(part.segments, translations):
            self.report.warn(name, warning)
        if self.as_json:
            from tsuyaku.files.json_records import json_records

            text = json_records(part.segments, translations, by_line=by_line)
        else:
            text = _as_lines([translation.text for translation in translations])
        destination.write(text.encode(errors="backslashreplace"))
        destination.flush()


def _as_lines(texts: Sequence[str]) -> str:
    return "".join(f"{text}\n" for text in texts)
