"""Translates a file, given by its path or as bytes."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, FileLimits, SourceFile
from tsuyaku.files.formats import FORMATS, choose_format, extract, format_of_xml
from tsuyaku.files.jobs.backend import Backend, ModelLister, resolve_languages
from tsuyaku.files.jobs.batches import ExtractQueue, Progress
from tsuyaku.files.jobs.job import FileJob
from tsuyaku.files.output import is_replaced, journal_path, open_output
from tsuyaku.files.tracking.update import Locks, Update, is_tracked
from tsuyaku.files.writing import FileWarning, PartWriter
from tsuyaku.messages import Translation, TranslationOptions


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """The keywords that `translate_file` takes besides those of TranslationOptions."""

    format: str | None = None  # by default, the one that the suffix stands for
    encoding: str | None = None  # by default, the declared one, or else a guess
    columns: Sequence[str] = ()  # of a table; "title=title_de" writes to another column
    exclude: Sequence[str] = ()  # shell patterns of a catalogue's keys to leave out
    overwrite: bool = False  # replace an existing output rather than bring it up to date
    prune: bool = False  # remove the entries that the source no longer has
    limits: FileLimits = field(default_factory=FileLimits)


def translate_file(
    backend: Backend,
    source: str | Path,
    output: str | Path,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> list[FileWarning]:
    """Writes `output` whole or not at all. The keywords are FileOptions' and TranslationOptions'.

    A long job that was stopped resumes where it was.
    """
    source, output = Path(source), Path(output)
    file_options, translation_options = _divide(options)
    warnings: list[FileWarning] = []
    with ExitStack() as stack:
        job = stack.enter_context(FileJob(backend, journal_path(output)))
        file = stack.enter_context(
            open_source(source, output, backend, file_options, translation_options)
        )
        if is_tracked(file, source, output):
            update = plan_update(file, output, stack.enter_context(Locks()), file_options)
            update.write(job, translation_options, warnings.append, progress)
        else:
            writer = PartWriter(file, stack.enter_context(open_output(output)), warnings.append)
            translate_parts(job, file, translation_options, writer.write, progress)
    return warnings


def plan_update(file: SourceFile, output: Path, locks: Locks, options: FileOptions) -> Update:
    return Update(file, output, locks.of(output), overwrite=options.overwrite, prune=options.prune)


def translate_bytes(
    backend: Backend, data: bytes, name: str, *, progress: Progress | None = None, **options: Any
) -> tuple[bytes, list[FileWarning]]:
    """As `translate_file`, in memory. The arguments are those of `open_bytes`."""
    file, translation_options = open_bytes(backend, data, name, **options)
    destination = BytesIO()
    warnings: list[FileWarning] = []
    writer = PartWriter(file, destination, warnings.append)
    translate_parts(FileJob(backend), file, translation_options, writer.write, progress)
    return destination.getvalue(), warnings


def open_bytes(
    backend: ModelLister, data: bytes, name: str, *, existing: bytes | None = None, **options: Any
) -> tuple[SourceFile, TranslationOptions]:
    """`name` gives the suffix, and is never opened.

    `existing` is an earlier translation of a catalogue, to which only what is missing is added.
    """
    file_options, translation_options = _divide(options)
    file = describe_source(BytesIO(data), name, backend, file_options, translation_options)
    if FORMATS[file.format].needs_disk:
        reason = f"{file.format.title()} is translated only from a file on disk"
        raise InvalidRequestError(reason, file=name)
    if len(data) > file.limits.max_bytes:
        reason = f"a file may hold {file.limits.max_bytes:,} bytes at most"
        raise InvalidRequestError(reason, file=name)
    if existing and _merges(file, file_options):
        _attach_existing(file, BytesIO(existing), "the output")
    return file, translation_options


@contextmanager
def open_source(
    source: Path,
    output: Path | None,
    backend: ModelLister,
    file_options: FileOptions,
    options: TranslationOptions,
) -> Iterator[SourceFile]:
    """The file, with the earlier translation in `output` if it is to be merged with that."""
    # Unbuffered, a read from a pipe gives what has arrived, so that each line gets its answer.
    with source.open("rb", buffering=0) as stream:
        file = describe_source(stream, str(source), backend, file_options, options)
        if not (output and output.exists() and output.samefile(source)):
            merge_with_output(file, output, file_options)
        yield file


def describe_source(
    stream: IO[bytes],
    name: str,
    backend: ModelLister,
    file_options: FileOptions,
    options: TranslationOptions,
) -> SourceFile:
    format = choose_format(file_options.format, name)
    source_language, target_language = resolve_languages(backend, options)
    columns = [name.partition("=") for name in file_options.columns]
    file = SourceFile(
        stream=stream,
        name=name,
        format=format,
        encoding=file_options.encoding,
        source_language=source_language,
        target_language=target_language,
        split_sentences=options.split_sentences,
        columns=[name for name, _, _ in columns],
        new_columns={name: new for name, _, new in columns if new},
        exclude=file_options.exclude,
        limits=file_options.limits,
    )
    if format == "xml" and not file_options.format:
        file.format = format_of_xml(file.head)
    return file


def merge_with_output(file: SourceFile, output: Path | None, file_options: FileOptions) -> None:
    """Keeps what people have written in an existing catalogue."""
    if output and output.exists() and is_replaced(output) and _merges(file, file_options):
        _attach_existing(file, BytesIO(output.read_bytes()), str(output))


def translate_parts(
    job: FileJob,
    file: SourceFile,
    options: TranslationOptions,
    deliver: Callable[[Extract, list[Translation]], None],
    progress: Progress | None = None,
) -> None:
    """Hands over each part of the file with its translations, in order."""
    with file.naming_errors(), ExtractQueue(job, options, deliver, progress) as queue:
        file.on_pause = queue.finish  # so that slow input never holds back finished output
        for part in extract(file):
            queue.add(part)


def _divide(options: dict[str, Any]) -> tuple[FileOptions, TranslationOptions]:
    for name in ("columns", "exclude"):
        if isinstance(options.get(name), str):  # which would be taken letter by letter
            raise InvalidRequestError(f"{name} must be a list of strings, not one string")
    names = {each.name for each in fields(FileOptions)}
    for_file = {name: value for name, value in options.items() if name in names and value}
    others = {name: value for name, value in options.items() if name not in names}
    return FileOptions(**for_file), TranslationOptions(**others)


def _merges(file: SourceFile, file_options: FileOptions) -> bool:
    return FORMATS[file.format].is_catalogue and not file_options.overwrite


def _attach_existing(file: SourceFile, stream: IO[bytes], name: str) -> None:
    # The user's encoding is that of the input. Outputs are UTF-8, unless they say otherwise.
    existing = replace(file, stream=stream, name=name, encoding=None)
    if existing.head.removeprefix(codecs.BOM_UTF8).strip():
        file.existing = existing
