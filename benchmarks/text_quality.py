"""What the text layer does for quality: sentences, wrapped lines, glossaries and inline tags.

python -m benchmarks.text_quality sentences SOURCE REFERENCE
python -m benchmarks.text_quality glossary SOURCE REFERENCE TERMS
python -m benchmarks.text_quality wrapped SOURCE REFERENCE
python -m benchmarks.text_quality apart LINES
python -m benchmarks.text_quality markup SOURCE REFERENCE
"""

import html
import re
import textwrap
from collections import Counter
from concurrent.futures import Future
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import mean
from time import gmtime, perf_counter, strftime
from typing import Any
from xml.etree import ElementTree

import typer
from sacrebleu import corpus_bleu

from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.translation import translate_bytes
from tsuyaku.loading.model import Model, open_model
from tsuyaku.messages import TranslationOptions
from tsuyaku.text.wrapping.detection import find_continued
from tsuyaku.translator import Translator

MODEL = "google-t5/t5-small"
LANGUAGES: dict[str, Any] = {"source_language": "en", "target_language": "de"}
CUE_WIDTH = 42  # the usual length of a subtitle's line
TAG = re.compile(r"<[^<>]+>")
TERM = re.compile(r'<g id="(\d+)">([^<]*)</g>')

app = typer.Typer(add_completion=False)


class Replay:
    """An engine that searches each job once. A search's result depends on nothing but its job."""

    def __init__(self, model: Model) -> None:
        self.engine = model.engine
        self.found: dict[Any, list[Hypothesis]] = {}
        self.scores: dict[Any, Future[list[list[Hypothesis]]]] = {}
        self.seconds = 0.0

    def score(self, pairs: Any, *arguments: Any, **options: Any) -> Future[list[list[Hypothesis]]]:
        key = repr(pairs)
        if key not in self.scores:
            self.scores[key] = self.engine.score(pairs, *arguments, **options)
        return self.scores[key]

    def submit(self, jobs: list[Job], *_: object) -> Future[list[list[Hypothesis]]]:
        keys = [(tuple(job.source), job.options.attention, job.guide is None) for job in jobs]
        # A result with attention serves a job that asks for none.
        traced = [(source, True, is_free) for source, _, is_free in keys]
        keys = [
            other if other in self.found else key for key, other in zip(keys, traced, strict=True)
        ]
        if new := {key: job for key, job in zip(keys, jobs, strict=True) if key not in self.found}:
            started = perf_counter()
            self.found |= zip(new, self.engine.submit([*new.values()]).result(), strict=True)
            self.seconds += perf_counter() - started
        future: Future[list[list[Hypothesis]]] = Future()
        future.set_result([self.found[key] for key in keys])
        return future


def replaying(model: Model) -> Model:
    return replace(model, engine=Replay(model))


def bleu(texts: list[str], references: list[str]) -> str:
    return f"BLEU {corpus_bleu(texts, [references]).score:.2f}"


def translate(translator: Translator, sources: list[str], **options: Any) -> list[str]:
    return [each.text for each in translator.translate(sources, **LANGUAGES, **options)]


def translate_bare(model: Model, sources: list[str]) -> list[str]:
    """Each text goes to the engine whole, with no text layer."""
    config = model.config
    [pair] = [
        pair
        for pair in config.language_pairs
        if [pair.source, pair.target] == [*LANGUAGES.values()]
    ]
    search = SearchOptions(config.search.beam_size, config.search.length_penalty)
    encoded = (model.source_vocabulary.encode(source) for source in sources)
    jobs = [Job([*pair.prefix, *ids, config.tokens.source_end], search) for ids in encoded]
    return [
        model.target_vocabulary.decode(best.tokens) for [best] in model.engine.submit(jobs).result()
    ]


@app.command()
def sentences(source: Path, reference: Path, model: str = MODEL, limit: int | None = None) -> None:
    """BLEU with the text layer and without."""
    sources, references = read_lines(source)[:limit], read_lines(reference)[:limit]
    with open_model(model) as opened:
        replayed = replaying(opened)
        results = Translator(replayed).translate(sources, **LANGUAGES)
        print("with the layer   ", bleu([each.text for each in results], references))
        print("the engine alone ", bleu(translate_bare(replayed, sources), references))
    print("warnings", dict(Counter(str(name) for each in results for name in each.warnings)))


def as_cues(texts: list[str]) -> str:
    """SubRip, with cues of two seconds that follow each other."""
    times = [strftime("%H:%M:%S,000", gmtime(2 * index)) for index in range(len(texts) + 1)]
    return "".join(
        f"{index + 1}\n{times[index]} --> {times[index + 1]}\n{text}\n\n"
        for index, text in enumerate(texts)
    )


def translate_content(translator: Translator, content: str, name: str, **options: Any) -> str:
    return translate_bytes(translator, content.encode(), name, **LANGUAGES, **options)[0].decode()


