"""Writes the Python stubs of the API: `python protos/generate.py [FOLDER]`, by default server/."""

import subprocess
import sys
from pathlib import Path

PROTOS = Path(__file__).parent


def generate(folder: Path) -> None:
    outputs = [f"--{kind}_out={folder}" for kind in ("python", "pyi", "grpc_python")]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"]
    subprocess.run([*protoc, *outputs, "tsuyaku/v1/translation.proto"], check=True)


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else PROTOS.parent / "server")
