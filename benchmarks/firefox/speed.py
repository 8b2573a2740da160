"""Times Firefox's shapes beside slimt and fxtranslate, with seeded weights and greedy search.

No search ends early, so the rates are of target tokens. Ours are those of the engine and the
vocabulary, with a screen: the text layer's checks would reject all that seeded weights write.
"""

import importlib.machinery
import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Literal

import typer

from benchmarks.forced import write_screened_bundle
from benchmarks.harness.report import HEADING, Row, in_turn, rate
from benchmarks.harness.systems import Run
from benchmarks.speed import spread
from tests.support.firefox import SHAPES, open_fxtranslate, seeded_firefox, write_firefox
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.files.decoding import read_lines
from tsuyaku.loading.model import open_model
from tsuyaku_export.importers import read_source
from tsuyaku_export.vocabulary import Vocabulary

SLIMT_LENGTH_FACTOR = 1.5  # of a target to its source
SINGLE_SENTENCES = 30

System = Callable[[Sequence[str]], int]  # returns the number of target tokens


def ours(engine: Engine, vocabulary: Vocabulary) -> System:
    def translate(texts: Sequence[str]) -> int:
        sources = [[*vocabulary.encode(text), 0] for text in texts]
        jobs = [
            Job(ids, SearchOptions(1), None, int(SLIMT_LENGTH_FACTOR * len(ids))) for ids in sources
        ]
        found = [best.tokens for [best] in engine.submit(jobs).result()]
        return sum(len(tokens) for tokens in found if vocabulary.decode(tokens))

    return translate


def slimt_peer(model: Path, vocabulary: Path, shortlist: Path, decoder_layers: int) -> System:
    """Only its compiled module is loaded, since the package goes online when it is imported."""
    package = importlib.util.find_spec("slimt")
    if package is None:
        raise SystemExit("this needs slimt: pip install --no-deps slimt")
    spec = importlib.machinery.PathFinder.find_spec("_slimt", package.submodule_search_locations)
    slimt: Any = importlib.util.module_from_spec(spec)
    config = slimt.Config()
    config.decoder_layers, config.split_mode = decoder_layers, "sentence"
    files = slimt.Package(model=str(model), vocabulary=str(vocabulary), shortlist=str(shortlist))
    loaded, service = (
        slimt.Model(config, files),
        slimt.Service(workers=usable_cores(), cache_size=0),
    )

    def translate(texts: Sequence[str]) -> int:
        targets = [each.target for each in service.translate(loaded, list(texts), html=False)]
        return sum(each.word_count(n) for each in targets for n in range(each.sentence_count()))

    return translate


def fxtranslate_peer(model: Path, vocabulary: Vocabulary) -> System:
    """It writes twice the source's tokens and four more."""
    peer = open_fxtranslate(model)
    return lambda texts: sum(
        2 * len(vocabulary.encode(text)) + 6 for text in texts if peer.translate(text)
    )


def rates(
    systems: dict[str, System], requests: Sequence[Sequence[str]], rounds: int
) -> dict[str, float]:
    def run(system: System) -> Run:
        start = perf_counter()
        tokens = sum(map(system, requests))
        return Run(perf_counter() - start, [""] * tokens)

    for system in systems.values():
        system(requests[0][:50])
    runs = in_turn({name: partial(run, system) for name, system in systems.items()}, rounds)
    return {name: rate(each) for name, each in runs.items()}


def write_seeded(shape: str, vocabulary: Vocabulary, folder: Path) -> tuple[Path, Path]:
    """Firefox's file of a model that never ends a sentence, and our bundle of that file."""
    seeded = seeded_firefox(SHAPES[shape], vocabulary)
    seeded.weights["logits_bias"][0] = -100  # the end token
    model_file = write_firefox(seeded, folder / "firefox")
    return model_file, write_screened_bundle(read_source(model_file.parent), folder / "bundle")


def main(
    source: Path,
    vocabulary: Path,
    shortlist: Path,
    shape: Literal["tiny", "base-memory", "base"] = "base-memory",
    sentences: int = 400,
    rounds: int = 3,
) -> None:
    pieces, texts = Vocabulary(vocabulary.read_bytes()), spread(read_lines(source), sentences)
    print(HEADING)
    with TemporaryDirectory() as folder:
        model, bundle = write_seeded(shape, pieces, Path(folder))
        with open_model(bundle) as opened:
            slimt = slimt_peer(model, vocabulary, shortlist, SHAPES[shape]["decoder_layers"])
            systems = {"ours": ours(opened.engine, pieces), "slimt": slimt}
            print(Row(f"{shape}, bulk", *rates(systems, [texts], rounds).values(), "tokens/s"))
            systems["fxtranslate"] = fxtranslate_peer(model, pieces)
            own, *peers = rates(
                systems, [[each] for each in texts[:SINGLE_SENTENCES]], rounds
            ).values()
            print(Row(f"{shape}, one sentence", own, max(peers), "tokens/s"))


if __name__ == "__main__":
    typer.run(main)
