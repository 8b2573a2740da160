"""`tsuyaku export`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tsuyaku.errors import TsuyakuError
from tsuyaku.terminal.options import PrecisionOption
from tsuyaku.terminal.progress import progress_bar

if TYPE_CHECKING:
    from tsuyaku_export.checkpoint import Checkpoint
    from tsuyaku_export.target import Target


class ExportFormat(StrEnum):
    BUNDLE = "bundle"
    HUGGINGFACE = "huggingface"


def export(
    source: Annotated[str, Argument(help="A checkpoint, bundle, Hugging Face folder or hub name.")],
    output: Annotated[
        Path, Option(help="The folder to write: new, empty, or an earlier export to replace.")
    ],
    format: Annotated[
        ExportFormat, Option(help="A bundle for tsuyaku, or a folder for transformers.")
    ] = ExportFormat.BUNDLE,
    device: Annotated[str, Option(help="auto, cpu or cuda. Exporting needs no GPU.")] = "auto",
    precision: PrecisionOption = None,
) -> None:
    """Write a bundle with verified ONNX graphs, or a Hugging Face folder."""
    from tsuyaku.loading.model import licence_notice
    from tsuyaku_export.importers import read_source

    is_bundle = format is ExportFormat.BUNDLE
    if not is_bundle and (device != "auto" or precision):
        raise TsuyakuError("--device and --precision are for bundles, not for --format huggingface")
    _check_replaceable(output, format)
    target = _choose_target(device, precision) if is_bundle else None
    with progress_bar(f"Exporting {source}", None):
        checkpoint = read_source(source)
        if target:
            report = _write_bundle(checkpoint, target, output)
        else:
            report = _write_huggingface(checkpoint, output)
    print(*report, sep="\n")
    if notice := licence_notice(source, checkpoint.config):
        print(notice, file=sys.stderr)


def _choose_target(device: str, precision: str | None) -> "Target":
    from tsuyaku.loading.placement import choose_placement, choose_target

    if device == "cuda" or (device == "auto" and precision in ("fp16", "bf16")):
        return choose_target("cuda", precision)
    return choose_placement(device, precision, None).target


def _write_bundle(checkpoint: "Checkpoint", target: "Target", output: Path) -> list[str]:
    from tsuyaku.loading.publishing import publish_bundle

    skipped = publish_bundle(checkpoint, target, output)
    notes = [f"Not checked: {check.name}: {check.detail}" for check in skipped]
    return [*notes, f"Wrote {output} for {target}"]


def _write_huggingface(checkpoint: "Checkpoint", output: Path) -> list[str]:
    from tsuyaku_export.atomic import atomic_folder
    from tsuyaku_export.exporters import write_huggingface

    with atomic_folder(output) as draft:
        model_class = write_huggingface(checkpoint, draft)
    return [f"Wrote {output} for transformers, as a {model_class}"]


def _check_replaceable(folder: Path, format: ExportFormat) -> None:
    """Only files that an earlier export of the same format wrote may be lost."""
    from tsuyaku_export.bundle import MANIFEST_FILE
    from tsuyaku_export.checkpoint import read_json, reading
    from tsuyaku_export.exporters import exported_files

    if folder.is_file():
        raise TsuyakuError(f"{folder} is a file: --output names a folder")
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if format is ExportFormat.HUGGINGFACE:
        present -= exported_files(folder)
    elif MANIFEST_FILE in present:
        with reading(folder / MANIFEST_FILE) as path:
            present -= {MANIFEST_FILE, *read_json(path)["files"]}
    if present:
        whole = "a bundle" if format is ExportFormat.BUNDLE else "an earlier export"
        raise TsuyakuError(
            f"{folder} holds {min(present)}, which is no part of {whole}: choose another folder"
        )
