"""Bundles that were exported on first use, and which bundles have passed their checksums."""

import hashlib
import os
import sys
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from tsuyaku.errors import ModelError
from tsuyaku_export.bundle import Manifest, check_files, read_manifest
from tsuyaku_export.checkpoint import FORMAT_VERSION, Checkpoint
from tsuyaku_export.errors import HubError
from tsuyaku_export.target import GRAPH_VERSION, Target

ALWAYS_CHECKED_BYTES = 2**22  # so small a bundle is checked in a few milliseconds


def cache_folder() -> Path:
    if chosen := os.environ.get("TSUYAKU_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tsuyaku"


def cached_bundle(source: str | Path, target: Target) -> Path:
    """The bundle of that source, exported now if it is absent, damaged or out of date."""
    folder = cache_folder() / f"{_entry_name(source)}-{target}-v{GRAPH_VERSION}"
    origin = _origin(Path(source))
    if _is_sound(folder, origin):
        return folder

    # Imported here because every later start goes without them.
    from filelock import FileLock

    from tsuyaku.loading.publishing import publish_bundle

    checkpoint = _read_source_or_older_entry(source)
    if sys.stderr and sys.stderr.isatty():
        print(f"Exporting {source} for {target}, once, to {folder}", file=sys.stderr)
    with FileLock(f"{folder}.lock"):  # another process may be exporting the same
        if not _is_sound(folder, origin):
            publish_bundle(checkpoint, target, folder, origin)
            _record_as_checked(folder, _file_states(folder))
    return folder


def is_exported(source: str | Path) -> bool:
    """Whether the cache has a bundle of it, from which any other can be built with no network."""
    return bool(_entries(source))


def check_bundle(folder: Path, manifest: Manifest) -> None:
    """Checks the files that translating reads, unless none has changed since they last passed."""
    states = _file_states(folder)
    with suppress(OSError):
        if _record_path(folder).read_bytes() == states:
            return
    check_files(folder, manifest, weights=False)
    if sum(record.size for record in manifest.files.values()) > ALWAYS_CHECKED_BYTES:
        _record_as_checked(folder, states)


def _file_states(folder: Path) -> bytes:
    """Any write to a file changes its ctime, which no copying tool can set."""
    state = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
    return ascii([(path.name, state(path.stat())) for path in _files(folder)]).encode()


def _record_path(folder: Path) -> Path:
    return cache_folder() / "checked" / _digest(str(folder.resolve()))


def _record_as_checked(folder: Path, states: bytes) -> None:
    with suppress(OSError):  # then the next start checks again
        _record_path(folder).parent.mkdir(parents=True, exist_ok=True)
        _record_path(folder).write_bytes(states)


def _is_sound(folder: Path, origin: str) -> bool:
    try:
        manifest = read_manifest(folder)
        if manifest is None or manifest.origin != origin:
            return False
        check_bundle(folder, manifest)
    except (ModelError, FileNotFoundError):  # another process may be replacing it
        return False
    return True


def _read_source_or_older_entry(source: str | Path) -> Checkpoint:
    """A name on the hub that has opened once needs no network, even after an upgrade."""
    from tsuyaku_export.importers import read_source

    try:
        return read_source(source)
    except HubError:
        for entry in _entries(source):
            with suppress(ModelError):
                return read_source(entry)
        raise


def _entries(source: str | Path) -> list[Path]:
    return sorted(cache_folder().glob(f"{_entry_name(source)}-*/"))


def _entry_name(source: str | Path) -> str:
    path = Path(source)
    return f"{path.name[:64]}-{_digest(str(path.resolve() if path.exists() else source))}"


def _origin(source: Path) -> str:
    """Changes when a folder's files do. A name on the hub is not looked up again."""
    files = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in _files(source)]
    return _digest(repr((FORMAT_VERSION, files)))


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file())


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
