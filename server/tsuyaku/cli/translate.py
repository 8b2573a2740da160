"""`tsuyaku translate`."""

import gc
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tsuyaku.cli import backend as shared
from tsuyaku.cli.check import check_files
from tsuyaku.cli.report import Report, say
from tsuyaku.cli.run import TranslateCommand
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.folders import FileTask, Plan, plan_files
from tsuyaku.files.formats import FORMATS, choose_format
from tsuyaku.files.jobs.job import FileJob
from tsuyaku.files.translation import FileOptions
from tsuyaku.messages import TranslationOptions

# A parsed file is many long-lived objects, which each full garbage collection walks again.
OBJECTS_BETWEEN_COLLECTIONS = 50_000

_files = partial(Option, rich_help_panel="Files")


@shared.with_shared_options(without=["target_language"])
def translate(
    texts: Annotated[
        list[str] | None,
        Argument(
            metavar="TEXT",
            show_default=False,
            help="With neither TEXT nor --input, standard input is read.",
        ),
    ] = None,
    *,
    inputs: Annotated[
        list[Path] | None, _files("--input", "-i", help="A file or a folder. May be repeated.")
    ] = None,
    output: Annotated[
        str | None,
        _files(
            "--output",
            "-o",
            metavar="PATH",
            help="A file or a folder; {lang} stands for each --to. Written whole or not at all.",
        ),
    ] = None,
    format: Annotated[
        str | None, _files(help=f"{', '.join(FORMATS)}.", show_default="by the file's suffix")
    ] = None,
    encoding: shared.EncodingOption = None,
    columns: Annotated[
        list[str] | None,
        _files("--column", metavar="NAME[=NEW]", help="A table's column. May be repeated."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        _files(metavar="PATTERN", help="A catalogue's keys to leave out. May be repeated."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        _files(metavar="PATTERN", help="A folder's files to leave out. May be repeated."),
    ] = None,
    overwrite: Annotated[
        bool, _files("--overwrite", help="Replace an output, rather than bring it up to date.")
    ] = False,
    prune: Annotated[
        bool, _files("--prune", help="Remove the entries that the source no longer has.")
    ] = False,
    check: Annotated[
        bool, _files("--check", help="Write nothing. List what is out of date, and exit with 1.")
    ] = False,
    ray: Annotated[
        str | None,
        _files(metavar="ADDRESS", help="Share the work on a Ray cluster: HOST:PORT, or auto."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="One object a line, with score and warnings.")
    ] = False,
    fail_on_warning: Annotated[
        bool, Option("--fail-on-warning", help="Show every warning, and exit with 1 after any.")
    ] = False,
    languages: Annotated[
        list[str] | None,
        Option("--to", help="The target language. May be repeated.", rich_help_panel="Translation"),
    ] = None,
    glossary: shared.GlossaryOption = None,
    backend_options: shared.BackendOptions,
    options: TranslationOptions,
) -> None:
    """Translate texts, files, folders or standard input."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if (options.alternatives or options.alignments) and not as_json:
        raise InvalidRequestError("--alternatives and --alignments need --json")
    file_options = FileOptions(
        format=format,
        encoding=encoding,
        columns=columns or (),
        exclude=exclude or (),
        overwrite=overwrite,
        prune=prune,
    )
    texts = [_decode_argument(text) for text in texts or ()]
    plan = _plan(texts, inputs or [], output, languages or [], file_options, skip or [])
    if check:
        return check_files(plan, file_options, options)
    if ray:
        _check_ray(plan, backend_options)
    targets = list(dict.fromkeys(task.language for task in plan.tasks))
    settings = shared.with_default_models(backend_options, options.source_language, targets)
    # Beside a cluster, the model here only checks the options, and this machine may have no GPU.
    local = replace(settings, device="cpu", precision=None, threads=1) if ray else settings
    report = Report(fail_on_warning=fail_on_warning, shows_warnings=not as_json)
    with shared.open_backend(local) as backend, FileJob(backend, plan.journal) as job:
        by_language = {}
        for language in targets:
            each = shared.with_glossary(
                replace(options, target_language=language), glossary, backend
            )
            backend.submit([], each).result()  # a wrong option is told before any input is awaited
            by_language[language] = each
        run = TranslateCommand(
            job=job, options=by_language, file_options=file_options, as_json=as_json, report=report
        )
        if job.is_resumed:
            say(f"Resuming from {plan.journal}")
        report.skip(plan.skipped)
        if ray:
            run.translate_on_ray(plan, ray, settings)
        if texts:
            for task in plan.tasks:
                run.translate_texts(texts, task)
        else:
            run.translate_files(plan)
        report.finish(len(plan.tasks))  # inside the job, whose journal a failure must keep


def _plan(
    texts: Sequence[str],
    inputs: Sequence[Path],
    output: str | None,
    languages: Sequence[str],
    file_options: FileOptions,
    skip: Sequence[str],
) -> Plan:
    """Finds the mistakes that need no model, which takes a while to load."""
    if texts and inputs:
        raise InvalidRequestError("give either TEXT or --input, not both")
    inputs = [] if inputs == [Path("-")] else inputs
    output = None if output == "-" else output
    for text in texts:
        if ("." in text or "/" in text) and text.strip("./") and os.path.exists(text):  # noqa: PTH110
            say(f"Translating the name {text!r}. For what it holds, use --input {text}")
    if texts and languages and not output:
        return Plan([FileTask(None, None, language) for language in languages])
    plan = plan_files(inputs, output, languages, file_options, skip)
    source = plan.tasks[0].source if len(inputs) == 1 and not inputs[0].is_dir() else None
    choose_format(file_options.format, str(source or ""))
    if source:
        source.stat()
    return plan


def _check_ray(plan: Plan, settings: shared.BackendOptions) -> None:
    if settings.server:
        raise InvalidRequestError("give either --ray or --server, not both")
    if not plan.journal or not all(task.source and task.source.is_file() for task in plan.tasks):
        raise InvalidRequestError("--ray needs --input and --output to be files or folders")


def _decode_argument(text: str) -> str:
    """In an ASCII locale, Python hands over the bytes of other characters as surrogates."""
    return text.encode(errors="surrogateescape").decode(errors="replace")
