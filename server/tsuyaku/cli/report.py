"""What `translate` prints besides translations: warnings and failures."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from tsuyaku.errors import TsuyakuError, describe_place
from tsuyaku.files.tracking.tracker import Finding, Status, summarise
from tsuyaku.files.writing import FileWarning

SHOWN_WARNINGS = 10
SHOWN_FILES = 10
QUOTED_CHARACTERS = 100


class Report:
    """Prints to standard error as things happen, and decides the exit status at the end."""

    def __init__(self, *, fail_on_warning: bool, shows_warnings: bool) -> None:
        self._fail_on_warning = fail_on_warning
        self._shows_warnings = shows_warnings
        self._warnings: Counter[str] = Counter()
        self._failures = 0
        self._statuses: Counter[Status] = Counter()

    def warn(self, file_name: str, warning: FileWarning) -> None:
        name = warning.warning.replace("_", " ")
        self._warnings[name] += 1
        has_room = self._shows_warnings and self._warnings.total() <= SHOWN_WARNINGS
        if has_room or self._fail_on_warning:
            place = ", ".join(filter(None, [file_name, describe_place(warning.line, warning.key)]))
            sentence = " ".join(warning.sentence.split())
            quote = repr(sentence[:QUOTED_CHARACTERS]) + "..." * (len(sentence) > QUOTED_CHARACTERS)
            say(": ".join(filter(None, ["warning", place, name, quote])))

    def count(self, output: Path, findings: Iterable[Finding]) -> None:
        """Shows each wording of a person's that the output no longer has."""
        for status, key, replaced in findings:
            self._statuses[status] += bool(key)
            if replaced:
                say(f"replaced: {', '.join(filter(None, [str(output), key]))}: {replaced!r}")

    def fail(self, message: str) -> None:
        self._failures += 1
        say(f"error: {message}")

    def skip(self, paths: Sequence[Path]) -> None:
        if paths:
            more = f" and {len(paths) - SHOWN_FILES} more" if len(paths) > SHOWN_FILES else ""
            names = ", ".join(map(str, paths[:SHOWN_FILES]))
            say(f"Left out (other formats, tables with no --column, outputs): {names}{more}")

    def finish(self, files: int) -> None:
        counts = ", ".join(f"{name} ({count})" for name, count in self._warnings.most_common())
        if (
            self._warnings.total() > SHOWN_WARNINGS
            and self._shows_warnings
            and not self._fail_on_warning
        ):
            say(f"warning: in all, {counts}; --json shows each")
        if self._statuses:
            say(summarise(self._statuses))
        if self._failures:
            raise TsuyakuError(f"{self._failures} of {files} files could not be translated")
        if self._warnings and self._fail_on_warning:
            raise TsuyakuError(f"the output was written, with warnings: {counts}")


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def printable(message: str) -> str:
    """A file's name or key may hold control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
