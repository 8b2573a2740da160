"""`tsuyaku translate`."""

import codecs
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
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
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.files.formats import FORMATS, choose_format, extract
from tsuyaku.files.glossary import read_glossary
from tsuyaku.messages import Translation, TranslationOptions

SHOWN_WARNINGS = 10
_UNICODE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def translate(
    texts: Annotated[
        list[str] | None,
        Argument(
            metavar="[TEXT]...",
            show_default=False,
            help="With neither TEXT nor --input, standard input is read.",
        ),
    ] = None,
    input: Annotated[Path | None, Option("--input", "-i", help="The file to translate.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Written whole or not at all.")
    ] = None,
    format: Annotated[
        str | None, Option(help=f"{', '.join(FORMATS)}.", show_default="by the file's suffix")
    ] = None,
    encoding: shared.EncodingOption = None,
    model: ModelOption = None,
    source_language: shared.SourceOption = None,
    target_language: shared.TargetOption = None,
    glossary: shared.GlossaryOption = None,
    no_split: shared.NoSplitOption = False,
    beam_size: shared.BeamSizeOption = None,
    exact_beam: shared.ExactBeamOption = False,
    length_penalty: shared.LengthPenaltyOption = None,
    as_json: Annotated[
        bool, Option("--json", help="One object a line, with score and warnings.")
    ] = False,
    alternatives: Annotated[int, Option(help="How many more translations --json gives.")] = 0,
    alignments: Annotated[bool, Option("--alignments", help="Add alignments to --json.")] = False,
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
    """Translate texts, a file or standard input."""
    if texts and input:
        raise InvalidRequestError("give either TEXT or --input, not both")
    if (alternatives or alignments) and not as_json:
        raise InvalidRequestError("--alternatives and --alignments need --json")
    input, output = (None if path == Path("-") else path for path in (input, output))
    format = choose_format(format, str(input or ""))
    options = TranslationOptions(
        source_language=source_language,
        target_language=target_language,
        glossary=read_glossary(glossary, source_language, target_language) if glossary else {},
        split_sentences=not no_split,
        beam_size=beam_size,
        exact_beam=exact_beam,
        length_penalty=length_penalty,
        alternatives=alternatives,
        alignments=alignments,
    )
    with ExitStack() as stack:
        if texts:
            extracts: Iterable[Extract] = _from_arguments(texts, format)
        else:
            # Unbuffered, a read gives what has arrived, so that each typed line gets its answer.
            stream = (
                stack.enter_context(input.open("rb", 0))
                if input
                else getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            )
            extracts = extract(
                SourceFile(
                    stream=stream,
                    name=str(input or "standard input"),
                    format=format,
                    encoding=encoding,
                    target_language=target_language or "",
                )
            )
        destination = stack.enter_context(shared.open_output(output))
        if output and input and not as_json and _has_byte_order_mark(input):
            destination.write(codecs.BOM_UTF8)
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
        stack.callback(backend.close)
        backend.submit([], options).result()  # a wrong option is told before any input is awaited
        shows_progress = (
            not texts and (output or not sys.stdout.isatty()) and (input or not sys.stdin.isatty())
        )
        advance = stack.enter_context(progress_bar("Translating", None)) if shows_progress else None
        warnings: Counter[str] = Counter()
        try:
            for part, translations in translate_extracts(backend, extracts, options, advance):
                if as_json:
                    text = "".join(
                        map(_json_line, [each.text for each in part.segments], translations)
                    )
                else:
                    text = part.rebuild([translation.text for translation in translations])
                    _warn([each.text for each in part.segments], translations, warnings)
                destination.write(
                    text if isinstance(text, bytes) else text.encode("utf-8", "backslashreplace")
                )
                destination.flush()
        except InvalidRequestError as error:
            if input and str(error).startswith("line "):
                raise InvalidRequestError(f"{input}, {error}") from error
            raise
    if warnings.total() > SHOWN_WARNINGS:
        counts = ", ".join(f"{name} ({count})" for name, count in warnings.most_common())
        print(f"warning: in all, {counts}; --json shows each", file=sys.stderr)


def _from_arguments(texts: Sequence[str], format: str) -> Iterator[Extract]:
    # In an ASCII locale, Python hands over the bytes of other characters as surrogates.
    texts = [text.encode(errors="surrogateescape").decode(errors="replace") for text in texts]
    if format in ("text", "html", "xml"):
        yield Extract(
            [Segment(text, format) for text in texts],
            lambda translations: "".join(f"{each}\n" for each in translations),
        )
    else:
        yield from (
            part
            for text in texts
            for part in extract(
                SourceFile(stream=BytesIO(f"{text}\n".encode()), name="TEXT", format=format)
            )
        )


def _has_byte_order_mark(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(3).startswith(_BYTE_ORDER_MARKS)


def _json_line(source: str, translation: Translation) -> str:
    fields = {"source": source} | asdict(translation)
    fields = {name: value for name, value in fields.items() if value or "alignments" not in name}
    return json.dumps(fields, ensure_ascii=False).translate(_UNICODE_BREAKS) + "\n"


def _warn(sources: Sequence[str], translations: Sequence[Translation], seen: Counter[str]) -> None:
    for source, translation in zip(sources, translations, strict=True):
        for name in (warning.replace("_", " ") for warning in translation.warnings):
            seen[name] += 1
            if seen.total() <= SHOWN_WARNINGS:
                print(
                    f"warning: {name}: {source[:60]!r}{'...' * (len(source) > 60)}", file=sys.stderr
                )
