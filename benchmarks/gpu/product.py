"""The product as people use it: text through the library and the server, and training."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, takewhile
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from threading import Event
from time import perf_counter

from sacrebleu import corpus_bleu

from benchmarks.gpu.trial import REHEARSAL_SIZES, Trial
from benchmarks.harness.reloading import ModelFolder
from tests.support.server_process import ServerProcess
from tsuyaku import Client, Translator
from tsuyaku.loading.model import open_model
from tsuyaku.loading.placement import choose_target

MAX_BLEU_LOSS = 0.2
CALLERS, TEXTS_A_REQUEST, ROUNDS = 16, 64, 5
RELOADS = 3
MAX_CHANGED_SHARE = 0.05  # in half precision, rounding depends on a sentence's bucket


def bleu(trial: Trial) -> None:
    sources, references = trial.sources_and_references()
    results = []
    for placement in (trial.placement, {"device": "cpu", "precision": "fp32"}):
        with Translator(trial.model, **placement) as translator:
            translations = translator.translate(sources, target_language=trial.target_language)
        results.append([translation.text for translation in translations])
    ours, expected = (corpus_bleu(texts, [references]).score for texts in results)
    same = sum(map(str.__eq__, *results))
    print(f"BLEU {ours:.2f}, and {expected:.2f} in fp32 on the CPU; {same} of {len(sources)} alike")
    if not trial.rehearse:
        trial.at_most("BLEU lost", expected - ours, MAX_BLEU_LOSS)


def server(trial: Trial) -> None:
    """Text to text through gRPC, and then reloads under the same load."""
    sources, _ = trial.sources_and_references()
    requests = [sources[i : i + TEXTS_A_REQUEST] for i in range(0, len(sources), TEXTS_A_REQUEST)]
    with open_model(trial.model, device="cpu", precision="fp32", threads=1) as model:
        encode = model.target_vocabulary.encode
    flags = [f"--{name}={value}" for name, value in trial.placement.items()]
    folder = ModelFolder([trial.model], choose_target(**trial.placement))
    with (
        ServerProcess("--model", folder.path, *flags) as process,
        Client(process.address, timeout=30) as client,
        ThreadPoolExecutor(2 if trial.rehearse else CALLERS) as callers,
    ):

        def translate(texts: list[str]) -> list[str]:
            translations = client.translate(texts, target_language=trial.target_language)
            return [translation.text for translation in translations]

        start = perf_counter()
        answers = list(callers.map(translate, requests * ROUNDS))
        seconds = perf_counter() - start
        tokens = sum(len(encode(text)) + 1 for texts in answers for text in texts)
        print(
            f"gRPC: {tokens / seconds:.0f} tokens/s, {ROUNDS * len(sources) / seconds:.0f} texts/s"
        )

        reloaded = Event()

        def changes_under_load() -> list[bool]:
            """A failed request raises."""
            turns = takewhile(lambda _: not reloaded.is_set(), cycle(range(len(requests))))
            return [
                after != before
                for turn in turns
                for after, before in zip(translate(requests[turn]), answers[turn], strict=True)
            ]

        load = [callers.submit(changes_under_load) for _ in range(CALLERS)]
        try:
            failed = sum(folder.reload_in(process) for _ in range(RELOADS))
        finally:
            reloaded.set()
        changes = [change for caller in load for change in caller.result()]
    trial.at_most("reloads that failed", failed, 0)
    trial.at_most(
        f"share changed of {len(changes)} texts meanwhile", mean(changes), MAX_CHANGED_SHARE
    )


def training(trial: Trial) -> None:
    """A minute of the paper's base model in bf16, on the test set's own pairs."""
    from tsuyaku_training.loop.trainer import train
    from tsuyaku_training.recipes.settings import Recipe

    recipe = {
        "data": {"train": [trial.test_set], "source_language": "ja", "target_language": "en"},
        "vocabulary": {"size": 4000},
        "optimizer": {"warmup_steps": 400, "learning_rate": 5e-4},
        # Compiling could take the whole minute.
        "training": {"minutes": 1, "device": "cuda", "precision": "bf16", "compile": False},
        "validation": {"max_pairs": 8},
    }
    if trial.rehearse:
        recipe["architecture"] = REHEARSAL_SIZES
        recipe["optimizer"] = {"warmup_steps": 2, "learning_rate": 0.01}
        recipe["training"] = {"steps": 8, "log_every": 2, "batch_tokens": 256, "compile": False}
    with TemporaryDirectory() as folder:
        train(Recipe.model_validate(recipe), Path(folder, "run"))
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    first, *_, last = [record for record in map(json.loads, lines) if "loss" in record]
    print(f"{last['step']} steps, at {last['tokens_per_second']:.0f} tokens/s in the end")
    trial.at_most("the last loss, as a share of the first", last["loss"] / first["loss"], 0.99)
