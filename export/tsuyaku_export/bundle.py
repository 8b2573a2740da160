"""A bundle: a checkpoint, the graphs for one target, and a manifest with checksums."""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from tsuyaku_export.architecture import Settings
from tsuyaku_export.checkpoint import (
    WEIGHTS_FILE,
    Checkpoint,
    read_json,
    read_vocabularies,
    reading,
)
from tsuyaku_export.errors import ModelError
from tsuyaku_export.target import GRAPH_VERSION, Target

if TYPE_CHECKING:
    import onnx

MANIFEST_FILE = "manifest.json"


class FileRecord(Settings):
    size: int
    sha256: str


class Manifest(Settings):
    graph_version: int = GRAPH_VERSION
    target: Target
    origin: str = ""  # lets a cache tell that the source has changed
    unknown_token: int  # the target's, so that the graphs can load while the vocabularies do
    files: dict[str, FileRecord]


def write_graphs(checkpoint: Checkpoint, target: Target, folder: Path) -> None:
    """Writes into a folder that exists, such as the draft of an `atomic_folder`."""
    # Imported here because reading a bundle, on every start, needs no onnx.
    from tsuyaku_export.graphs import build_graphs
    from tsuyaku_export.graphs.builder import streaming_matrices_to

    with streaming_matrices_to(folder):
        graphs = build_graphs(checkpoint, target)
    while graphs:
        name, graph = graphs.popitem()
        write_graph(graph, folder, name)


def write_graph(graph: "onnx.ModelProto", folder: Path, name: str) -> None:
    import onnx

    (path := folder / f"{name}.onnx").write_bytes(graph.SerializeToString())
    onnx.checker.check_model(path)
    tables = folder / f"{name}.onnx.tables"
    if tables.exists() and sys.platform != "win32":  # which never lets a mapped file be written
        tables.chmod(tables.stat().st_mode & ~0o222)  # running models map it


def graph_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*.onnx"))}


def write_manifest(target: Target, folder: Path, origin: str = "") -> None:
    files = {
        path.name: FileRecord(size=path.stat().st_size, sha256=sha256(path))
        for path in sorted(folder.iterdir())
        if path.name != MANIFEST_FILE
    }
    unknown_token = read_vocabularies(folder)[1].unknown_id
    manifest = Manifest(target=target, origin=origin, unknown_token=unknown_token, files=files)
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n")


def read_manifest(folder: Path) -> Manifest | None:
    """None where the folder is no bundle, or has graphs of another version."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        return None
    with reading(path):
        fields = read_json(path)
        return Manifest.model_validate(fields) if fields["graph_version"] == GRAPH_VERSION else None


def check_files(folder: Path, manifest: Manifest, *, weights: bool = True) -> None:
    """Checks sizes and checksums. Translating never reads the `weights`, and can skip theirs."""

    def check(name: str) -> None:
        _check_file(folder / name, manifest.files[name], weights or name != WEIGHTS_FILE)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(check, manifest.files))


def check_checkpoint_files(folder: Path) -> None:
    """If the folder is a bundle, of any graph version, checks what its graphs are rebuilt from."""
    if (folder / MANIFEST_FILE).exists():
        with reading(folder / MANIFEST_FILE) as path:
            for name, record in read_json(path).get("files", {}).items():
                if ".onnx" not in name:
                    _check_file(folder / name, FileRecord.model_validate(record), checksum=True)


def _check_file(path: Path, record: FileRecord, checksum: bool) -> None:
    with reading(path):
        if (size := path.stat().st_size) != record.size:
            raise ModelError(
                f"{path} is truncated or corrupt: it has {size} bytes, not {record.size}"
            )
        if checksum and sha256(path) != record.sha256:
            raise ModelError(f"{path} is corrupt: its checksum is not the manifest's")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
