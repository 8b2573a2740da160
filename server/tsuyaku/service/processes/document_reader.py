"""A reader process: it parses and rebuilds one document at a time, and the server translates."""

import asyncio
import os
import pickle
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.translation import FileWarning, translate_bytes
from tsuyaku.messages import ModelInfo, Translation, TranslationOptions
from tsuyaku.service.processes.channel import Channel, serve_parent

NICENESS = 10  # parsing yields the processor to other callers' sentences


class _ServerBackend:
    """The backend of `translate_bytes`, which calls it from threads of its own."""

    def __init__(self, channel: Channel, models: Sequence[ModelInfo]) -> None:
        self._channel = channel
        self._models = models
        self._loop = asyncio.get_running_loop()

    def list_models(self) -> list[ModelInfo]:
        return list(self._models)

    def submit(
        self, texts: Sequence[str], options: TranslationOptions, progress: object = None
    ) -> Future[list[Translation]]:
        return asyncio.run_coroutine_threadsafe(self._translate(texts, options), self._loop)

    async def _translate(
        self, texts: Sequence[str], options: TranslationOptions
    ) -> list[Translation]:
        return pickle.loads(await self._channel.call("translate", list(texts), options))


class _Reader:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def translate(
        self, arguments: dict[str, Any], models: Sequence[ModelInfo], max_memory_bytes: int
    ) -> tuple[bytes, list[FileWarning]]:
        _limit_memory(max_memory_bytes)
        backend = _ServerBackend(self._channel, models)
        try:
            return await asyncio.to_thread(translate_bytes, backend, **arguments)
        except MemoryError:
            raise InvalidRequestError(
                f"the document needs more than {max_memory_bytes:,} bytes of memory to read "
                "(max_document_memory_bytes)"
            ) from None


def _limit_memory(size: int) -> None:
    if os.name == "posix":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY or size < ceiling:
            resource.setrlimit(resource.RLIMIT_DATA, (size, ceiling))


if __name__ == "__main__":
    if os.name == "posix":
        os.nice(NICENESS)
    serve_parent(_Reader)
