"""What `translate` and `evaluate` share: a model here or on a server, kept busy with batches."""

import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, TypeAlias

from typer import Option

from tsuyaku.errors import InvalidRequestError

if TYPE_CHECKING:
    from tsuyaku.client import Client
    from tsuyaku.translator import Translator

Backend: TypeAlias = "Translator | Client"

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
