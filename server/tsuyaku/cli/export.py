"""`tsuyaku export`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tsuyaku.errors import TsuyakuError
from tsuyaku.terminal.options import MODEL_SOURCES, PrecisionOption
from tsuyaku.terminal.progress import progress_bar

if TYPE_CHECKING:
    from tsuyaku_export.checkpoint import Checkpoint
    from tsuyaku_export.target import Target


class ExportFormat(StrEnum):
    BUNDLE = "bundle"
    HUGGINGFACE = "huggingface"
    MARIAN = "marian"


def export(
    source: Annotated[str, Argument(help=f"{MODEL_SOURCES}.")],
    output: Annotated[
        Path, Option(help="The folder to write: new, empty, or an earlier export to replace.")
    ],
    format: Annotated[
        ExportFormat, Option(help="For tsuyaku, for transformers, or for Firefox's engines.")
    ] = ExportFormat.BUNDLE,
    device: Annotated[str, Option(help="auto, cpu or cuda. Exporting needs no GPU.")] = "auto",
    precision: PrecisionOption = None,
) -> None:
    """Write a bundle with verified ONNX graphs, a Hugging Face folder, or Firefox's files."""
    from tsuyaku.loading.model import licence_notice
    from tsuyaku.loading.sources import locate
    from tsuyaku_export.importers import read_source

    write: Callable[[Checkpoint, Path], list[str]]
    if format is ExportFormat.BUNDLE:
        write = partial(_write_bundle, _choose_target(device, precision))
    elif format is ExportFormat.MARIAN:
        if device != "auto" or precision not in (None, "int8", "fp32"):
            raise TsuyakuError(
                "--format marian takes no --device, and a --precision of int8 or fp32"
            )
        write = partial(_write_marian, precision != "fp32")
    elif device != "auto" or precision:
        raise TsuyakuError("--device and --precision are for bundles, not for --format huggingface")
    else:
        write = _write_huggingface
    _check_replaceable(output, format)
    place = locate(source)
    with progress_bar(f"Exporting {source}", None):
        checkpoint = read_source(place)
        report = write(checkpoint, output)
    print(*report, sep="\n")
    if notice := licence_notice(source, checkpoint.config):
        print(notice, file=sys.stderr)


def _choose_target(device: str, precision: str | None) -> "Target":
    from tsuyaku.loading.placement import choose_placement, choose_target

    if device == "cuda" or (device == "auto" and precision in ("fp16", "bf16")):
        return choose_target("cuda", precision)
    return choose_placement(device, precision, None).target


def _write_bundle(target: "Target", checkpoint: "Checkpoint", output: Path) -> list[str]:
    from tsuyaku.loading.publishing import publish_bundle

    skipped = publish_bundle(checkpoint, target, output)
    notes = [f"Not checked: {check.name}: {check.detail}" for check in skipped]
    return [*notes, f"Wrote {output} for {target}"]


def _write_huggingface(checkpoint: "Checkpoint", output: Path) -> list[str]:
    from tsuyaku_export.atomic import atomic_folder
    from tsuyaku_export.exporters.huggingface import write_huggingface

    with atomic_folder(output) as draft:
        model_class = write_huggingface(checkpoint, draft)
    return [f"Wrote {output} for transformers, as a {model_class}"]


def _write_marian(int8: bool, checkpoint: "Checkpoint", output: Path) -> list[str]:
    from tsuyaku.loading.input_peaks import measure_input_peaks
    from tsuyaku_export.atomic import atomic_folder
    from tsuyaku_export.exporters.marian import check_marian, write_marian

    check_marian(checkpoint, int8=int8)
    peaks = measure_input_peaks(checkpoint) if int8 else None
    with atomic_folder(output) as draft:
        name = write_marian(checkpoint, draft, peaks).name
    return [f"Wrote {output / name} for Firefox's engines"]


def _check_replaceable(folder: Path, format: ExportFormat) -> None:
    """Only files that an earlier export wrote may be lost."""
    from tsuyaku_export.bundle import MANIFEST_FILE
    from tsuyaku_export.checkpoint import read_json, reading
    from tsuyaku_export.exporters.record import exported_files

    if folder.is_file():
        raise TsuyakuError(f"{folder} is a file: --output names a folder")
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if format is not ExportFormat.BUNDLE:
        present -= exported_files(folder)
    elif MANIFEST_FILE in present:
        with reading(folder / MANIFEST_FILE) as path:
            present -= {MANIFEST_FILE, *read_json(path)["files"]}
    if present:
        whole = "a bundle" if format is ExportFormat.BUNDLE else "an earlier export"
        raise TsuyakuError(
            f"{folder} holds {min(present)}, which is no part of {whole}: choose another folder"
        )
