"""Times each feature on one text and on many, beside CTranslate2 or a plain translation."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import typer

from benchmarks.harness.report import HEADING, Row, in_turn, milliseconds
from benchmarks.harness.systems import Run
from benchmarks.peer.conversion import convert
from benchmarks.peer.translator import Peer
from benchmarks.speed import read_pairs, spread
from tests.support.server_process import ServerProcess
from tsuyaku import Client, Translator
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.loading.cache import cached_bundle
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.loading.sources import BUILT_IN_MODEL, locate
from tsuyaku_export.checkpoint import load_checkpoint

GLOSSARY_TERMS = 9000
ROUNDS_OF_ONE_TEXT = 15

Pairs = Sequence[tuple[str, str]]
Work = Callable[..., Any]


def compare(case: str, ours: Work, rival: Work, rounds: int, remark: str) -> Row:
    def run(work: Work) -> Run:
        start = perf_counter()
        work()
        return Run(perf_counter() - start, [])

    runs = in_turn({"ours": partial(run, ours), "rival": partial(run, rival)}, rounds)
    return Row(case, *map(milliseconds, runs.values()), "ms", lower_is_better=True, remark=remark)


def tagged(line: str) -> str:
    """The second word as a link."""
    return re.sub(
        r"(?<= )\S+", r'<a href="/page">\g<0></a>', html.escape(line, quote=False), count=1
    )


def glossary_of(pairs: Pairs) -> dict[str, str]:
    """Every fourth text has a term: its longest word, as the longest word of its reference."""
    unused = {f"term {number}": f"Begriff {number}" for number in range(GLOSSARY_TERMS)}
    words = ([max(re.findall(r"\w+", text), key=len) for text in pair] for pair in pairs[::4])
    return unused | dict(words)


def requests(
    client: Client, peer: Peer, pairs: Pairs, rounds: int, **languages: str
) -> Iterator[Row]:
    texts, references = map(list, zip(*pairs, strict=True))
    translate, size = partial(client.translate, **languages), f"{len(texts)} text(s)"
    yield compare(
        f"Score, {size}",
        partial(client.score, texts, references, **languages),
        partial(peer.score, texts, references),
        rounds,
        "against CTranslate2",
    )
    features: dict[str, Work] = {
        "TranslateStream": lambda: list(client.translate_stream(texts, **languages)),
        "Glossary": partial(translate, texts, glossary=glossary_of(pairs)),
        "HTML": partial(translate, [f"<p>{tagged(text)}</p>" for text in texts], format="html"),
    }
    for name, work in features.items():
        plain = partial(translate, texts)
        yield compare(f"{name}, {size}", work, plain, rounds, "against Translate")


def repeats(client: Client, pairs: Pairs, rounds: int, **languages: str) -> Row:
    texts, translate = (
        [text for text, _ in spread(pairs, 200)],
        partial(client.translate, **languages),
    )
    repeated = partial(translate, spread(texts, 20) * 10)
    return compare("20 texts ten times", repeated, partial(translate, texts), rounds, "against 200")


def detection(bundle: Path, pairs: Pairs, rounds: int, target: str) -> Iterator[Row]:
    """In process and through gRPC. The built-in model is the second choice of source."""
    texts = [text for text, _ in pairs]
    with (
        Translator([bundle, BUILT_IN_MODEL], device="cpu") as translator,
        ServerProcess("--model", bundle, "--model", BUILT_IN_MODEL, "--device", "cpu") as server,
        Client(server.address) as client,
    ):
        for name, backend in (("Python", translator), ("gRPC", client)):
            translate = partial(backend.translate, target_language=target)
            for count in (1, len(texts)):
                yield compare(
                    f"auto, {name}, {count} text(s)",
                    partial(translate, texts[:count], source_language="auto"),
                    partial(translate, texts[:count], source_language="en"),
                    rounds if count > 1 else ROUNDS_OF_ONE_TEXT,
                    "against a named source",
                )


def main(
    source: Path,
    reference: Path,
    model: str = "google-t5/t5-small",
    lines: int = 500,
    rounds: int = 3,
) -> None:
    """Time export and loading, then Score, TranslateStream, a glossary, HTML and detection."""
    target = choose_target("cpu", "int8")
    bundle = cached_bundle(locate(model), target)
    checkpoint = load_checkpoint(bundle)
    pair = checkpoint.config.first_pair
    pairs = spread(read_pairs(source, reference), lines)
    typical = sorted(pairs, key=lambda pair: len(pair[0]))[len(pairs) // 2]

    def exported(write: Callable[[Path], object]) -> None:
        with TemporaryDirectory() as folder:
            write(Path(folder, "model"))

    print(HEADING)
    writers = partial(publish_bundle, checkpoint, target), partial(convert, checkpoint)
    exports = (partial(exported, write) for write in writers)
    print(compare("Export", *exports, rounds, "against CTranslate2"), flush=True)
    with TemporaryDirectory() as folder:
        convert(checkpoint, converted := Path(folder, "peer"))
        open_peer = partial(Peer, bundle, converted, pair, usable_cores())
        loads = (lambda: Translator(bundle, device="cpu").close()), open_peer
        print(compare("Loading", *loads, rounds, "against CTranslate2"), flush=True)
        peer = open_peer()
    languages = {"source_language": pair.source, "target_language": pair.target}
    with (
        ServerProcess("--model", bundle, "--device", "cpu") as server,
        Client(server.address) as client,
    ):
        for chosen, count in (([typical], ROUNDS_OF_ONE_TEXT), (pairs, rounds)):
            for row in requests(client, peer, chosen, count, **languages):
                print(row, flush=True)
        print(repeats(client, pairs, rounds, **languages))
    for row in detection(bundle, pairs, rounds, pair.target):
        print(row, flush=True)


if __name__ == "__main__":
    typer.run(main)
