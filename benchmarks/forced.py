"""Times models of OPUS-MT's and NLLB's shapes, with seeded weights and forced lengths."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Literal

import numpy as np
import typer

from benchmarks.harness.report import HEADING, Row, in_turn, rate
from benchmarks.harness.systems import Run
from benchmarks.peer.conversion import convert
from benchmarks.peer.translator import BATCH_SENTENCES
from tests.support.seeded import END, NLLB_600M, START, forced_jobs, seeded_marian
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.loading.model import open_model
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import write_screen
from tsuyaku_export.bundle import write_graphs, write_manifest
from tsuyaku_export.checkpoint import Checkpoint, write_checkpoint
from tsuyaku_export.graphs.cpu.screen_fitting import fit_screen
from tsuyaku_export.graphs.output_layer import OutputLayerBuilder

EXACT_BEAM = SearchOptions(beam_size=4, exact_beam=True)
SHAPES = {"opus-mt": (58_000, {}), "nllb-600m": (256_206, NLLB_600M)}

System = Callable[[Sequence[Job]], int]  # returns the number of target tokens


def ours(engine: Engine) -> System:
    return lambda jobs: sum(len(best.tokens) for [best] in engine.submit(jobs).result())


def batches(jobs: Sequence[Job], size: int) -> Iterator[tuple[list[Sequence[int]], int]]:
    """Sources and their forced length. A peer's batch has no padding at all."""
    ordered = sorted(jobs, key=lambda job: job.length_limit)
    for length, group in groupby(ordered, lambda job: job.length_limit):
        sources = [job.source for job in group]
        yield from ((sources[i : i + size], length) for i in range(0, len(sources), size))


def ctranslate2_peer(checkpoint: Checkpoint, device: str, batch_size: int) -> System:
    import ctranslate2

    precision, workers = ("int8", usable_cores()) if device == "cpu" else ("float16", 2)
    with TemporaryDirectory() as folder:
        convert(checkpoint, Path(folder, "peer"), precision)
        translator = ctranslate2.Translator(
            f"{folder}/peer", device, compute_type=precision, inter_threads=workers, intra_threads=1
        )

    def translate(jobs: Sequence[Job]) -> int:
        pending = [
            result
            for sources, length in batches(jobs, batch_size)
            for result in translator.translate_batch(
                [list(map(str, source)) for source in sources],
                beam_size=jobs[0].options.beam_size,
                max_decoding_length=length,
                asynchronous=True,
            )
        ]
        return sum(len(result.result().hypotheses[0]) for result in pending)

    return translate


def transformers_peer(checkpoint: Checkpoint, device: str, batch_size: int) -> System:
    """A model of the same shape, in half precision on a GPU. Its weights are its own."""
    import torch
    from transformers import MarianConfig, MarianMTModel

    architecture = checkpoint.config.architecture
    sizes = {"attention_heads": architecture.heads, "ffn_dim": architecture.feed_forward_size}
    config = MarianConfig(
        vocab_size=architecture.target_vocabulary_size,
        d_model=architecture.model_size,
        encoder_layers=architecture.encoder_layers,
        decoder_layers=architecture.decoder_layers,
        activation_function="swish",
        pad_token_id=START,
        decoder_start_token_id=START,
        eos_token_id=END,
        forced_eos_token_id=None,
        **{f"{side}_{name}": sizes[name] for side in ("encoder", "decoder") for name in sizes},
    )
    model = MarianMTModel(config).to(device, torch.float32 if device == "cpu" else torch.float16)
    generate = partial(model.eval().generate, num_beams=EXACT_BEAM.beam_size)
    return lambda jobs: sum(
        generate(torch.tensor(sources, device=device), min_new_tokens=n, max_new_tokens=n)[:, 1:]
        .cpu()
        .numel()
        for sources, n in batches(jobs, batch_size)
    )


def token_rates(systems: dict[str, System], jobs: Sequence[Job], rounds: int) -> dict[str, float]:
    """Median target tokens a second, after a warm-up."""
    tokens = sum(job.length_limit for job in jobs)

    def run(system: System) -> Run:
        start = perf_counter()
        if (written := system(jobs)) != tokens:
            raise RuntimeError(f"a system wrote {written} tokens, not {tokens}")
        return Run(perf_counter() - start, [""] * tokens)

    for system in systems.values():
        system(jobs[:3])
    runs = in_turn({name: partial(run, system) for name, system in systems.items()}, rounds)
    return {name: rate(each) for name, each in runs.items()}


def write_screened_bundle(checkpoint: Checkpoint, folder: Path) -> Path:
    """Seeded weights are not of low rank, so this screen shows its speed and nothing else."""
    target, size = choose_target("cpu", "int8"), checkpoint.config.architecture.model_size
    states = np.random.default_rng(0).standard_normal((128, size), np.float32)
    screen = fit_screen(OutputLayerBuilder(checkpoint, target), states)
    folder.mkdir()
    write_checkpoint(checkpoint, folder)
    write_graphs(checkpoint, target, folder)
    write_screen(checkpoint, target, screen, folder)
    write_manifest(target, folder, "")
    return folder


def main(
    shape: Literal["opus-mt", "nllb-600m"] = "opus-mt", sentences: int = 384, rounds: int = 3
) -> None:
    """Time the exact beam, and greedy search with a screen, beside CTranslate2 int8 on the CPU."""
    vocabulary_size, architecture = SHAPES[shape]
    checkpoint = seeded_marian(vocabulary_size, **architecture)
    peer = ctranslate2_peer(checkpoint, "cpu", BATCH_SENTENCES)
    print(HEADING)
    with (
        TemporaryDirectory() as folder,
        open_model(write_screened_bundle(checkpoint, Path(folder, "bundle"))) as model,
    ):
        for case, options in (("exact beam", EXACT_BEAM), ("greedy", SearchOptions(beam_size=1))):
            jobs = forced_jobs(sentences, vocabulary_size, options)
            rates = token_rates({"ours": ours(model.engine), "peer": peer}, jobs, rounds)
            print(Row(f"{shape}, {case}", *rates.values(), "tokens/s"), flush=True)


if __name__ == "__main__":
    typer.run(main)
