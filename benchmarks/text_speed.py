"""What the text layer costs: against the engine's time, and as documents grow tenfold.

python -m benchmarks.text_speed layer SENTENCES
python -m benchmarks.text_speed terms
python -m benchmarks.text_speed share SENTENCES
python -m benchmarks.text_speed scaling SENTENCES
python -m benchmarks.text_speed command SENTENCES
"""

import html
import json
import subprocess
import sys
import textwrap
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import typer

from benchmarks.text_quality import (
    CUE_WIDTH,
    LANGUAGES,
    MODEL,
    as_cues,
    replaying,
    translate_content,
)
from tests.server.files.catalogues.samples import SAMPLES
from tsuyaku.files.decoding import read_lines
from tsuyaku.loading.model import open_model
from tsuyaku.pipeline.requests.translation import LONG_SENTENCE_TOKENS
from tsuyaku.text.document import Document, ParseOptions
from tsuyaku.text.languages import uses_spaces
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.translator import Translator

app = typer.Typer(add_completion=False)


def seconds(work: Callable[[], object]) -> float:
    started = perf_counter()
    work()
    return perf_counter() - started


def least_cpu_seconds(work: Callable[[], object], runs: int = 3) -> float:
    return min(timeit.repeat(work, "gc.enable()", process_time, repeat=runs, number=1))


@app.command()
def layer(
    sentences: Path, model: str | None = None, source: str = "ja", target: str = "en"
) -> None:
    """The layer alone, for each sentence. Of a TSV file, the first column is read."""
    lines = [line.partition("\t")[0] for line in read_lines(sentences)]
    with open_model(model) as opened:
        vocabulary = opened.source_vocabulary
        options = ParseOptions(
            format="text",
            source_language=source,
            target_language=target,
            alphabet=Alphabet(vocabulary, opened.target_vocabulary, uses_spaces(source)),
            glossary=None,
            split_sentences=True,
            max_tokens=LONG_SENTENCE_TOKENS,
            max_markup_depth=MAX_MARKUP_DEPTH,
        )

    def there_and_back() -> None:
        for document in (Document(line, options) for line in lines):
            document.assemble(
                [
                    document.restore(each, each.masked, "Any words.", None)
                    for each in document.sentences
                ]
            )

    whole = least_cpu_seconds(there_and_back, 7) / len(lines)
    tokens = least_cpu_seconds(lambda: [vocabulary.encode(line) for line in lines], 7) / len(lines)
    print(f"{whole * 1e6:.1f} µs a line, of which SentencePiece takes {tokens * 1e6:.1f}")


@app.command()
def terms(model: str = MODEL, count: int = 9000) -> None:
    """One sentence, with a large glossary that has been sent before and with none."""
    glossary = {f"term {number}": f"Begriff {number}" for number in range(count)}
    sentence = ["The committee will publish its report on the new railway line next week."]
    with Translator(model, threads=1) as translator:
        none, some = (
            least_cpu_seconds(
                partial(translator.translate, sentence, glossary=each, **LANGUAGES), 20
            )
            for each in ({}, glossary)
        )
    print(f"{some * 1e3:.1f} ms against {none * 1e3:.1f} ms: {some / none:.2f}x")


@app.command()
def share(sentences: Path, model: str = MODEL, limit: int = 500) -> None:
    """The text layer's time on plain sentences, against the engine's."""
    lines = read_lines(sentences)[:limit]
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        replay = translator.engine
        translator.translate(lines, **LANGUAGES)
        inside = seconds(lambda: translator.translate(lines, **LANGUAGES))
    print(f"engine {replay.seconds:.2f} s, text layer {inside:.3f} s")
    print(f"share of the layer {inside / (inside + replay.seconds):.2%}")
    print(f"{inside / len(lines) * 1e6:.0f} µs a sentence")


def tagged(line: str) -> str:
    first, second, third, *rest = html.escape(line, quote=False).split()
    return f'{first} <a href="/page">{second} <b>{third}</b></a> {" ".join(rest)}'


def cues(lines: list[str]) -> str:
    return as_cues([part for line in lines for part in textwrap.wrap(line, CUE_WIDTH)])


DOCUMENTS: dict[str, Callable[[list[str]], str]] = {
    "text": "\n".join,
    "text, one line": " ".join,
    "text, wrapped": lambda lines: textwrap.fill(" ".join(lines), 72),
    "text, glossary": "\n".join,
    "markdown": lambda lines: "".join(f"- **Note:** {line}\n" for line in lines),
    "html": lambda lines: "".join(f"<p>{tagged(line)}</p>\n" for line in lines),
    "html, one paragraph": lambda lines: f"<p>{' '.join(map(tagged, lines))}</p>",
    "html, empty tags": lambda lines: f"The {'<b></b>' * 28 * len(lines)}door is open.",
    "xml": lambda lines: f"<r>{''.join(f'<s>{tagged(line)}</s>' for line in lines)}</r>",
    "srt": cues,
    "vtt": lambda lines: "WEBVTT\n\n" + cues(lines).replace(",000", ".000"),
    "po": lambda lines: "".join(
        f'msgid {json.dumps(f"%s: {line}", ensure_ascii=False)}\nmsgstr ""\n\n' for line in lines
    ),
    "json": lambda lines: json.dumps(
        {str(key): f"{{name}}: {line}" for key, line in enumerate(lines)}
    ),
}
DOCUMENTS |= {
    name.replace(" ", ", "): lambda lines, name=name: SAMPLES[name].write(
        {f"key{number}": line for number, line in enumerate(lines)}
    )
    for name in ("android", "strings", "xcstrings", "xliff 1.2", "xliff 2.0", "yaml", "properties")
}


@app.command()
def scaling(sentences: Path, model: str = MODEL) -> None:
    """The text layer's time on documents of 500 and of 5,000 sentences: 20, over and over.

    A file's repeated texts are sent once, so a format of one text a sentence times its reader.
    """
    lines = [line for line in read_lines(sentences) if len(line.split()) > 8 and line[-1] == "."][
        :20
    ]
    terms = {f"term {number}": f"Begriff {number}" for number in range(10_000)}
    terms |= {line.split()[4]: "Begriff" for line in lines}
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        for name, build in DOCUMENTS.items():
            run = partial(
                translate_content,
                translator,
                name="document",
                format=name.partition(",")[0],
                glossary=terms if "glossary" in name else {},
            )
            run(build(lines * 2))
            small, large = (
                least_cpu_seconds(partial(run, build(lines * times))) for times in (25, 250)
            )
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
