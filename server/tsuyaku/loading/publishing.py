"""Builds a bundle, verifies it, and only then lets it be seen."""

from pathlib import Path

from tsuyaku.errors import ModelError
from tsuyaku.loading.verification import Check, verify_quickly
from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.bundle import write_bundle
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.target import Target


def publish_bundle(
    checkpoint: Checkpoint, target: Target, folder: Path, origin: str = ""
) -> list[Check]:
    """Returns the checks that had to be skipped. If one fails, `folder` stays as it was."""
    with atomic_folder(folder) as draft:
        write_bundle(checkpoint, target, draft, origin)
        checks = list(verify_quickly(draft, checkpoint, target))
        for check in checks:
            if check.outcome == "failed":
                raise ModelError(
                    f"the graphs for {target} were not published, since they failed a check: "
                    f"{check.name}: {check.detail}"
                )
    return [check for check in checks if check.outcome == "skipped"]
