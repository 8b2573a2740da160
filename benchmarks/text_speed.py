"""What the text layer costs: against the engine's time, and as documents grow tenfold.

python -m benchmarks.text_speed share SENTENCES
python -m benchmarks.text_speed scaling SENTENCES
python -m benchmarks.text_speed command SENTENCES
"""

import html
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import typer

from benchmarks.text_quality import LANGUAGES, MODEL, replaying
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.formats import extract
from tsuyaku.loading.model import open_model
from tsuyaku.translator import Translator

app = typer.Typer(add_completion=False)


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


@app.command()
def share(sentences: Path, model: str = MODEL, limit: int = 500) -> None:
    """The text layer's time on plain sentences, against the engine's."""
    lines = read_lines(sentences)[:limit]
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        replay = translator.engine
        translator.translate(lines, **LANGUAGES)
        layer = seconds(lambda: translator.translate(lines, **LANGUAGES))
    print(f"engine {replay.seconds:.2f} s, text layer {layer:.3f} s")
    print(f"share of the layer {layer / (layer + replay.seconds):.2%}")
    print(f"{layer / len(lines) * 1e6:.0f} µs a sentence")


def tagged(line: str) -> str:
    first, second, third, *rest = html.escape(line, quote=False).split()
    return f'{first} <a href="/page">{second} <b>{third}</b></a> {" ".join(rest)}'


def cues(lines: list[str], comma: str) -> str:
    timing = f"00:00:01{comma}000 --> 00:00:02{comma}000"
    wrapped = (line.replace(" ", "\n", 1) for line in lines)
    return "".join(f"{number}\n{timing}\n{line}\n\n" for number, line in enumerate(wrapped, 1))


DOCUMENTS: dict[str, Callable[[list[str]], str]] = {
    "text": "\n".join,
    "text, one line": " ".join,
    "text, glossary": "\n".join,
    "markdown": lambda lines: "".join(f"- **Note:** {line}\n" for line in lines),
    "html": lambda lines: "".join(f"<p>{tagged(line)}</p>\n" for line in lines),
    "html, one paragraph": lambda lines: f"<p>{' '.join(map(tagged, lines))}</p>",
    "xml": lambda lines: f"<r>{''.join(f'<s>{tagged(line)}</s>' for line in lines)}</r>",
    "srt": lambda lines: cues(lines, ","),
    "vtt": lambda lines: "WEBVTT\n\n" + cues(lines, "."),
    "po": lambda lines: "".join(
        f'msgid {json.dumps(f"%s: {line}", ensure_ascii=False)}\nmsgstr ""\n\n' for line in lines
    ),
    "json": lambda lines: json.dumps(
        {str(key): f"{{name}}: {line}" for key, line in enumerate(lines)}
    ),
}


def translate_file(
    translator: Translator, text: str, format: str, glossary: dict[str, str]
) -> None:
    for part in extract([text], format):
        results = translator.translate(
            part.texts, format=part.format, glossary=glossary, **LANGUAGES
        )
        part.rebuild([result.text for result in results])


@app.command()
def scaling(sentences: Path, model: str = MODEL) -> None:
    """The text layer's time on documents of 500 and of 5,000 sentences: 20, over and over."""
    lines = [line for line in read_lines(sentences) if len(line.split()) > 8 and line[-1] == "."][
        :20
    ]
    terms = {f"term {number}": f"Begriff {number}" for number in range(10_000)}
    terms |= {line.split()[4]: "Begriff" for line in lines}
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        for name, build in DOCUMENTS.items():
            run = partial(
                translate_file,
                translator,
                format=name.partition(",")[0],
                glossary=terms if "glossary" in name else {},
            )
            run(build(lines * 2))
            small, large = (seconds(partial(run, build(lines * times))) for times in (25, 250))
            print(f"{name:20} {small:6.3f} s {large:6.2f} s  {large / small:4.1f}x")


@app.command()
def command(sentences: Path, model: str = MODEL, limit: int = 1500) -> None:
    """`tsuyaku translate` as a whole process: one sentence, then bulk against Translator."""
    lines = read_lines(sentences)[:limit]
    program = [str(Path(sys.executable).with_name("tsuyaku")), "translate", "--model", model]
    program += ["--from", LANGUAGES["source_language"], "--to", LANGUAGES["target_language"]]

    def run(texts: list[str]) -> None:
        subprocess.run(program, input="\n".join(texts).encode(), capture_output=True, check=True)

    start_up = sorted(seconds(lambda: run(["The door is open."])) for _ in range(3))[1]
    whole = seconds(lambda: run(lines))
    with Translator(model) as translator:
        inside = seconds(lambda: translator.translate(lines, **LANGUAGES))
    print(f"one sentence {start_up:.2f} s")
    print(f"{len(lines)} lines: {whole:.1f} s, in process {inside:.1f} s: {inside / whole:.0%}")
    print(f"start-up aside: {inside / (whole - start_up):.0%}")


if __name__ == "__main__":
    app()
