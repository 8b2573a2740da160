"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import grpc.aio

from tsuyaku.client.calls import Call, Result, refuse_one_string
from tsuyaku.client.connection import Attempts, Channel, Connection
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb

if TYPE_CHECKING:
    from tsuyaku.files.translation import FileWarning


class AsyncClient(Connection):
    """Client's methods as coroutines, for use in one event loop."""

    _grpc = grpc.aio

    async def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        return await self._run(self._calls.translate(texts, options))

    async def translate_stream(
        self, texts: Iterable[str] | AsyncIterable[str], **options: Any
    ) -> AsyncIterator[Translation]:
        refuse_one_string("texts", texts)
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[pb.TranslateStreamRequest]:
            try:
                if isinstance(texts, AsyncIterable):
                    async for text in texts:
                        yield self._calls.stream_message(text, options)
                else:
                    for text in texts:
                        yield self._calls.stream_message(text, options)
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
        """The files are parsed and written on another thread."""
        from tsuyaku.files.translation import translate_file

        backend = _ThreadBackend(self)
        options = self._calls.with_model(options)
        try:
            return await asyncio.to_thread(translate_file, backend, source, output, **options)
        finally:
            backend.stop()

    async def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        return await self._run(self._calls.score(sources, targets, options))

    async def detect(self, texts: Sequence[str]) -> list[Detection]:
        return await self._run(self._calls.detect(texts))

    async def list_models(self) -> list[ModelInfo]:
        return await self._run(self._calls.list_models())

    async def close(self) -> None:
        if channel := self._channel_to_close():
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open_channel(self) -> Channel:
        if self._channels:  # grpc.aio's one polling thread is not restarted, so a call would hang
            raise InvalidRequestError(
                "this AsyncClient was used before a fork, which gRPC's asyncio API does not "
                "support: use it only in the children, or start them by spawning"
            )
        return super()._open_channel()

    async def _run(self, call: Call[Result]) -> Result:
        attempts = Attempts(self, call)
        while True:
            try:
                return attempts.succeeded(await attempts.send())
            except grpc.RpcError as error:
                await asyncio.sleep(attempts.failed(error))


class _ThreadBackend:
    """Lets a thread make calls through an AsyncClient, on that client's event loop."""

    def __init__(self, client: AsyncClient) -> None:
        self._client, self._loop = client, asyncio.get_running_loop()
        self._unfinished: set[Future[Any]] = set()
        self._is_stopped = False

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Future[list[Translation]]:
        async def translate() -> list[Translation]:
            translations = await self._client.translate(texts, **vars(options))
            if progress:
                progress(len(translations))
            return translations

        return self._start(translate())

    def list_models(self) -> list[ModelInfo]:
        return self._start(self._client.list_models()).result()

    def stop(self) -> None:
        """Cancels the calls under way and all later ones, which ends the thread."""
        self._is_stopped = True
        for future in self._unfinished.copy():
            future.cancel()

    def _start(self, call: Coroutine[Any, Any, Result]) -> Future[Result]:
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        if self._is_stopped:
            future.cancel()
        return future
