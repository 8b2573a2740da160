"""How a folder of Firefox's model files is laid out. Each but the metadata may be gzipped:

model.ende.intgemm.alphas.bin
vocab.ende.spm, or srcvocab.ende.spm and trgvocab.ende.spm
metadata.json, which may be absent
"""

from pathlib import Path

from tsuyaku_export.errors import ModelError

METADATA_FILE = "metadata.json"


def file_name(kind: str, source: str, target: str) -> str:
    """`kind` is model, vocab, srcvocab or trgvocab."""
    return f"{kind}.{source}{target}.{'intgemm.alphas.bin' if kind == 'model' else 'spm'}"


def find_file(folder: Path, kind: str) -> Path | None:
    pattern = "model.*bin" if kind == "model" else f"{kind}.*spm"
    found = sorted(folder.glob(pattern)) or sorted(folder.glob(f"{pattern}.gz"))
    if len(found) > 1:
        raise ModelError(
            f"{folder} holds both {found[0].name} and {found[1].name}: give each model a folder"
        )
    return found[0] if found else None
