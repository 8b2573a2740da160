"""Bundles that were exported on first use, kept for the next."""

import hashlib
import os
import sys
from pathlib import Path

from tsuyaku.errors import ModelError
from tsuyaku_export.bundle import check_files, read_manifest
from tsuyaku_export.target import GRAPH_VERSION, Target


def cache_folder() -> Path:
    if chosen := os.environ.get("TSUYAKU_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tsuyaku"


def cached_bundle(source: str | Path, target: Target) -> Path:
    """The bundle of that source, exported now if it is absent, damaged or out of date."""
    path = Path(source)
    place = str(path.resolve() if path.exists() else source)
    folder = cache_folder() / f"{path.name[:64]}-{_digest(place)}-{target}-v{GRAPH_VERSION}"
    origin = _fingerprint(path)
    if _is_sound(folder, origin):
        return folder

    # Imported here because every later start goes without them.
    from filelock import FileLock

    from tsuyaku.loading.publishing import publish_bundle
    from tsuyaku_export.importers import read_source

    checkpoint = read_source(source)
    if sys.stderr and sys.stderr.isatty():
        print(f"Exporting {source} for {target}, once, to {folder}", file=sys.stderr)
    with FileLock(f"{folder}.lock"):  # another process may be exporting the same
        if not _is_sound(folder, origin):
            publish_bundle(checkpoint, target, folder, origin)
    return folder


def _is_sound(folder: Path, origin: str) -> bool:
    try:
        manifest = read_manifest(folder)
        if manifest is None or manifest.origin != origin:
            return False
        check_files(folder, manifest, weights=False)
    except ModelError:
        return False
    return True


def _fingerprint(source: Path) -> str:
    """Changes when a folder's files do. A name on the hub is not looked up again."""
    files = sorted(path for path in source.glob("*") if path.is_file())
    return _digest(
        repr([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    )


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
