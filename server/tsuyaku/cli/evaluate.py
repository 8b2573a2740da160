"""`tsuyaku evaluate`."""

import json
from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Argument, Option

from tsuyaku.cli import backend as shared
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.extract import Extract, Segment
from tsuyaku.files.jobs.batches import translate_extracts
from tsuyaku.files.jobs.job import Job
from tsuyaku.files.output import open_output
from tsuyaku.messages import TranslationOptions
from tsuyaku.terminal.progress import progress_bar
from tsuyaku.text.languages import bleu_tokenizer


@shared.with_shared_options(without=["alternatives", "alignments"])
def evaluate(
    source: Annotated[Path, Argument(help="One text a line; alone, source<TAB>reference lines.")],
    references: Annotated[
        list[Path] | None,
        Argument(metavar="REFERENCE", help="Its translations, line for line."),
    ] = None,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Keep the translations here.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Use only the first so many lines.")] = None,
    tokenize: Annotated[
        str | None,
        Option(help="sacreBLEU's tokeniser.", show_default="13a, or char for Japanese and Chinese"),
    ] = None,
    lowercase: Annotated[bool, Option("--lowercase", help="Ignore case.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    encoding: shared.EncodingOption = None,
    glossary: shared.GlossaryOption = None,
    backend_options: shared.BackendOptions,
    options: TranslationOptions,
) -> None:
    """Translate a test set, and print its BLEU and chrF with sacreBLEU's signatures."""
    from sacrebleu import BLEU, CHRF

    sources, *expected = (
        column[:limit] for column in _read_test_set(source, references or [], encoding)
    )
    try:
        metrics = [
            BLEU(lowercase=lowercase, force=True, tokenize=tokenize or bleu_tokenizer(expected[0])),
            CHRF(lowercase=lowercase),
        ]
    except (KeyError, RuntimeError, ImportError) as error:
        raise InvalidRequestError(
            f"the tokeniser {tokenize!r} cannot be used; 13a, intl, zh, char and none always can"
        ) from error
    languages = options.source_language, [options.target_language]
    size = sum(len(text.encode()) + 1 for text in sources)
    test_set = Extract(
        [Segment(text, line=line) for line, text in enumerate(sources, 1)], "\n".join, size
    )
    with (
        shared.open_backend(shared.with_default_models(backend_options, *languages)) as backend,
        progress_bar("Translating", size, counts=False) as advance,
    ):
        options = shared.with_glossary(options, glossary, backend)
        started = perf_counter()
        [(_, translations)] = translate_extracts(Job(backend), [test_set], options, advance)
        seconds = perf_counter() - started
    texts = [translation.text for translation in translations]
    scores = [(metric.corpus_score(texts, expected), metric.get_signature()) for metric in metrics]
    if as_json:
        report = {
            score.name: {"score": round(score.score, 2), "signature": str(signature)}
            for score, signature in scores
        }
        print(json.dumps({**report, "lines": len(texts), "seconds": round(seconds, 2)}))
    else:
        for score, signature in scores:
            print(f"{score.name} {score.score:.2f}  {signature}")
        print(f"{len(texts)} lines in {seconds:.1f} s, {len(texts) / seconds:.1f} a second")
    if output:
        with open_output(output) as file:
            file.write("".join(f"{text}\n" for text in texts).encode())


def _read_test_set(source: Path, references: list[Path], encoding: str | None) -> list[list[str]]:
    """The sources, and then each set of references."""
    columns = [read_lines(path, encoding) for path in (source, *references)]
    for column in columns:
        while len(column) > min(map(len, columns)) and not column[-1].strip():
            column.pop()
    if not references:
        rows = [
            (number, line.split("\t")) for number, line in enumerate(columns[0], 1) if line.strip()
        ]
        if lone := next((number for number, cells in rows if len(cells) < 2), None):
            raise InvalidRequestError(
                f"{source}, line {lone}: expected source<TAB>reference, or a reference file"
            )
        columns = [[cells[side] for _, cells in rows] for side in (0, 1)]
    for path, column in zip(references, columns[1:], strict=False):
        if len(column) != len(columns[0]):
            raise InvalidRequestError(
                f"{source} has {len(columns[0])} lines, but {path} has {len(column)}"
            )
    if not any(columns[0]):
        raise InvalidRequestError(f"{source} is empty")
    return columns