@app.command()
def wrapped(
    source: Path, reference: Path, model: str = MODEL, limit: int | None = None, width: int = 72
) -> None:
    """BLEU of whole lines, of the same wrapped with no blank line between, and of them as cues."""
    sources, references = read_lines(source)[:limit], read_lines(reference)[:limit]

    def report(name: str, parts: list[list[str]], outputs: list[str]) -> None:
        assert len(outputs) == sum(map(len, parts))
        remaining = iter(outputs)
        print(f"{name:24}", bleu([" ".join(islice(remaining, len(p))) for p in parts], references))

    lines = [textwrap.wrap(each, width) for each in sources]
    text = "\n".join(chain(*lines))
    cues = [textwrap.wrap(each, CUE_WIDTH) for each in sources]
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        print(f"{'whole lines':24}", bleu(translate(translator, sources), references))
        report("wrapped, as one text", lines, translate(translator, [text])[0].split("\n"))
        report(
            "wrapped, as a file", lines, translate_content(translator, text, "a.txt").split("\n")
        )
        subtitles = translate_content(translator, as_cues([*chain(*cues)]), "a.srt")
        report("cut into cues", cues, subtitles.splitlines()[2::4])


@app.command()
def apart(lines: Path, language: str = "en") -> None:
    """How many lines of a corpus or a chat log are left apart, as they should be."""
    joined = list(find_continued(read_lines(lines), language))
    print(f"{joined.count(False)} of {len(joined)}: {joined.count(False) / len(joined):.2%}")


@app.command()
def glossary(
    source: Path, reference: Path, terms: Path, model: str = MODEL, limit: int | None = None
) -> None:
    """TERMS has an index, a line number, and then pairs of terms. Each line is one request."""
    all_sources, all_references = read_lines(source), read_lines(reference)
    rows = [line.rstrip("\t").split("\t") for line in read_lines(terms)[:limit]]
    sources = [all_sources[int(row[1]) - 1] for row in rows]
    references = [all_references[int(row[1]) - 1] for row in rows]
    glossaries = [dict(zip(row[2::2], row[3::2], strict=True)) for row in rows]
    seconds = []
    with Translator(model) as translator:
        for name, given in (("no glossary", [{}] * len(rows)), ("glossary", glossaries)):
            started = perf_counter()
            futures = [
                translator.submit([text], TranslationOptions(**LANGUAGES, glossary=entries))
                for text, entries in zip(sources, given, strict=True)
            ]
            texts = [future.result()[0].text for future in futures]
            seconds.append(perf_counter() - started)
            terms_in = [
                (re.escape(term), text)
                for text, each in zip(texts, glossaries, strict=True)
                for term in each.values()
            ]
            begun = mean(bool(re.search(rf"\b{term}", text)) for term, text in terms_in)
            whole = mean(bool(re.search(rf"\b{term}\b", text)) for term, text in terms_in)
            print(
                f"{name:12} terms {begun:.1%} ({whole:.1%} uninflected) ", bleu(texts, references)
            )
    print(f"{seconds[1]:.1f} s against {seconds[0]:.1f} s: {seconds[1] / seconds[0]:.2f}x")


def strip_tags(text: str) -> str:
    return html.unescape(TAG.sub("", text))


def is_sound(source: str, output: str) -> bool:
    try:
        ElementTree.fromstring(f"<root>{output}</root>")
    except ElementTree.ParseError:
        return False
    return Counter(TAG.findall(source)) == Counter(TAG.findall(output))


def placed_terms(output: str, reference: str) -> list[bool]:
    """For each tagged term of the reference that the output holds, whether just it is tagged."""
    tagged = dict(TERM.findall(output))
    return [
        tagged.get(number, "").strip() == term.strip()
        for number, term in TERM.findall(reference)
        if re.search(rf"(?<!\w){re.escape(html.unescape(term.strip()))}(?!\w)", strip_tags(output))
    ]


@app.command()
def markup(source: Path, reference: Path, model: str = MODEL, limit: int | None = None) -> None:
    """Both files hold inline XML, in which <g> tags with one id mark the same words."""
    sources, references = read_lines(source)[:limit], read_lines(reference)[:limit]
    with open_model(model) as opened:
        translator = Translator(replaying(opened))
        outputs = translate(translator, sources, format="xml")
        plain = translate(translator, [strip_tags(each) for each in sources])
    stripped = [strip_tags(each) for each in references]
    placed = [
        each for pair in zip(outputs, references, strict=True) for each in placed_terms(*pair)
    ]
    print(f"well formed, with every tag: {sum(map(is_sound, sources, outputs))}/{len(sources)}")
    print("tags stripped afterwards ", bleu([strip_tags(each) for each in outputs], stripped))
    print("tags stripped beforehand ", bleu(plain, stripped))
    print(f"tag on the term: {sum(placed)}/{len(placed)} = {sum(placed) / len(placed):.1%}")


if __name__ == "__main__":
    app()
