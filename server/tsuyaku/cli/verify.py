"""`tsuyaku verify`."""

from pathlib import Path

from tsuyaku.errors import ModelError
from tsuyaku.terminal.options import DeviceOption, ModelOption, PrecisionOption
from tsuyaku.terminal.progress import progress_bar

COLOURS = {"passed": "green", "failed": "bold red", "skipped": "yellow"}


def verify(
    model: ModelOption = None, device: DeviceOption = "auto", precision: PrecisionOption = None
) -> None:
    """Check a model's files and graphs. A bundle for CUDA can be checked with no GPU."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from tsuyaku.loading.cache import cached_bundle
    from tsuyaku.loading.placement import choose_placement
    from tsuyaku.loading.sources import locate
    from tsuyaku.loading.verification import verify_bundle
    from tsuyaku_export.bundle import read_manifest

    source = locate(model or None)
    folder = Path(source)
    manifest = read_manifest(folder)
    # A bundle is checked as it is, even on a machine that would rebuild its graphs to translate.
    if manifest is None or (precision and precision.lower() != manifest.target.precision):
        folder = cached_bundle(source, choose_placement(device, precision, None).target)
        manifest = read_manifest(folder)
        assert manifest is not None
    gpus = choose_placement(device, None, None).gpus
    gpu = gpus[0] if gpus and manifest.target.device == "cuda" else None

    with progress_bar("Verifying", None):
        checks = list(verify_bundle(folder, manifest, gpu))
    print(f"{folder}: {manifest.target}, run on {'the CPU' if gpu is None else f'GPU {gpu}'}")
    table = Table("Check", "Outcome", Column("Detail", overflow="fold"), box=None, pad_edge=False)
    for check in checks:
        table.add_row(check.name, Text(check.outcome, COLOURS[check.outcome]), Text(check.detail))
    Console().print(table)
    if failed := [check.name for check in checks if check.outcome == "failed"]:
        raise ModelError(f"verification failed: {', '.join(failed)}")
