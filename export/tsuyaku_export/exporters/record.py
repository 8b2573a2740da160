"""The checksums of an export's files, so that a later export replaces no file that was edited."""

import json
from pathlib import Path

from tsuyaku_export.bundle import sha256
from tsuyaku_export.checkpoint import read_json, reading

RECORD_FILE = "tsuyaku_export.json"


def record_files(folder: Path) -> None:
    checksums = {path.name: sha256(path) for path in sorted(folder.iterdir())}
    (folder / RECORD_FILE).write_text(json.dumps(checksums, indent=2) + "\n")


def exported_files(folder: Path) -> set[str]:
    """The files in the folder that an export wrote, and that have not changed since."""
    if not (folder / RECORD_FILE).exists():
        return set()
    with reading(folder / RECORD_FILE) as record:
        checksums = read_json(record)
        files = (path for path in folder.iterdir() if path.name in checksums)
        return {RECORD_FILE, *(path.name for path in files if sha256(path) == checksums[path.name])}
