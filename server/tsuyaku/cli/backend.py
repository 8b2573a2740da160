"""What `translate` and `evaluate` share: a model here or on a server, kept busy with batches."""

import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO, TYPE_CHECKING, Annotated, TypeAlias

from typer import Option

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract
from tsuyaku.messages import Translation, TranslationOptions

if TYPE_CHECKING:
    from tsuyaku.client import Client
    from tsuyaku.translator import Translator

Backend: TypeAlias = "Translator | Client"

# The engine sorts a batch by length, so large ones are faster. The next ones cover its tail.
BATCH_TEXTS = 1024
BATCH_CHARACTERS = 150_000
BATCHES_WAITING = 1

_server = partial(Option, rich_help_panel="Server")
SourceOption = Annotated[
    str | None, Option("--from", help="The source language, if the model has several.")
]
TargetOption = Annotated[
    str | None, Option("--to", help="The target language, if the model has several.")
]
BeamSizeOption = Annotated[
    int | None, Option("--beam-size", help="1 is greedy.", show_default="the model's own")
]
ExactBeamOption = Annotated[
    bool, Option("--exact-beam", help="Neither prune nor merge hypotheses.")
]
LengthPenaltyOption = Annotated[
    float | None,
    Option(
        "--length-penalty", help="Higher favours longer output.", show_default="the model's own"
    ),
]
NoSplitOption = Annotated[bool, Option("--no-split", help="Take each line as one sentence.")]
GlossaryOption = Annotated[
    Path | None, Option("--glossary", help="CSV or TSV: source term, target term.")
]
EncodingOption = Annotated[
    str | None, Option("--encoding", help="Of the input.", show_default="detected")
]
ServerOption = Annotated[
    str | None,
    _server(
        "--server", metavar="HOST:PORT", help="Translate there. --model names one of its models."
    ),
]
ApiKeyOption = Annotated[
    str | None, _server("--api-key", envvar="TSUYAKU_API_KEY", help="The server's key.")
]
TlsOption = Annotated[bool, _server("--tls", help="Use TLS. The files below imply it.")]
TlsCaOption = Annotated[Path | None, _server("--tls-ca", help="Trust this authority (PEM).")]
TlsCertificateOption = Annotated[
    Path | None, _server("--tls-certificate", help="The client's certificate (PEM).")
]
TlsKeyOption = Annotated[Path | None, _server("--tls-key", help="Its private key (PEM).")]


def open_backend(
    model: str | None,
    server: str | None,
    *,
    device: str,
    precision: str | None,
    threads: int | None,
    api_key: str | None,
    tls: bool,
    tls_files: tuple[Path | None, Path | None, Path | None],
) -> Backend:
    if server is None:
        from tsuyaku.translator import Translator

        return Translator(model, device=device, precision=precision, threads=threads)
    from tsuyaku.client import Client

    authority, certificate, key = tls_files
    return Client(
        server,
        model=model,
        api_key=api_key,
        tls=tls,
        ca_certificate=authority,
        certificate=certificate,
        private_key=key,
    )


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that takes its place only if the block succeeds."""
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
    else:
        path = path.resolve()
        if not path.parent.is_dir():
            raise InvalidRequestError(f"{path.parent} is not a folder")
        draft = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex}")
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def translate_extracts(
    backend: Backend,
    extracts: Iterable[Extract],
    options: TranslationOptions,
    progress: Callable[[int], None] | None,
) -> Iterator[tuple[Extract, list[Translation]]]:
    """In order, each as soon as it is done. `progress` counts sentences.

    Another thread reads and submits, so that slow input never holds back finished output.
    """
    queue: Queue[Future[list[Translation]] | Extract | Exception | None] = Queue(
        BATCHES_WAITING + 1
    )

    def submit_all() -> None:
        try:
            for extract in extracts:
                for batch in _batches(extract.texts):
                    queue.put(
                        backend.submit(batch, replace(options, format=extract.format), progress)
                    )
                queue.put(extract)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=submit_all, daemon=True).start()
    translations: list[Translation] = []
    while (item := queue.get()) is not None:
        if isinstance(item, Exception):
            raise item
        if isinstance(item, Extract):
            yield item, translations
            translations = []
        else:
            translations += item.result()


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for index, text in enumerate(texts):
        if index > start and (
            index - start == BATCH_TEXTS or characters + len(text) > BATCH_CHARACTERS
        ):
            yield texts[start:index]
            start, characters = index, 0
        characters += len(text)
    yield texts[start:]
