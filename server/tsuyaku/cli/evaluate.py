"""`tsuyaku evaluate`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from tsuyaku.cli import backend as shared
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.extract import Extract, Segment
from tsuyaku.files.jobs.backend import Backend
from tsuyaku.files.jobs.batches import ExtractQueue
from tsuyaku.files.jobs.job import FileJob
from tsuyaku.files.output import open_output
from tsuyaku.messages import ModelInfo, Translation, TranslationOptions
from tsuyaku.pipeline.routing import Router
from tsuyaku.terminal.progress import progress_bar
from tsuyaku.text.languages import bleu_tokenizer


class _Run(NamedTuple):
    texts: list[str]
    seconds: float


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
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a model.")] = False,
    encoding: shared.EncodingOption = None,
    glossary: shared.GlossaryOption = None,
    backend_options: shared.BackendOptions,
    options: TranslationOptions,
) -> None:
    """Translate a test set, and print its BLEU and chrF with sacreBLEU's signatures.

    Several models of one pair each get a row, and are compared with the first.
    """
    sources, *expected = (
        column[:limit] for column in _read_test_set(source, references or [], encoding)
    )
    metrics = _metrics(expected, tokenize, lowercase)
    languages = options.source_language, [options.target_language]
    with shared.open_backend(shared.with_default_models(backend_options, *languages)) as backend:
        options = shared.with_glossary(options, glossary, backend)
        rivals = [] if backend_options.server else _rivals(backend.list_models(), options)
        if len(rivals) > 1:
            if output:
                raise InvalidRequestError("--output keeps the translations of one model: name one")
            runs = {
                name: _translate(backend, sources, replace(options, model=name)) for name in rivals
            }
            _print_comparison(runs, metrics, as_json)
            return
        run = _translate(backend, sources, options)
    _print_scores(run, metrics, as_json)
    if output:
        with open_output(output) as file:
            file.write("".join(f"{text}\n" for text in run.texts).encode())


def _metrics(references: list[list[str]], tokenize: str | None, lowercase: bool) -> dict[str, Any]:
    from sacrebleu import BLEU, CHRF

    tokenize = tokenize or bleu_tokenizer(references[0])
    try:
        bleu = BLEU(lowercase=lowercase, force=True, tokenize=tokenize, references=references)
    except (KeyError, RuntimeError, ImportError) as error:
        raise InvalidRequestError(
            f"the tokeniser {tokenize!r} cannot be used; 13a, intl, zh, char and none always can"
        ) from error
    return {"BLEU": bleu, "chrF2": CHRF(lowercase=lowercase, references=references)}


def _rivals(models: Sequence[ModelInfo], options: TranslationOptions) -> list[str]:
    """The models that could each translate the test set alone, as the first of them would."""
    router, names = Router(models), []
    route = router.route(options.source_language, options.target_language)
    for model in models:
        with suppress(NotFoundError):
            router.route(options.source_language or route.source, route.target, model.name)
            names.append(model.name)
    return names


def _translate(backend: Backend, sources: list[str], options: TranslationOptions) -> _Run:
    size = sum(len(text.encode()) + 1 for text in sources)
    segments = [Segment(text, line=line) for line, text in enumerate(sources, 1)]
    texts: list[str] = []

    def keep(_: Extract, translations: list[Translation]) -> None:
        texts.extend(translation.text for translation in translations)

    with progress_bar("Translating", size, counts=False) as advance:
        started = perf_counter()
        with ExtractQueue(FileJob(backend), options, keep, advance) as queue:
            queue.add(Extract(segments, "\n".join, size))
    return _Run(texts, perf_counter() - started)


def _print_scores(run: _Run, metrics: dict[str, Any], as_json: bool) -> None:
    texts, seconds = run
    scores = {name: metric.corpus_score(texts, None).score for name, metric in metrics.items()}
    if as_json:
        report = {
            name: {"score": round(score, 2), "signature": str(metrics[name].get_signature())}
            for name, score in scores.items()
        }
        print(json.dumps({**report, "lines": len(texts), "seconds": round(seconds, 2)}))
        return
    for name, score in scores.items():
        print(f"{name} {score:.2f}  {metrics[name].get_signature()}")
    print(f"{len(texts)} lines in {seconds:.1f} s, {len(texts) / seconds:.1f} a second")


def _print_comparison(runs: dict[str, _Run], metrics: dict[str, Any], as_json: bool) -> None:
    """Each p-value is that of sacreBLEU's paired bootstrap test against the first model."""
    from sacrebleu.significance import PairedTest

    systems: list[tuple[str, Sequence[str]]] = [(name, run.texts) for name, run in runs.items()]
    signatures, results = PairedTest(systems, metrics, None, test_type="bs", n_jobs=1)()
    for index, (model, run) in enumerate(runs.items()):
        scores: dict[str, Any] = {name: results[name][index] for name in signatures}
        if index and run.texts == systems[0][1]:  # which sacreBLEU would give its lowest p-value
            for each in scores.values():
                each.p_value = 1.0
        if as_json:
            report = {
                name: {
                    "score": round(float(each.score), 2),
                    "p_value": each.p_value,
                    "signature": str(signatures[name]),
                }
                for name, each in scores.items()
            }
            totals = {"lines": len(run.texts), "seconds": round(run.seconds, 2)}
            print(json.dumps({"model": model, **report, **totals}))
            continue
        cells = [
            f"{name} {each.score:5.2f} " + (f"(p = {each.p_value:.3f})" if index else "(baseline) ")
            for name, each in scores.items()
        ]
        print(model.ljust(max(map(len, runs))), *cells, f"{run.seconds:.1f} s", sep="  ")
    if not as_json:
        print(*(f"{name} {signature}" for name, signature in signatures.items()), sep="\n")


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
            reason = "expected source<TAB>reference, or a reference file"
            raise InvalidRequestError(reason, lone, file=source)
        columns = [[cells[side] for _, cells in rows] for side in (0, 1)]
    for path, column in zip(references, columns[1:], strict=False):
        if len(column) != len(columns[0]):
            raise InvalidRequestError(
                f"{source} has {len(columns[0])} lines, but {path} has {len(column)}"
            )
    if not any(columns[0]):
        raise InvalidRequestError(f"{source} is empty")
    return columns
