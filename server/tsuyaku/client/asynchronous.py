"""The client for asyncio."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from typing import Any, Self

import grpc.aio

from tsuyaku.client.connection import Connection, refuse_one_string
from tsuyaku.messages import ModelInfo, TargetScore, Translation
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire


class AsyncClient(Connection):
    """Client's methods as coroutines. Make it inside the event loop that will use it."""

    _grpc = grpc.aio

    async def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        request = self._translate_request(texts, **options)
        with self._statuses_as_errors():
            response = await self._stub.Translate(request, **self._call_options)
        return wire.decode_translations(response)

    async def translate_stream(
        self, texts: Iterable[str] | AsyncIterable[str], **options: Any
    ) -> AsyncIterator[Translation]:
        refuse_one_string("texts", texts)
        failures: list[Exception] = []

        async def requests() -> AsyncIterator[pb.TranslateStreamRequest]:
            try:
                if isinstance(texts, AsyncIterable):
                    async for text in texts:
                        yield self._stream_request(text, **options)
                else:
                    for text in texts:
                        yield self._stream_request(text, **options)
            except Exception as error:  # gRPC would replace it with a cancellation
                failures.append(error)

        call = self._stub.TranslateStream(requests(), **self._call_options)
        try:
            with self._statuses_as_errors():
                async for message in call:
                    yield self._streamed_translation(message)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    async def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        request = self._score_request(sources, targets, **options)
        with self._statuses_as_errors():
            return wire.decode_scores(await self._stub.Score(request, **self._call_options))

    async def list_models(self) -> list[ModelInfo]:
        with self._statuses_as_errors():
            response = await self._stub.ListModels(pb.ListModelsRequest(), **self._call_options)
        return wire.decode_models(response)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
