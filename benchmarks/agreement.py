"""Counts the translations that equal those of other engines, of fp32, and of other batches."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from benchmarks.speed import read_pairs, spread
from tests.support.firefox import SHAPES, open_fxtranslate, seeded_firefox, write_firefox
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.loading.model import Model, model_from_checkpoint, open_model
from tsuyaku_export.importers import read_source
from tsuyaku_export.vocabulary import Vocabulary

BATCH_SENTENCES = 20
CALLERS = 32

app = typer.Typer(help=__doc__)


def read_sources(path: Path, count: int, model: Model) -> list[list[int]]:
    config, vocabulary = model.config, model.source_vocabulary
    texts = spread(path.read_text("utf-8").removesuffix("\n").split("\n"), count)
    return [config.frame_source(config.first_pair, vocabulary.encode(text)) for text in texts]


@app.command("transformers")
def with_transformers(
    source: Path, model: str = "google-t5/t5-small", lines: int = 300, beams: int = 4
) -> None:
    """fp32 against `generate`, with the exact beam."""
    import torch
    from transformers import AutoModelForSeq2SeqLM

    reference = AutoModelForSeq2SeqLM.from_pretrained(model)
    with open_model(model, device="cpu", precision="fp32") as ours:
        sources = sorted(read_sources(source, lines, ours), key=len)
        end, unknown = ours.config.tokens.target_end, ours.target_vocabulary.unknown_id
        jobs = [Job(ids, SearchOptions(beams, 0.6, exact_beam=True)) for ids in sources]
        found = [best.tokens for [best] in ours.engine.submit(jobs).result()]
        settings = {"length_penalty": 0.6, "early_stopping": False} if beams > 1 else {}
        expected = []
        for start in range(0, len(jobs), BATCH_SENTENCES):
            batch = jobs[start : start + BATCH_SENTENCES]
            rows = [torch.tensor(job.source) for job in batch]
            padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
            outputs = reference.generate(
                padded.clamp(min=0),
                attention_mask=padded >= 0,
                num_beams=beams,
                max_new_tokens=batch[-1].length_limit,
                **settings,
            )
            expected += [ids[1 : [*ids, end].index(end, 1)] for ids in outputs.tolist()]
        print(
            f"beam {beams}: {sum(map(list.__eq__, found, expected))} of {len(jobs)} the same; "
            f"{sum(unknown in ids for ids in expected)} of theirs hold the unknown token"
        )


@app.command("fxtranslate")
def with_fxtranslate(source: Path, vocabulary: Path, lines: int = 50) -> None:
    """Greedy search on seeded float32 files of Firefox's shapes, with a real vocabulary of theirs.

    fxtranslate returns text, so that is cut into tokens again on both sides.
    """
    first = Vocabulary(vocabulary.read_bytes())
    halved = ModelProto.FromString(first.sentencepiece_model)
    del halved.pieces[len(first) // 2 :]
    texts = spread(source.read_text("utf-8").splitlines(), lines)
    for shape, second in product(SHAPES, [None, Vocabulary(halved.SerializeToString())]):
        with TemporaryDirectory() as folder:
            seeded = seeded_firefox(SHAPES[shape], first, second)
            peer = open_fxtranslate(write_firefox(seeded, Path(folder), int8=False))
            checkpoint = read_source(folder)
            with model_from_checkpoint(checkpoint, precision="fp32") as ours:
                sources = [[*first.encode(text), 0] for text in texts]
                jobs = [Job(ids, SearchOptions(1), None, 2 * len(ids) + 4) for ids in sources]
                found = [best.tokens for [best] in ours.engine.submit(jobs).result()]
        target, same, total = checkpoint.target_vocabulary, 0, 0
        for tokens, text in zip(found, texts, strict=True):
            mine, theirs = map(target.encode, (target.decode(tokens), peer.translate(text)))
            same += sum(map(int.__eq__, mine, theirs))
            total += max(len(mine), len(theirs))
        print(
            f"{shape}, {'two vocabularies' if second else 'one vocabulary'}: {same} of {total} "
            f"tokens the same, of {len({token for each in found for token in each})} kinds"
        )


@app.command("fp32")
def with_fp32(
    source: Path, reference: Path, model: str = "google-t5/t5-small", lines: int = 500
) -> None:
    """int8's greedy translations, and its scores of the references, against fp32's."""
    references = [target for _, target in spread(read_pairs(source, reference), lines)]
    greedy, scores = [], []
    for precision in ("int8", "fp32"):
        with open_model(model, device="cpu", precision=precision) as ours:
            sources = read_sources(source, lines, ours)
            found = ours.engine.submit([Job(ids, SearchOptions(1)) for ids in sources]).result()
            greedy.append([best.tokens for [best] in found])
            pairs = list(zip(sources, map(ours.target_vocabulary.encode, references), strict=True))
            scores.append([best.log_probability for [best] in ours.engine.score(pairs, 0).result()])
    print(
        f"greedy: {sum(map(list.__eq__, *greedy))} of {len(references)} the same; "
        f"Score differs by {np.abs(np.subtract(*scores)).mean():.2f} nats a sentence"
    )


@app.command("batches")
def across_batches(source: Path, model: str = "google-t5/t5-small", lines: int = 1000) -> None:
    """int8 tokens and scores alone, against a shuffled batch and concurrent callers."""
    with open_model(model, device="cpu", precision="int8") as ours:
        jobs = list(map(Job, read_sources(source, lines, ours)))
        random.Random(0).shuffle(jobs)

        def one(job: Job) -> object:
            return ours.engine.submit([job]).result()[0]

        alone = list(map(one, jobs))
        with ThreadPoolExecutor(CALLERS) as pool:
            others = {"shuffled": ours.engine.submit(jobs).result(), "loaded": pool.map(one, jobs)}
            for name, results in others.items():
                same = sum(a == b for a, b in zip(alone, results, strict=True))
                print(f"{name}: {same} of {len(jobs)} identical")


if __name__ == "__main__":
    app()
