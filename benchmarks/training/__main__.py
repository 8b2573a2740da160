"""Training throughput beside a plain torch.nn.Transformer loop, Eole and JoeyNMT.

    python -m benchmarks.training SOURCE TARGET [--peer-python VENV/bin/python]

All train one model on the same subwords: 4 + 4 post-norm layers of width 128, feed-forward 256,
4 heads, 10,000 tied embeddings, dropout 0.3, Adam, label smoothing, and 4,096 tokens an update.
Each runs in a process of its own and reports real target tokens a second, data loading included.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import typer

from tsuyaku_training.data.corpus import read_pairs
from tsuyaku_training.data.subwords import learn_vocabulary
from tsuyaku_training.recipes.settings import VocabularySettings

LAYERS, SIZE, HIDDEN, HEADS, VOCABULARY = 4, 128, 256, 4, 10_000
DROPOUT, BATCH_TOKENS, MAX_LENGTH = 0.3, 4096, 48
STEPS_A_REPORT = 3


def write_subwords(source: Path, target: Path, folder: Path) -> None:
    pairs = list(read_pairs([source, target]))
    vocabulary = learn_vocabulary(chain(*pairs), VocabularySettings(size=VOCABULARY))
    split = [[vocabulary.processor.encode(text, out_type=str) for text in pair] for pair in pairs]
    kept = [pair for pair in split if max(map(len, pair)) < MAX_LENGTH]
    for side, language in enumerate(("en", "de")):
        lines = [" ".join(pair[side]) + "\n" for pair in kept]
        (folder / f"train.{language}").write_text("".join(lines), "utf-8")
        (folder / f"dev.{language}").write_text(lines[0], "utf-8")
    (folder / "pieces").write_text("\n".join(vocabulary.pieces[3:]) + "\n", "utf-8")


def logged_rates(command: list[Any], pattern: str, folder: Path, reports: int) -> list[float]:
    rates, log = [], []
    options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=folder, **options) as process:
        for line in process.stdout or ():
            log.append(line)
            rates += map(float, re.findall(pattern, line))
            if len(rates) == reports:
                process.kill()
                return rates
    raise RuntimeError("".join(log[-30:]))


def tsuyaku(source: Path, target: Path, folder: Path, reports: int) -> list[float]:
    from tsuyaku_training.loop.trainer import train
    from tsuyaku_training.recipes.settings import Recipe

    languages = {"source_language": "en", "target_language": "de"}
    shape = {"model_size": SIZE, "feed_forward_size": HIDDEN, "heads": HEADS}
    recipe = {
        "data": {"train": [source, target], "max_length": MAX_LENGTH, **languages},
        "vocabulary": {"size": VOCABULARY},
        "architecture": {"encoder_layers": LAYERS, "decoder_layers": LAYERS, **shape},
        "training": {
            "steps": reports * STEPS_A_REPORT,
            "log_every": STEPS_A_REPORT,
            "batch_tokens": BATCH_TOKENS,
            "dropout": DROPOUT,
            "compile": True,
        },
        "validation": {"max_pairs": 1},
    }
    train(Recipe.model_validate(recipe), folder / "run")
    records = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines())
    return [record["tokens_per_second"] for record in records if "loss" in record]


def plain(folder: Path, reports: int) -> list[float]:
    command = [sys.executable, "-m", "benchmarks.training.plain_loop", folder]
    return logged_rates(command, r"([\d.]+) tokens/s", Path(__file__).parents[2], reports)


def eole(python: Path, settings: dict[str, Any], folder: Path, reports: int) -> list[float]:
    config = {
        "data": {"corpus_1": {"path_src": "train.en", "path_tgt": "train.de"}},
        "src_vocab": "pieces",
        "share_vocab": True,
        "src_vocab_size": VOCABULARY,
        "report_every": STEPS_A_REPORT,
        "model": {
            "architecture": "transformer",
            "layers": LAYERS,
            "hidden_size": SIZE,
            "transformer_ff": HIDDEN,
            "heads": HEADS,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": SIZE,
                "position_encoding_type": "SinusoidalInterleaved",
            },
        },
        "training": {
            "model_path": "eole",
            "batch_type": "tokens",
            "batch_size": BATCH_TOKENS,
            "normalization": "tokens",
            "bucket_size": 32768,
            "num_workers": 0,
            "optim": "adamw",
            "learning_rate": 1e-4,
            "max_grad_norm": 0,
            "label_smoothing": 0.1,
            "dropout": [DROPOUT],
            "attention_dropout": [0.0],
            "self_attn_backend": "pytorch",
            **settings,
        },
    }
    (folder / "eole.yaml").write_text(json.dumps(config))
    command = [python, "-c", "from eole.bin.main import main; main()", "train", "-config"]
    return logged_rates([*command, "eole.yaml"], r"/ *(\d+) tok/s", folder, reports)


def joeynmt(python: Path, folder: Path, reports: int) -> list[float]:
    stack = {"type": "transformer", "num_layers": LAYERS, "num_heads": HEADS, "layer_norm": "post"}
    stack |= {"hidden_size": SIZE, "ff_size": HIDDEN, "dropout": DROPOUT}
    stack |= {"embeddings": {"embedding_dim": SIZE, "scale": True}}
    side = {"level": "word", "voc_file": "pieces"}
    config = {
        "name": "benchmark",
        "model_dir": "joeynmt",
        "use_cuda": False,
        "data": {"train": "train", "dev": "dev", "dataset_type": "plain"}
        | {"src": {"lang": "en", **side}, "trg": {"lang": "de", **side}},
        "testing": {"eval_metrics": ["bleu"]},
        "training": {"optimizer": "adam", "label_smoothing": 0.1, "logging_freq": STEPS_A_REPORT}
        | {"batch_type": "token", "batch_size": BATCH_TOKENS, "normalization": "tokens"}
        | {"scheduling": "warmupinversesquareroot", "validation_freq": 1000 * STEPS_A_REPORT},
        "model": {
            "tied_embeddings": True,
            "tied_softmax": True,
            "encoder": stack,
            "decoder": stack,
        },
    }
    (folder / "joeynmt.yaml").write_text(json.dumps(config))
    command = [python, "-m", "joeynmt", "train", "joeynmt.yaml"]
    return logged_rates(command, r"Tokens per Sec: *(\d+)", folder, reports)


def main(
    source: Path,
    target: Path,
    peer_python: Annotated[Path | None, typer.Option(help="Has Eole and JoeyNMT.")] = None,
    reports: Annotated[int, typer.Option(help=f"Each of {STEPS_A_REPORT} updates.")] = 5,
    only: Annotated[str, typer.Option(help="A regular expression: which rivals to run.")] = "",
) -> None:
    rivals: dict[str, Callable[[Path, int], list[float]]] = {"plain loop, fp32": plain}
    if peer_python:
        python, bf16 = peer_python.absolute(), {"compute_dtype": "bf16"}
        rivals["JoeyNMT, fp32"] = partial(joeynmt, python)
        rivals["Eole, fp32"] = partial(eole, python, {"compute_dtype": "fp32"})
        rivals["Eole, mixed bf16"] = partial(eole, python, bf16)
        rivals["Eole, pure bf16"] = partial(eole, python, bf16 | {"use_amp": False})
        rivals["Eole, compiled bf16"] = partial(eole, python, bf16 | {"torch_compile": True})
    with tempfile.TemporaryDirectory() as name:
        write_subwords(source, target, folder := Path(name))
        # The first report holds the warm-up and any compiling.
        ours = median(tsuyaku(source, target, folder, 2 * reports)[1:])
        print(f"{'tsuyaku':22}{ours:8,.0f} tokens/s", flush=True)
        for rival, run in rivals.items():
            if re.search(only, rival):
                rate = median(run(folder, reports)[1:])
                print(f"{rival:22}{rate:8,.0f} tokens/s  {ours / rate:.2f}x", flush=True)


if __name__ == "__main__":
    typer.run(main)
