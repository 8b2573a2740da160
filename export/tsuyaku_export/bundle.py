"""A bundle: a checkpoint, the graphs for one target, and a manifest with checksums."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tsuyaku_export.architecture import Settings
from tsuyaku_export.checkpoint import WEIGHTS_FILE, Checkpoint, read_json, reading, write_checkpoint
from tsuyaku_export.errors import ModelError
from tsuyaku_export.target import GRAPH_VERSION, Target

MANIFEST_FILE = "manifest.json"


class FileRecord(Settings):
    size: int
    sha256: str


class Manifest(Settings):
    graph_version: int = GRAPH_VERSION
    target: Target
    origin: str = ""  # lets a cache tell that the source has changed
    files: dict[str, FileRecord]


def write_bundle(checkpoint: Checkpoint, target: Target, folder: Path, origin: str = "") -> None:
    """Writes the files into a folder that exists, such as the draft of an `atomic_folder`."""
    # Imported here because reading a bundle, on every start, needs neither.
    import onnx
    from onnx.external_data_helper import set_external_data

    from tsuyaku_export.graphs import build_graphs

    write_checkpoint(checkpoint, folder)
    for name, graph in build_graphs(checkpoint, target).items():
        path, weights = folder / f"{name}.onnx", folder / f"{name}.onnx.data"
        weights.touch()
        # Matrices go to a file of their own, which has no 2 GB limit. ONNX Runtime repacks them
        # as it loads; anything else there would stay mapped, and break if the file were replaced.
        matrices = {node.input[1] for node in graph.graph.node if "MatMul" in node.op_type}
        for tensor in graph.graph.initializer:
            if tensor.name in matrices:
                set_external_data(tensor, weights.name)
        onnx.save(graph, path)
        onnx.checker.check_model(path)
    write_manifest(target, folder, origin)


def write_manifest(target: Target, folder: Path, origin: str = "") -> None:
    files = {
        path.name: FileRecord(size=path.stat().st_size, sha256=_sha256(path))
        for path in sorted(folder.iterdir())
        if path.name != MANIFEST_FILE
    }
    manifest = Manifest(target=target, origin=origin, files=files)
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
        record = manifest.files[name]
        with reading(folder / name) as path:
            if (size := path.stat().st_size) != record.size:
                raise ModelError(
                    f"{path} is truncated or corrupt: it has {size} bytes, not {record.size}"
                )
            if (weights or name != WEIGHTS_FILE) and _sha256(path) != record.sha256:
                raise ModelError(f"{path} is corrupt: its checksum is not the manifest's")

    with ThreadPoolExecutor(2) as pool:  # one for each graph
        list(pool.map(check, manifest.files))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
