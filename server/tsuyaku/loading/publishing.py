"""Builds a bundle, verifies it, and only then moves it into place."""

from pathlib import Path

from tsuyaku.engine.runtime import Graphs
from tsuyaku.errors import ModelError
from tsuyaku.loading.screening import calibrate_screen
from tsuyaku.loading.verification import Check, verify_quickly
from tsuyaku_export.atomic import atomic_folder
from tsuyaku_export.bundle import graph_files, write_graph, write_graphs, write_manifest
from tsuyaku_export.checkpoint import Checkpoint, write_checkpoint
from tsuyaku_export.graphs.builder import streaming_matrices_to
from tsuyaku_export.graphs.cpu.screen import Screen, build_screen
from tsuyaku_export.target import Target


def publish_bundle(
    checkpoint: Checkpoint, target: Target, folder: Path, origin: str = ""
) -> list[Check]:
    """Returns the checks that had to be skipped. If one fails, `folder` stays as it was."""
    with atomic_folder(folder) as draft:
        write_checkpoint(checkpoint, draft)
        write_graphs(checkpoint, target, draft)
        skipped = require_sound(graph_files(draft), checkpoint, target)
        if screen := calibrate_screen(checkpoint, target, graph_files(draft)):
            write_screen(checkpoint, target, screen, draft)
        write_manifest(target, draft, origin)
    return skipped


def write_screen(checkpoint: Checkpoint, target: Target, screen: Screen, folder: Path) -> None:
    with streaming_matrices_to(folder):
        graph = build_screen(checkpoint, target, screen)
    write_graph(graph, folder, "screen")


def require_sound(graphs: Graphs, checkpoint: Checkpoint, target: Target) -> list[Check]:
    """Raises if a quick check fails, and returns those that had to be skipped."""
    checks = list(verify_quickly(graphs, checkpoint, target))
    for check in checks:
        if check.outcome == "failed":
            raise ModelError(
                f"the graphs for {target} were not published, since they failed a check: "
                f"{check.name}: {check.detail}"
            )
    return [check for check in checks if check.outcome == "skipped"]
