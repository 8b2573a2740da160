"""`tsuyaku evaluate`."""

import json
from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Argument, Option

from tsuyaku.cli import backend as shared
from tsuyaku.cli.options import (
    DeviceOption,
    ModelOption,
    PrecisionOption,
    ThreadsOption,
    progress_bar,
)
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.batches import translate_extracts
from tsuyaku.files.decoding import read_lines
from tsuyaku.files.extract import Extract, Segment
from tsuyaku.files.glossary import read_glossary
from tsuyaku.messages import TranslationOptions
from tsuyaku.text.languages import bleu_tokenizer


def evaluate(
    source: Annotated[Path, Argument(help="One text a line; alone, source<TAB>reference lines.")],
    references: Annotated[
        list[Path] | None,
        Argument(metavar="[REFERENCE]...", help="Its translations, line for line."),
    ] = None,
    model: ModelOption = None,
    source_language: shared.SourceOption = None,
    target_language: shared.TargetOption = None,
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
    no_split: shared.NoSplitOption = False,
    beam_size: shared.BeamSizeOption = None,
    exact_beam: shared.ExactBeamOption = False,
    length_penalty: shared.LengthPenaltyOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = None,
    threads: ThreadsOption = None,
    server: shared.ServerOption = None,
    api_key: shared.ApiKeyOption = None,
    tls: shared.TlsOption = False,
    tls_ca: shared.TlsCaOption = None,
    tls_certificate: shared.TlsCertificateOption = None,
    tls_key: shared.TlsKeyOption = None,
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
    options = TranslationOptions(
        source_language=source_language,
        target_language=target_language,
        glossary=read_glossary(glossary, source_language, target_language) if glossary else {},
        split_sentences=not no_split,
        beam_size=beam_size,
        exact_beam=exact_beam,
        length_penalty=length_penalty,
    )
    backend = shared.open_backend(
        model,
        server,
        device=device,
        precision=precision,
        threads=threads,
        api_key=api_key,
        tls=tls,
        tls_files=(tls_ca, tls_certificate, tls_key),
    )
    test_set = Extract(
        [Segment(text) for text in sources], lambda texts: "".join(f"{text}\n" for text in texts)
    )
    with backend, progress_bar("Translating", len(sources)) as advance:
        started = perf_counter()
        [(_, translations)] = translate_extracts(backend, [test_set], options, advance)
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
        with shared.open_output(output) as file:
            file.write(test_set.rebuild(texts).encode())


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
