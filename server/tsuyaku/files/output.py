"""Where translations are written."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from tsuyaku.errors import InvalidRequestError
from tsuyaku_export.atomic import atomic_file

JOURNAL_SUFFIX = ".tsuyaku-resume"

_DESCRIPTOR = re.compile(r"/(?:dev|proc/[^/]+)/fd/(\d+)")
_MAX_LINKS = 40


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, a pipe, or a file that takes its place only if the block succeeds."""
    if path is None:
        yield sys.stdout.buffer
    elif (descriptor := _descriptor(path)) is not None:
        # Opening /dev/stdout by name would truncate the log that it is appended to.
        with os.fdopen(os.dup(descriptor), "wb") as file:
            yield file
    elif not is_replaced(path):
        with path.open("wb") as file:
            yield file
    elif not path.parent.is_dir():
        raise InvalidRequestError(f"{path.parent} is not a folder")
    else:
        with atomic_file(path) as draft, draft.open("wb") as file:
            yield file


def is_replaced(path: Path) -> bool:
    """Whether it is an ordinary file, or a new one. A pipe or a device is written in place."""
    return _descriptor(path) is None and (path.is_file() or not path.exists())


def journal_path(output: Path | None) -> Path | None:
    """Where a long job keeps what it has done."""
    if output is None or not is_replaced(output):
        return None
    return output.with_name(output.name[-70:] + JOURNAL_SUFFIX)


def _descriptor(path: Path) -> int | None:
    """The open file descriptor that a path such as /dev/stdout leads to."""
    for _ in range(_MAX_LINKS):
        path = path.parent.resolve() / path.name
        if match := _DESCRIPTOR.fullmatch(str(path)):
            return int(match[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
