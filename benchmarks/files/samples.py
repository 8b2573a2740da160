"""A file in each format that holds the given English sentences, one in each paragraph or cell."""

import csv
import json
from collections.abc import Callable, Sequence
from html import escape
from io import BytesIO, StringIO
from pathlib import Path

import docx
import openpyxl
import pptx
import pyarrow as pa
import pyarrow.parquet as pq

from tests.server.files.catalogues.samples import SAMPLES
from tests.server.files.documents.samples import BOOK, saved, zipped
from tsuyaku.files.formats import FORMATS

COLUMN = "text"
SENTENCES_PER_SLIDE = 10

Texts = Sequence[str]


def write_sample(format: str, texts: Texts, folder: Path) -> Path:
    content = WRITERS[format](texts)
    path = folder / f"sample.{(FORMATS[format].suffixes or ['xml'])[0]}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def columns_of(format: str) -> list[str]:
    return [COLUMN] if FORMATS[format].is_table else []


def _paragraphs(texts: Texts) -> str:
    return "".join(f"<p>{escape(text, quote=False)}</p>\n" for text in texts)


def _cues(texts: Texts, comma: str) -> str:
    times = (f"{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}{comma}" for n in range(len(texts)))
    return "".join(
        f"{number}\n{time}000 --> {time}900\n{text}\n\n"
        for number, (time, text) in enumerate(zip(times, texts, strict=True), 1)
    )


def _word(texts: Texts) -> bytes:
    document = docx.Document()
    last = document.add_paragraph()
    for text in texts:
        last.insert_paragraph_before(text)
    return saved(document)


def _slides(texts: Texts) -> bytes:
    presentation = pptx.Presentation()
    for start in range(0, len(texts), SENTENCES_PER_SLIDE):
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.placeholders[1].text = "\n".join(texts[start : start + SENTENCES_PER_SLIDE])
    return saved(presentation)


def _book(texts: Texts) -> bytes:
    chapter = f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{_paragraphs(texts)}</body></html>'
    return zipped(BOOK | {"book/text/chapter 1.xhtml": chapter})


def _delimited(texts: Texts, delimiter: str) -> str:
    output = StringIO()
    csv.writer(output, delimiter=delimiter).writerows([("id", COLUMN), *enumerate(texts)])
    return output.getvalue()


def _parquet(texts: Texts) -> bytes:
    output = BytesIO()
    pq.write_table(pa.table({"id": range(len(texts)), COLUMN: texts}), output)
    return output.getvalue()


def _workbook(texts: Texts) -> bytes:
    workbook = openpyxl.Workbook()
    for row in [("id", COLUMN), *enumerate(texts)]:
        workbook.active.append(row)
    return saved(workbook)


def _catalogue(name: str) -> Callable[[Texts], str]:
    return lambda texts: SAMPLES[name].write({f"key{n}": text for n, text in enumerate(texts)})


WRITERS: dict[str, Callable[[Texts], str | bytes]] = {
    "text": lambda texts: "".join(f"{text}\n" for text in texts),
    "html": lambda texts: f"<html><body>{_paragraphs(texts)}</body></html>",
    "xml": lambda texts: f"<document>{_paragraphs(texts)}</document>",
    "markdown": lambda texts: "".join(f"{text}\n\n" for text in texts),
    "docx": _word,
    "pptx": _slides,
    "epub": _book,
    "srt": lambda texts: _cues(texts, ","),
    "vtt": lambda texts: "WEBVTT\n\n" + _cues(texts, "."),
    "xliff": _catalogue("xliff 1.2"),
    **{
        name: _catalogue(name)
        for name in ("po", "json", "android", "strings", "xcstrings", "yaml", "properties")
    },
    "csv": lambda texts: _delimited(texts, ","),
    "tsv": lambda texts: _delimited(texts, "\t"),
    "jsonl": lambda texts: "".join(
        json.dumps({"id": n, COLUMN: text}) + "\n" for n, text in enumerate(texts)
    ),
    "parquet": _parquet,
    "xlsx": _workbook,
}
