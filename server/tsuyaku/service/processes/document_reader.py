"""A reader process. It parses a document twice: once for its texts, and once to rebuild it."""

import os
import pickle
from collections.abc import Callable
from io import BytesIO
from typing import Any

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import TextKind
from tsuyaku.files.formats import extract
from tsuyaku.files.jobs.batches import at_its_place
from tsuyaku.files.translation import open_bytes
from tsuyaku.files.writing import FileWarning, PartWriter
from tsuyaku.service.processes.child import serve_parent

NICENESS = 10  # parsing yields the processor to other callers' sentences

Texts = dict[TextKind, list[str]]  # each distinct text once


def find_texts(arguments: dict[str, Any]) -> Texts:
    """The `arguments` are those of `open_bytes`."""
    texts: dict[TextKind, dict[str, None]] = {}
    for part in extract(open_bytes(**arguments)[0]):
        for segment in part.segments:
            texts.setdefault(segment.kind, {})[segment.text] = None
    return {kind: list(each) for kind, each in texts.items()}


def rebuild(
    arguments: dict[str, Any], texts: Texts, pickled: dict[TextKind, bytes]
) -> tuple[bytes, list[FileWarning]]:
    found = {
        kind: dict(zip(texts[kind], pickle.loads(pickled[kind]), strict=True)) for kind in texts
    }
    (file, _), destination = open_bytes(**arguments), BytesIO()
    warnings: list[FileWarning] = []
    writer = PartWriter(file, destination, warnings.append)
    with file.naming_errors():
        for part in extract(file):
            writer.write(part, [found[each.kind][each.text] for each in part.segments])
    return destination.getvalue(), warnings


def raise_at_its_place(
    arguments: dict[str, Any], texts: list[str], error: InvalidRequestError
) -> None:
    file, _ = open_bytes(**arguments)
    with file.naming_errors():
        raise at_its_place(error, texts, (each for part in extract(file) for each in part.segments))


class _Reader:
    async def run(self, function: str, max_memory_bytes: int, *arguments: object) -> Any:
        """On a thread, so that the heartbeat goes on."""

        def limited() -> Any:
            _limit_memory(max_memory_bytes)  # only now, or the thread might fail to start
            return _FUNCTIONS[function](*arguments)

        return await run_blocking(limited)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "find_texts": find_texts,
    "rebuild": rebuild,
    "raise_at_its_place": raise_at_its_place,
}


def _limit_memory(size: int) -> None:
    if os.name == "posix":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY or size < ceiling:
            resource.setrlimit(resource.RLIMIT_DATA, (size, ceiling))


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each would take its buffers out of the memory limit
    if os.name == "posix":
        os.nice(NICENESS)
    serve_parent(_Reader())
