"""Documents are parsed in processes of their own.

A format's parser cannot be interrupted, may hold the GIL for seconds, and may take a hundred
times the file's size. A process can be killed, and its memory can be capped.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import FileLimits
from tsuyaku.files.jobs.backend import ModelLister
from tsuyaku.files.jobs.batches import with_kind
from tsuyaku.files.writing import FileWarning
from tsuyaku.messages import TranslationOptions
from tsuyaku.service.processes.child import Child, ProcessDiedError
from tsuyaku.service.settings import Limits

IDLE_SECONDS = 60  # for which a reader is kept, since starting one takes longer than a small file


@dataclass(frozen=True, kw_only=True)
class DocumentRequest:
    """The fields are arguments of `open_bytes`."""

    data: bytes
    name: str
    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    existing: bytes | None = None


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
        models: ModelLister,
        translate_texts: Callable[[list[str], TranslationOptions], Awaitable[bytes]],
    ) -> tuple[bytes, list[FileWarning]]:
        """`translate_texts` gives the pickle of a list of translations."""
        arguments = {**vars(options), **vars(document), "limits": self._file_limits}
        arguments["backend"] = models
        async with self._slots:
            texts, translated = await self._read("find_texts", arguments), {}
            for kind in texts:
                try:
                    translated[kind] = await translate_texts(texts[kind], with_kind(options, kind))
                except InvalidRequestError as error:
                    await self._read("raise_at_its_place", arguments, texts[kind], error)
            return await self._read("rebuild", arguments, texts, translated)

    async def close(self) -> None:
        for reader in self._readers:
            reader.kill()
        await asyncio.gather(*(reader.ended for reader in self._readers))

    async def _read(self, function: str, *arguments: object) -> Any:
        with suppress(ProcessDiedError):  # once only, since the document itself may be the cause
            return await self._read_once(function, *arguments)
        return await self._read_once(function, *arguments)

    async def _read_once(self, function: str, *arguments: object) -> Any:
        reader, limit = await self._take_reader(), self._max_memory_bytes
        try:
            return await reader.call("run", function, limit, *arguments, cancel_kills=True)
        except MemoryError:
            reader.kill()
            raise InvalidRequestError(
                f"the document needs more than {limit:,} bytes of memory to read "
                "(max_document_memory_bytes)"
            ) from None
        finally:
            self._keep(reader)

    async def _take_reader(self) -> Child:
        while self._idle:
            reader, expiry = self._idle.popitem()
            expiry.cancel()
            if reader.is_alive:
                return reader
        reader = await Child.start("tsuyaku.service.processes.document_reader")
        self._readers.add(reader)
        reader.ended.add_done_callback(lambda _: self._readers.discard(reader))
        return reader

    def _keep(self, reader: Child) -> None:
        def expire() -> None:
            del self._idle[reader]
            reader.kill()

        self._idle[reader] = asyncio.get_running_loop().call_later(IDLE_SECONDS, expire)
