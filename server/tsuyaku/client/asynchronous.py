"""The client for asyncio."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import grpc.aio

from tsuyaku.client import rpcs
from tsuyaku.client.blocking import Client
from tsuyaku.client.connection import Attempts, BaseClient
from tsuyaku.client.rpcs import Item, Rpc
from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation
from tsuyaku.v1 import translation_pb2 as pb

if TYPE_CHECKING:
    from tsuyaku.files.writing import FileWarning


class AsyncClient(BaseClient):
    """Client's methods as coroutines, for use in one event loop."""

    _grpc = grpc.aio

    async def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        return await self._run(rpcs.translate(texts, self._with_model(options)))

    async def translate_stream(
        self, texts: Iterable[str] | AsyncIterable[str], **options: Any
    ) -> AsyncIterator[Translation]:
        rpcs.refuse_one_string(texts)
        options = self._with_model(options)
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[pb.TranslateStreamRequest]:
            try:
                if isinstance(texts, AsyncIterable):
                    async for text in texts:
                        yield rpcs.stream_message(text, options)
                else:
                    for text in texts:
                        yield rpcs.stream_message(text, options)
            except Exception as error:  # gRPC would replace it with a cancellation
                failures.append(error)

        call = self._open_stream(requests())
        try:
            with self._statuses_as_errors():
                async for message in call:
                    yield self._streamed_translation(message)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    async def translate_file(
        self, source: str | Path, output: str | Path, **options: Any
    ) -> list["FileWarning"]:
        """A blocking client with the same settings does the work, on another thread."""
        with Client.__new__(Client) as twin:  # closing it, as on a cancel, ends its calls
            vars(twin).update(self.__getstate__())
            return await run_blocking(partial(twin.translate_file, source, output, **options))

    async def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        return await self._run(rpcs.score(sources, targets, self._with_model(options)))

    async def detect(self, texts: Sequence[str]) -> list[Detection]:
        return await self._run(rpcs.detect(texts))

    async def list_models(self) -> list[ModelInfo]:
        return await self._run(rpcs.list_models())

    async def close(self) -> None:
        if channel := self._channel_to_close():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open_channel(self) -> Any:
        if self._channels:  # grpc.aio's one polling thread is not restarted, so a call would hang
            raise InvalidRequestError(
                "this AsyncClient was used before a fork, which gRPC's asyncio API does not "
                "support: use it only in the children, or start them by spawning"
            )
        return super()._open_channel()

    async def _run(self, all_rpcs: list[Rpc[Item]]) -> list[Item]:
        return await self._await_all(all_rpcs, Attempts.send)
