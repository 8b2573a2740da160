"""Folders that appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `destination` if the block succeeds."""
    destination = destination.resolve()
    draft = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}")
    replaced = draft.with_name(f"{draft.name}.old")
    draft.mkdir(parents=True)
    try:
        yield draft
        if destination.exists():
            destination.rename(replaced)
        draft.rename(destination)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
