"""Documents are parsed in processes of their own.

A format's parser cannot be interrupted, may hold the GIL for seconds, and may take a hundred
times the file's size. A process can be killed, and its memory can be capped.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tsuyaku.files.extract import FileLimits
from tsuyaku.files.translation import FileWarning
from tsuyaku.messages import ModelInfo, TranslationOptions
from tsuyaku.service.cancellation import wait_until_ended
from tsuyaku.service.processes.channel import Child
from tsuyaku.service.settings import Limits

IDLE_SECONDS = 60  # for which a reader is kept, since starting one takes longer than a small file


@dataclass(frozen=True, kw_only=True)
class DocumentRequest:
    """The fields are arguments of `translate_bytes`."""

    data: bytes
    name: str
    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    existing: bytes | None = None


@dataclass
class _Batches:
    """What a reader may call."""

    translate: Callable[[list[str], TranslationOptions], Awaitable[bytes]]


class DocumentReaders:
    def __init__(self, limits: Limits) -> None:
        self._max_memory_bytes = limits.max_document_memory_bytes
        self._file_limits = FileLimits(
            max_bytes=limits.max_message_bytes,
            max_unpacked_bytes=limits.max_unpacked_bytes,
            max_parts=limits.max_document_parts,
            max_characters=limits.max_characters,
        )
        self._slots = asyncio.Semaphore(limits.max_open_documents)
        self._readers: set[Child] = set()
        self._idle: dict[Child, asyncio.TimerHandle] = {}

    async def translate(
        self,
        document: DocumentRequest,
        options: TranslationOptions,
        models: Sequence[ModelInfo],
        translate_batch: Callable[[list[str], TranslationOptions], Awaitable[bytes]],
    ) -> tuple[bytes, list[FileWarning]]:
        """`translate_batch` gives the pickle of a list of translations."""
        arguments: dict[str, Any] = vars(options) | vars(document) | {"limits": self._file_limits}
        async with self._slots:
            reader, ended = await self._take_reader(), asyncio.Event()
            reader.channel.target = _Batches(translate_batch)
            reading = asyncio.create_task(
                reader.channel.call("translate", arguments, models, self._max_memory_bytes)
            )
            reading.add_done_callback(lambda _: ended.set())
            try:
                await wait_until_ended(ended, reader.kill)
            finally:
                if reading.exception():  # its threads may still be reading, or sending batches
                    reader.kill()
            if reading.exception():
                await asyncio.shield(reader.ended)
            else:
                self._keep(reader)
            return reading.result()

    async def close(self) -> None:
        for reader in self._readers:
            reader.kill()
        await asyncio.gather(*(reader.ended for reader in self._readers))

    async def _take_reader(self) -> Child:
        while self._idle:
            reader, expiry = self._idle.popitem()
            expiry.cancel()
            if not reader.channel.closed.is_set():
                return reader
        reader = await Child.start("tsuyaku.service.processes.document_reader")
        self._readers.add(reader)
        reader.ended.add_done_callback(lambda _: self._readers.discard(reader))
        return reader

    def _keep(self, reader: Child) -> None:
        def expire() -> None:
            del self._idle[reader]
            reader.kill()

        reader.channel.target = None
        self._idle[reader] = asyncio.get_running_loop().call_later(IDLE_SECONDS, expire)
