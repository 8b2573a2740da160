"""Times a translation through gRPC, HTTP and the command line, from the caller's side."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any
from urllib.request import Request, urlopen

from benchmarks.harness.systems import Run
from tsuyaku import AsyncClient, Client

Options = dict[str, Any]  # the languages, and split_sentences


def timed(translate: Callable[[], Iterable[str]]) -> Run:
    start = perf_counter()
    texts = list(translate())
    return Run(perf_counter() - start, texts)


def through_grpc(address: str, texts: Sequence[str], options: Options) -> Run:
    with Client(address) as client:
        return timed(lambda: (each.text for each in client.translate(texts, **options)))


def through_stream(address: str, texts: Sequence[str], options: Options) -> Run:
    with Client(address) as client:
        return timed(lambda: (each.text for each in client.translate_stream(texts, **options)))


def through_http(address: str, texts: Sequence[str], options: Options) -> Run:
    body = {name.removesuffix("_language"): value for name, value in options.items()} | {"q": texts}
    return timed(lambda: _post(f"{address}/translate", body)["translatedText"])


def through_deepl(address: str, texts: Sequence[str], options: Options) -> Run:
    languages = {"source_lang": options["source_language"]}
    body = {"text": texts, "target_lang": options["target_language"], **languages}
    url = f"{address}/v2/translate"
    return timed(lambda: (each["text"] for each in _post(url, body)["translations"]))


def through_google(address: str, texts: Sequence[str], options: Options) -> Run:
    languages = {"source": options["source_language"], "target": options["target_language"]}
    url, body = f"{address}/language/translate/v2", {"q": texts, "format": "text", **languages}
    return timed(
        lambda: (each["translatedText"] for each in _post(url, body)["data"]["translations"])
    )


def _post(url: str, body: dict[str, Any]) -> Any:
    headers = {"Content-Type": "application/json"}
    return json.load(urlopen(Request(f"http://{url}", json.dumps(body).encode(), headers)))


def run_command(*arguments: object, text: str = "") -> str:
    """`tsuyaku translate` on the CPU, in a process of its own, with that standard input."""
    command = [Path(sys.executable).with_name("tsuyaku"), "translate", "--device=cpu"]
    command += map(str, arguments)
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout


def through_command(arguments: Sequence[object], texts: Sequence[str], options: Options) -> Run:
    """The whole process, its start included. The `arguments` name its models."""
    flags = ["--from", options["source_language"], "--to", options["target_language"]]
    if not options.get("split_sentences", True):
        flags.append("--no-split")
    lines = "".join(f"{text}\n" for text in texts)
    return timed(lambda: run_command(*arguments, *flags, text=lines).split("\n")[:-1])


def from_many_clients(address: str, texts: Sequence[str], options: Options, clients: int) -> Run:
    """Each client sends one text, waits for its translation, and sends the next."""
    waiting = iter(enumerate(texts))
    results, latencies = [""] * len(texts), []

    async def send() -> None:
        async with AsyncClient(address) as client:
            for index, text in waiting:
                start = perf_counter()
                [translation] = await client.translate([text], **options)
                latencies.append(perf_counter() - start)
                results[index] = translation.text

    async def run() -> list[str]:
        await asyncio.gather(*(send() for _ in range(clients)))
        return results

    return Run(timed(lambda: asyncio.run(run())).seconds, results, latencies)
