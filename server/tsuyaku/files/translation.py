"""Translates a file, given by its path or as bytes."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

from tsuyaku.files.batches import Backend, Progress, translate_extracts
from tsuyaku.files.decoding import BYTE_ORDER_MARKS
from tsuyaku.files.extract import FileLimits, SourceFile
from tsuyaku.files.formats import FORMATS, choose_format, extract, format_of_xml
from tsuyaku.messages import TranslationOptions, TranslationWarning
from tsuyaku.text.languages import choose_pair


@dataclass(frozen=True)
class FileWarning:
    """A warning about one sentence of a file."""

    warning: TranslationWarning
    sentence: str
    line: int | None = None
    key: str | None = None


def translate_file(
    backend: Backend,
    source: str | Path,
    output: str | Path,
    *,
    overwrite: bool = False,
    **options: Any,
) -> list[FileWarning]:
    """Writes `output` whole or not at all. The other keywords are those of `translate_bytes`."""
    source, output = Path(source), Path(output)
    merges = not overwrite and output.is_file() and not output.samefile(source)
    existing = output.read_bytes() if merges else None
    data, warnings = translate_bytes(
        backend, source.read_bytes(), str(source), existing=existing, **options
    )
    output.write_bytes(data)
    return warnings


def translate_bytes(
    backend: Backend,
    data: bytes,
    name: str,
    *,
    format: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    exclude: Sequence[str] = (),
    existing: bytes | None = None,
    limits: FileLimits | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> tuple[bytes, list[FileWarning]]:
    """`name` gives the suffix, and is never opened. The other keywords are TranslationOptions'."""
    asked = TranslationOptions(**options)
    chosen = choose_format(format, name)
    chosen = format_of_xml(data) if chosen == "xml" and not format else chosen
    models = [backend.info] if hasattr(backend, "info") else backend.list_models()
    pairs = [pair for model in models for pair in model.language_pairs]
    source, target = choose_pair(pairs, asked.source_language, asked.target_language)
    file = SourceFile(
        stream=BytesIO(data),
        name=name,
        format=chosen,
        encoding=encoding,
        source_language=asked.source_language or source,
        target_language=asked.target_language or target,
        split_sentences=asked.split_sentences,
        columns=columns,
        exclude=exclude,
        limits=limits or FileLimits(),
    )
    if existing and FORMATS[chosen].is_catalogue:
        file.existing = SourceFile(stream=BytesIO(existing), name="the output", format=chosen)
    output = bytearray()
    for part, translations in translate_extracts(backend, extract(file), asked, progress):
        rebuilt = part.rebuild([translation.text for translation in translations])
        if isinstance(rebuilt, str) and not output and data.startswith(BYTE_ORDER_MARKS):
            output += codecs.BOM_UTF8
        output += rebuilt.encode() if isinstance(rebuilt, str) else rebuilt
    return bytes(output), []
