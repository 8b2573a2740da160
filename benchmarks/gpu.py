"""Checks and times a real GPU, offline. See docs/cuda.md."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from sacrebleu import corpus_bleu

from benchmarks import forced, gpu_checks
from tests.support.seeded import forced_jobs, seeded_marian
from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.runner import Lane
from tsuyaku.errors import TsuyakuError
from tsuyaku.loading.model import BUILT_IN_MODEL, model_from_checkpoint
from tsuyaku.loading.placement import DEFAULT_GPU_MEMORY_MB
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.importers import read_source
from tsuyaku_export.target import Precision

# In nats for each token: some ten roundings of a logit near 10, at each precision.
TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "bf16": 0.4}
MAX_BLEU_LOSS = 0.2
PEER_BATCH_SENTENCES = 256
REHEARSAL_SIZES = {"model_size": 32, "feed_forward_size": 32, "heads": 2, "decoder_layers": 1}
REHEARSAL_LANES = [Lane(slots=4, source_tokens=64, beam_size=4, refill_at=1)]


def check(name: str, value: float, limit: float) -> bool:
    print(f"{'ok' if value <= limit else 'FAILED':7}{name}: {value:.4g} (at most {limit:g})")
    return value <= limit


def bleu_loss(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, lanes: list[Lane], tsv: Path
) -> float:
    rows = [line.split("\t") for line in tsv.read_text("utf-8").splitlines()]
    sources, references = [row[0] for row in rows], [[row[1] for row in rows]]
    with closing(gpu_checks.fixed_engine(checkpoint, precision, gpu, lanes)) as engine:
        ours = gpu_checks.translate(engine, checkpoint, sources)
    with model_from_checkpoint(checkpoint, device="cpu", precision="fp32") as model:
        expected = gpu_checks.translate(model.engine, checkpoint, sources)
    scores = [corpus_bleu(texts, references).score for texts in (ours, expected)]
    same = sum(map(str.__eq__, ours, expected))
    print(f"BLEU {scores[0]:.2f}, and {scores[1]:.2f} on the CPU; {same} of {len(rows)} the same")
    return scores[1] - scores[0]


def report_speed(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, lanes: list[Lane], sentences: int
) -> None:
    with closing(gpu_checks.fixed_engine(checkpoint, precision, gpu, lanes)) as engine:
        size = checkpoint.config.architecture.source_vocabulary_size
        jobs = forced_jobs(sentences, size, forced.EXACT_BEAM)
        systems = {"tsuyaku": forced.ours(engine)}
        peers = {"transformers": forced.transformers_peer, "CTranslate2": forced.ctranslate2_peer}
        for name, open_peer in peers.items():
            try:
                peer = open_peer(checkpoint, "cpu" if gpu is None else "cuda", PEER_BATCH_SENTENCES)
                peer(jobs[:1])
                systems[name] = peer
            except Exception as error:  # its own CUDA libraries may be missing
                print(f"{name} is left out: {error}")
        bulk = forced.token_rates(systems, jobs, rounds=3)
        alone = forced.token_rates(systems, jobs[2:3], rounds=9)
    for name in systems:
        print(
            f"{name:13}{bulk[name]:9.0f} tokens/s (we are {bulk['tsuyaku'] / bulk[name]:.1f}x), "
            f"{1000 / alone[name]:.2f} ms a token alone ({alone['tsuyaku'] / alone[name]:.1f}x)"
        )


def main(
    test_set: Annotated[Path, typer.Argument(help="Source<TAB>reference lines for the model.")],
    model: Annotated[str, typer.Option(help="A trained model.")] = str(BUILT_IN_MODEL),
    precision: Precision = "fp16",
    rehearse: Annotated[bool, typer.Option(help="Try this script, tiny, with no GPU.")] = False,
) -> None:
    """Check the first GPU against the CPU, then time it beside its peers at the base size."""
    gpu = None if rehearse else 0
    if gpu is not None:
        cuda.check_gpu(gpu)
    seeded = seeded_marian(256, **REHEARSAL_SIZES) if rehearse else seeded_marian(37_000)
    trained = read_source(model)

    def lanes(checkpoint: Checkpoint) -> list[Lane]:
        fitting = cuda.fit_lanes(checkpoint.config.architecture, precision, DEFAULT_GPU_MEMORY_MB)
        return REHEARSAL_LANES if rehearse else fitting

    probe = seeded, precision, gpu, forced_jobs(12 if rehearse else 96, 256, forced.EXACT_BEAM)
    passed = [
        check("against the CPU", gpu_checks.log_probability_error(*probe), TOLERANCES[precision]),
        check("replay against eager runs", gpu_checks.replay_error(*probe), TOLERANCES["fp32"]),
        check(
            "BLEU lost", bleu_loss(trained, precision, gpu, lanes(trained), test_set), MAX_BLEU_LOSS
        ),
    ]
    report_speed(seeded, precision, gpu, lanes(seeded), sentences=6 if rehearse else 6144)
    raise typer.Exit(0 if all(passed) else 1)


if __name__ == "__main__":
    try:
        typer.run(main)
    except TsuyakuError as error:
        raise SystemExit(f"error: {error}") from None
