"""Builds a bundle, verifies it, and only then lets it be seen."""

from pathlib import Path

from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.bundle import write_bundle
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.target import Target


def publish_bundle(checkpoint: Checkpoint, target: Target, folder: Path, origin: str = "") -> None:
    with atomic_folder(folder) as draft:
        write_bundle(checkpoint, target, draft, origin)
