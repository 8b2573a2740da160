"""Exports and serves a model of NLLB-600M's shape, with seeded weights, and reports its memory."""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import typer
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from tests.support.seeded import NLLB_600M, random_weights
from tests.support.server_process import ServerProcess
from tsuyaku import Client
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import write_weights
from tsuyaku_export.importers.m2m_100 import SENTENCEPIECE_FILE
from tsuyaku_export.importers.tokenizers import Piece
from tsuyaku_export.importers.weights import bart_name

PIECES, VOCABULARY_SIZE = 256_000, 256_206
LANGUAGES = ["eng_Latn", "deu_Latn", "jpn_Jpan"]
LETTERS = "abcdefghijklmnopqrstuvwxyz"


def write_seeded_nllb(folder: Path, layers: int) -> None:
    """A Hugging Face folder. Its pieces are all the shortest strings of letters."""
    folder.mkdir(parents=True)
    model = ModelProto(trainer_spec={"model_type": TrainerSpec.BPE})
    model.pieces.add(piece="<unk>", type=Piece.UNKNOWN)
    model.pieces.extend(Piece(piece=piece, type=Piece.CONTROL) for piece in ("<s>", "</s>"))
    pieces = ["▁", *LETTERS]
    for index in range(PIECES // len(LETTERS)):
        pieces += [pieces[index] + letter for letter in LETTERS]
    model.pieces.extend(
        Piece(piece=piece, score=-n) for n, piece in enumerate(pieces[: PIECES - 3])
    )
    (folder / SENTENCEPIECE_FILE).write_bytes(model.SerializeToString())
    tokens = {language: PIECES + 1 + index for index, language in enumerate(LANGUAGES)}
    (folder / "added_tokens.json").write_text(json.dumps(tokens))

    settings = {"model_type": "m2m_100", "d_model": 1024}
    for stack in ("encoder", "decoder"):
        settings |= {f"{stack}_layers": layers, f"{stack}_attention_heads": 16}
        settings[f"{stack}_ffn_dim"] = 4096
    (folder / "config.json").write_text(json.dumps(settings))
    architecture = Architecture(
        source_vocabulary_size=VOCABULARY_SIZE,
        target_vocabulary_size=VOCABULARY_SIZE,
        **NLLB_600M | {"encoder_layers": layers, "decoder_layers": layers},
    )
    weights = random_weights(architecture, seed=0)
    named = {bart_name(name, architecture): array for name, array in weights.items()}
    write_weights(named, folder / "model.safetensors")


def peak_gigabytes(process: int) -> float:
    """Linux's count of resident memory, which includes mapped files."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def main(folder: Path, layers: int = 12, texts: int = 32) -> None:
    """FOLDER keeps the model and its cache, 6 GB, so a second run does not export it again."""
    model, cache = folder / "nllb", {"TSUYAKU_CACHE": str(folder / "cache")}
    if not model.exists():
        write_seeded_nllb(model, layers)
    weights = (model / "model.safetensors").stat().st_size / 1e9
    serve = partial(ServerProcess, "--model", model, "--device", "cpu", environment=cache)
    with serve() as server:
        peak = peak_gigabytes(server.process.pid)
        print(f"First start: {peak:.2f} GB, {peak / weights:.2f}x the weights' {weights:.2f} GB")

    began = time.perf_counter()
    with serve() as server, Client(server.address) as client:
        seconds, peak = time.perf_counter() - began, peak_gigabytes(server.process.pid)
        print(f"Start from the cache, until serving: {seconds:.1f} s, {peak:.2f} GB")
        words = np.random.default_rng(0).choice(list(LETTERS), (texts, 6, 3))
        sentences = [" ".join(map("".join, sentence)) for sentence in words]
        client.translate(sentences, source_language="en", target_language="de")
        print(f"Serving {texts} sentences: {peak_gigabytes(server.process.pid):.2f} GB")


if __name__ == "__main__":
    typer.run(main)
