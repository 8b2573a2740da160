"""How often inventions are stopped, and what the checks cost.

python -m benchmarks.faithfulness inventions
python -m benchmarks.faithfulness news SOURCE REFERENCE
python -m benchmarks.faithfulness unchanged GERMAN
python -m benchmarks.faithfulness detection LANGUAGES_TSV
python -m benchmarks.faithfulness mails
python -m benchmarks.faithfulness repeats SOURCE
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from typing import Any
from unittest.mock import patch

import typer
from sacrebleu import corpus_bleu

from tsuyaku.files.decoding import read_lines
from tsuyaku.messages import Translation, TranslationOptions, TranslationWarning
from tsuyaku.pipeline import attempt, passes
from tsuyaku.pipeline.detection import prior
from tsuyaku.pipeline.paragraphs import detect_runs, find_paragraphs
from tsuyaku.pipeline.searches import RecentSearches
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH
from tsuyaku.translator import Translator

MODEL = "google-t5/t5-small"
OPTIONS = TranslationOptions(source_language="en", target_language="de")
# Short reviews, chat lines and fragments, written after the checks were tuned. Each row has a
# source, an output of t5-small, and a model's label for it: real, wrong, copy or invention.
LABELLED = Path(__file__).with_name("labelled.tsv")
SUPPORT = Path(__file__).with_name("support.tsv")  # model-written paragraphs, with their language

app = typer.Typer(add_completion=False)


@contextmanager
def without_checks() -> Iterator[None]:
    """Leaves only the constraints on stand-ins and terms."""

    def never(*_: Any, **__: Any) -> bool:
        return False

    with (
        patch.multiple(attempt, is_doubtful=never, copied_share=never, has_loop=never),
        patch.multiple(passes, is_doubtful=never),
        patch.multiple(attempt.Attempt, has_changed_a_number=never, may_have_omitted=never),
    ):
        yield


def translate(
    translator: Translator, lines: list[str], recent: RecentSearches | None = None
) -> list[Translation]:
    return translator.submit(lines, OPTIONS, recent=recent).result()


@app.command()
def inventions(model: str = MODEL) -> None:
    """Prints each output that has no label yet, and counts it against the checks."""
    rows = [line.split("\t") for line in read_lines(LABELLED)]
    labels = {(source, output): label for source, output, label in rows}
    sources = list(dict.fromkeys(source for source, *_ in rows))
    with Translator(model) as translator:
        with without_checks():
            before = translate(translator, sources)
        after = translate(translator, sources)

    def label(source: str, translation: Translation) -> str:
        if TranslationWarning.WITHHELD in translation.warnings:
            return "withheld"
        if (source, translation.text) not in labels:
            print(source, translation.text, "unlabelled", sep="\t")
        return labels.get((source, translation.text), "unlabelled")

    outcomes = Counter(
        (label(source, first), label(source, last))
        for source, first, last in zip(sources, before, after, strict=True)
    )
    for (first, last), count in sorted(outcomes.items()):
        print(f"{first:>10} without the checks, {last:<10} with them: {count}")
    ends = Counter({last: n for (first, last), n in outcomes.items() if first == "invention"})
    stopped = ends.total() - ends["invention"] - ends["unlabelled"]
    print(f"{len(sources)} lines, {ends.total()} inventions, {stopped / ends.total():.1%} stopped")
    print(f"{ends['real'] / stopped:.1%} of those end as a real translation")


@app.command()
def news(source: Path, reference: Path, model: str = MODEL, threads: int = 1) -> None:
    """The checks' cost is what a run with them takes beyond one without, given the searches."""
    lines, references = read_lines(source), read_lines(reference)

    def timed(recent: RecentSearches) -> tuple[list[Translation], float]:
        started = process_time()
        return translate(translator, lines, recent), process_time() - started

    with Translator(model, threads=threads) as translator:
        searches = RecentSearches(limit=10**6)
        with without_checks():
            before, whole = timed(searches)
            _, replayed = timed(searches)
        after, checked = timed(searches)
    for name, translations in (("without", before), ("with", after)):
        bleu = corpus_bleu([each.text for each in translations], [references])
        print(f"BLEU {name} the checks: {bleu.score:.2f}")
    counts = Counter(each.warning.value for one in after for each in one.sentence_warnings)
    print(f"{len(lines)} lines; sentences with warnings: {dict(counts)}")
    cost = checked - replayed
    print(f"the checks take {cost:.2f} of {whole + cost:.1f} CPU s: {cost / (whole + cost):.1%}")


@app.command()
def unchanged(german: Path, model: str = MODEL, limit: int | None = None) -> None:
    """The share of lines in the target language that come back as they are."""
    lines = read_lines(german)[:limit]
    with Translator(model) as translator:
        results = translate(translator, lines)
    same = [each for each, line in zip(results, lines, strict=True) if each.text == line]
    print(f"{len(same) / len(lines):.1%} of {len(lines)} lines are unchanged")
    print(f"{sum(bool(each.warnings) for each in same)} of those have a warning")


@app.command()
def detection(table: Path) -> None:
    """With the built-in model, so with no hint of which languages the table has."""
    languages, texts = zip(*(line.split("\t") for line in read_lines(table)), strict=True)
    with Translator(threads=1) as translator:
        translator.detect(texts[:1])
        started = process_time()
        found = [each.language for each in translator.detect(texts)]
    right = sum(map(str.__eq__, found, languages)) / len(texts)
    print(f"{right:.1%} right, {(process_time() - started) / len(texts) * 1e6:.0f} µs a text")


@app.command()
def mails(count: int = 300, model: str = MODEL) -> None:
    """Routes mails of one or two languages, and prints the English paragraphs' translations."""
    pool = defaultdict(list)
    for language, text in (line.split("\t") for line in read_lines(SUPPORT)):
        pool[language].append(text)
    generator, right = random.Random(0), []
    for _ in range(count):
        text, expected = "", {}
        for index, language in enumerate(generator.choices(list(pool), k=generator.randint(1, 2))):
            quote = generator.choice(["> ", ""]) if index else ""
            for paragraph in generator.sample(pool[language], generator.randint(1, 3)):
                expected[len(text)] = language
                text += f"{quote}{paragraph}\n\n"
        paragraphs = find_paragraphs(text, "text", MAX_MARKUP_DEPTH)
        [runs] = detect_runs([paragraphs], partial(prior, is_served=pool.__contains__))
        for start, language in expected.items():
            right.append(
                [run for run in runs if run.start <= start][-1].detection.language == language
            )
    print(f"{sum(right) / len(right):.1%} of {len(right)} paragraphs go by their own language")
    with Translator(model) as translator:
        for source, found in zip(pool["en"], translate(translator, pool["en"]), strict=True):
            print(source, found.text, *found.warnings, sep="\n    ")


@app.command()
def repeats(source: Path, model: str = MODEL) -> None:
    """Twenty sentences ten times over, against 200 distinct ones."""
    lines = read_lines(source)[:200]
    with Translator(model) as translator:
        translate(translator, lines[:20])
        seconds = []
        for batch in (lines[::10] * 10, lines):
            started = perf_counter()
            translate(translator, batch)
            seconds.append(perf_counter() - started)
    print(f"{seconds[0]:.2f} s against {seconds[1]:.2f} s: {seconds[0] / seconds[1]:.0%}")


if __name__ == "__main__":
    app()
