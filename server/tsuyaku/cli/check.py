"""`tsuyaku translate --check`: says what a run would change. It needs no model."""

from dataclasses import replace

from tsuyaku.cli.main import describe_os_error
from tsuyaku.cli.report import printable
from tsuyaku.errors import InvalidRequestError, TsuyakuError
from tsuyaku.files.folders import Plan
from tsuyaku.files.tracking.tracker import Status
from tsuyaku.files.tracking.update import Locks, is_tracked, plan_copy
from tsuyaku.files.translation import FileOptions, open_source, plan_update
from tsuyaku.messages import AUTO, ModelInfo, TranslationOptions


class _NoModels:
    def list_models(self) -> list[ModelInfo]:
        raise InvalidRequestError("--check needs --to")


def check_files(plan: Plan, file_options: FileOptions, options: TranslationOptions) -> None:
    """Prints a line for each problem, and raises if there is any."""
    locks, problems = Locks(), 0
    for source, output, language in plan.tasks:
        if not (source and output and language):
            raise InvalidRequestError("--check needs --input, --output and --to")
        each = replace(
            options, source_language=options.source_language or AUTO, target_language=language
        )
        try:
            with open_source(source, output, _NoModels(), file_options, each) as file:
                lines = [] if output.exists() else [f"{output}: {Status.MISSING}"]
                if not lines and is_tracked(file, source, output):
                    findings = plan_update(file, output, locks, file_options).findings
                    lines = [
                        f"{output}, {key}: {status}"
                        for status, key, _ in findings
                        if status is not Status.KEPT
                    ]
        except (InvalidRequestError, OSError) as error:
            lines = [describe_os_error(error) if isinstance(error, OSError) else str(error)]
        problems += len(lines)
        print(*map(printable, lines), sep="\n", end="\n" * bool(lines))
    for source, output, _ in plan.copies:
        assert source and output
        if (status := plan_copy(source, output, locks.of(output))) is not Status.KEPT:
            problems += 1
            print(printable(f"{output}: {status}"))
    if problems:
        raise TsuyakuError(f"the translations are not current: {problems:,} to put right")
