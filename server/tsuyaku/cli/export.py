"""`tsuyaku export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tsuyaku.errors import TsuyakuError
from tsuyaku.terminal.options import PrecisionOption
from tsuyaku.terminal.progress import progress_bar


def export(
    source: Annotated[str, Argument(help="A checkpoint, bundle, Hugging Face folder or hub name.")],
    output: Annotated[
        Path, Option(help="The bundle's folder: new, empty, or a bundle to replace.")
    ],
    device: Annotated[str, Option(help="auto, cpu or cuda. Exporting needs no GPU.")] = "auto",
    precision: PrecisionOption = None,
) -> None:
    """Build a model's ONNX graphs, verify them, and write a bundle."""
    from tsuyaku.loading.placement import choose_placement, choose_target
    from tsuyaku.loading.publishing import publish_bundle
    from tsuyaku_export.importers import read_source

    _check_replaceable(output)
    if device == "cuda" or (device == "auto" and precision in ("fp16", "bf16")):
        target = choose_target("cuda", precision)
    else:
        target = choose_placement(device, precision, None).target
    with progress_bar(f"Exporting {source}", None):
        skipped = publish_bundle(read_source(source), target, output)
    for check in skipped:
        print(f"Not checked: {check.name}: {check.detail}")
    print(f"Wrote {output} for {target}")


def _check_replaceable(folder: Path) -> None:
    from tsuyaku_export.bundle import MANIFEST_FILE
    from tsuyaku_export.checkpoint import read_json, reading

    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if MANIFEST_FILE in present:
        with reading(folder / MANIFEST_FILE) as path:
            present -= {MANIFEST_FILE, *read_json(path)["files"]}
    if present:
        raise TsuyakuError(
            f"{folder} holds {min(present)}, which is no part of a bundle: choose another folder"
        )
