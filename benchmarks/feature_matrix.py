"""Times protocols, pivots, translation memories, closed models and the lock, in each interface.

It translates Japanese with the built-in model, which is so fast that it hides no overhead.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer

from benchmarks.harness import interfaces
from benchmarks.harness.interfaces import Options, timed
from benchmarks.harness.report import in_turn, milliseconds
from benchmarks.harness.systems import Run
from benchmarks.speed import spread
from tests.support.server_process import ServerProcess
from tsuyaku import Translator
from tsuyaku.files.decoding import read_lines

MEMORY_UNITS = 100_000
INTERFACES = ("Python", "CLI", "gRPC", "HTTP")
JA_EN, EN_DE, JA_DE = (
    {"source_language": source, "target_language": target}
    for source, target in (("ja", "en"), ("en", "de"), ("ja", "de"))
)

Interface = Callable[[Sequence[str], Options], Run]


@contextmanager
def open_interfaces(models: Sequence[str], **settings: Any) -> Iterator[dict[str, Interface]]:
    """`settings` are those that `Translator` and `serve` share."""
    chosen = [f"--model={each}" for each in models]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    with (
        Translator(models, device="cpu", **settings) as translator,
        ServerProcess(*chosen, *flags, "--device=cpu", "--http-port=0") as server,
    ):
        http = server.addresses["http"]
        yield {
            "Python": lambda texts, options: timed(
                lambda: (each.text for each in translator.translate(texts, **options))
            ),
            "CLI": partial(interfaces.through_command, chosen + flags),
            "gRPC": partial(interfaces.through_grpc, server.address),
            "HTTP": partial(interfaces.through_http, http),
            "DeepL": partial(interfaces.through_deepl, http),
            "Google": partial(interfaces.through_google, http),
        }


def write_memory(path: Path, texts: Sequence[str]) -> Path:
    """With a unit for each text, among many others."""
    sources = [*(f"{number}番の部屋です。" for number in range(MEMORY_UNITS)), *texts]
    units = "".join(
        f'<tu><tuv xml:lang="ja"><seg>{escape(source)}</seg></tuv>'
        f'<tuv xml:lang="en"><seg>This is room {number}.</seg></tuv></tu>\n'
        for number, source in enumerate(sources)
    )
    path.write_text(f'<tmx version="1.4"><header/><body>{units}</body></tmx>', "utf-8")
    return path


def in_two_calls(translate: Interface, texts: Sequence[str]) -> Run:
    return timed(lambda: translate(translate(texts, JA_EN).texts, EN_DE).texts)


def after_another_model(translate: Interface, texts: Sequence[str]) -> Run:
    translate(["A dog."], EN_DE)
    return translate(texts, JA_EN)


def update_catalogue(
    translate_file: Callable[[Path, Path], object], texts: Sequence[str], *, changed: bool
) -> Run:
    """The first run on a JSON catalogue, or a second one after one text has changed."""
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "ja.json"), Path(folder, "en.json")
        catalogue = {f"key{number}": text for number, text in enumerate(texts)}
        source.write_text(json.dumps(catalogue))
        if changed:
            translate_file(source, output)
            source.write_text(json.dumps(catalogue | {"key0": "私は新しい車を買った。"}))
        return timed(lambda: [str(translate_file(source, output))])


def translate_by_command(source: Path, output: Path) -> None:
    interfaces.run_command("--model=builtin", "-i", source, "-o", output)


def main(japanese: Path, english_to_german: str, large: int = 1000, rounds: int = 5) -> None:
    """JAPANESE has a sentence a line. Each cell is milliseconds for one text, and for many."""
    lines = spread(list(dict.fromkeys(read_lines(japanese))), 2 * large)
    known, unknown = lines[::2], lines[1::2]
    models = ["builtin", english_to_german]

    def row(
        name: str, ways: dict[str, Any], work: Callable[..., Run], texts: list[str] = unknown
    ) -> None:
        def cell(way: Any) -> str:
            sizes = {str(n): partial(work, way, texts[:n]) for n in (1, len(texts))}
            return "; ".join(f"{milliseconds(r):,.0f}" for r in in_turn(sizes, rounds).values())

        cells = [cell(ways[each]) if each in ways else "" for each in INTERFACES]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    def plainly(translate: Interface, texts: Sequence[str]) -> Run:
        return translate(texts, JA_EN)

    print(f"| Case | {' | '.join(INTERFACES)} |\n{'|---' * (1 + len(INTERFACES))}|")
    with open_interfaces(models) as ways:
        row("Plain", ways, plainly)
        for protocol in ("DeepL", "Google"):
            row(f"{protocol}'s API", {"HTTP": ways[protocol]}, plainly)
        row("A pivot", ways, lambda translate, texts: translate(texts, JA_DE))
        row("The same in two calls", ways, in_two_calls)
    with open_interfaces(models, max_model_memory_bytes=1) as ways:
        del ways["CLI"]  # which always opens its model
        row("A model that is closed", ways, after_another_model)
    with TemporaryDirectory() as folder:
        memory = write_memory(Path(folder, "memory.tmx"), known)
        with open_interfaces(models, memory=memory) as ways:
            row(f"A memory of {MEMORY_UNITS:,} units that has no text", ways, plainly)
            row("The same, with every text", ways, plainly, known)
    with Translator("builtin", device="cpu") as translator:
        ways = {"Python": translator.translate_file, "CLI": translate_by_command}
        row("A JSON catalogue and its lock", ways, partial(update_catalogue, changed=False))
        row("The same, after one text has changed", ways, partial(update_catalogue, changed=True))


if __name__ == "__main__":
    typer.run(main)
