"""Times each file format through each interface, beside the same sentences as plain texts."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any
from urllib.request import Request, urlopen

import grpc
import typer

from benchmarks.files.samples import WRITERS, columns_of, write_sample
from benchmarks.harness.interfaces import run_command, through_grpc, through_http
from tests.support.server_process import ServerProcess
from tsuyaku import Translator
from tsuyaku.files.decoding import read_lines
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

LANGUAGES = {"source_language": "en", "target_language": "de"}
BOUNDARY = "a-boundary-that-no-sample-holds"


def seconds(call: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = perf_counter()
    call(*arguments, **keywords)
    return perf_counter() - start


def translate_by_command(model: str, *arguments: object) -> None:
    run_command("--model", model, "--from", "en", "--to", "de", *arguments)


def send_by_grpc(address: str, path: Path, columns: Sequence[str]) -> None:
    options = pb.TranslateRequest(**LANGUAGES)
    request = pb.TranslateDocumentRequest(
        content=path.read_bytes(), name=path.name, options=options, columns=columns
    )
    with grpc.insecure_channel(address) as channel:
        TranslationServiceStub(channel).TranslateDocument(request)


def send_by_http(address: str, path: Path, columns: Sequence[str]) -> None:
    """The upload, and the download."""
    fields = [("source", "en"), ("target", "de"), *(("column", each) for each in columns)]
    start = f"--{BOUNDARY}\r\nContent-Disposition: form-data; "
    head = "".join(f'{start}name="{name}"\r\n\r\n{value}\r\n' for name, value in fields)
    head += f'{start}name="file"; filename="{path.name}"\r\n\r\n'
    body = head.encode() + path.read_bytes() + f"\r\n--{BOUNDARY}--\r\n".encode()
    headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
    answer = json.load(urlopen(Request(f"http://{address}/translate_file", body, headers)))
    urlopen(answer["translatedFileUrl"]).read()


def time_texts(
    texts: Sequence[str], model: str, translator: Translator, server: ServerProcess
) -> dict[str, float]:
    return {
        "Python": seconds(translator.translate, texts, **LANGUAGES),
        "CLI": seconds(translate_by_command, model, "--", *texts),
        "gRPC": through_grpc(server.address, texts, LANGUAGES).seconds,
        "HTTP": through_http(server.addresses["http"], texts, LANGUAGES).seconds,
    }


def time_file(
    path: Path, format: str, model: str, translator: Translator, server: ServerProcess
) -> dict[str, float]:
    columns, output = columns_of(format), path.with_stem("output")
    arguments = ["-i", path, "-o", output, "--overwrite", *(f"--column={c}" for c in columns)]
    options = {"columns": columns, "overwrite": True, **LANGUAGES}
    times = {
        "Python": seconds(translator.translate_file, path, output, **options),
        "CLI": seconds(translate_by_command, model, *arguments),
    }
    if format != "parquet":  # which a server does not take
        times["gRPC"] = seconds(send_by_grpc, server.address, path, columns)
        times["HTTP"] = seconds(send_by_http, server.addresses["http"], path, columns)
    return times


def main(
    source: Path,
    model: str = "google-t5/t5-small",
    small: int = 3,
    large: int = 100,
    format: list[str] | None = None,
) -> None:
    """SOURCE has one English sentence a line. Each figure is a file's time over the texts'."""
    sentences = list(dict.fromkeys(read_lines(source)))
    with (
        Translator(model, device="cpu") as translator,
        ServerProcess("--model", model, "--device", "cpu", "--http-port", 0) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        time_texts(sentences[:small], model, translator, server)  # warms up
        for count in (small, large):
            plain = time_texts(sentences[:count], model, translator, server)
            print(f"\n| {count} sentences | {' | '.join(plain)} |\n{'|---' * (1 + len(plain))}|")
            print(
                f"| as texts | {' | '.join(f'{1000 * each:.0f} ms' for each in plain.values())} |"
            )
            for name in format or WRITERS:
                path = write_sample(name, sentences[:count], Path(folder))
                if count == small:  # imports the format's libraries here, as a first file would
                    translator.translate_file(
                        path,
                        path.with_stem("output"),
                        columns=columns_of(name),
                        overwrite=True,
                        **LANGUAGES,
                    )
                times = time_file(path, name, model, translator, server)
                ratios = (f"{times[way] / plain[way]:.2f}" if way in times else "" for way in plain)
                print(f"| {name} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
