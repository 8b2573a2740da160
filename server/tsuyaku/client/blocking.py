"""The client for threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Self

import grpc

from tsuyaku.client.connection import Connection, refuse_one_string
from tsuyaku.messages import ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire


class Client(Connection):
    """Translates on a server. Any number of threads may share one."""

    _grpc = grpc

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are TranslationOptions' and `model`."""
        request = self._translate_request(texts, **options)
        with self._statuses_as_errors():
            return wire.decode_translations(self._stub.Translate(request, **self._call_options))

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Future[list[Translation]]:
        """As `translate`, without waiting. Cancelling the future stops the server's work."""
        request = self._translate_request(texts, **vars(options))
        call = self._stub.Translate.future(request, **self._call_options)
        future: Future[list[Translation]] = Future()

        def finish(_: object) -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                with self._statuses_as_errors():
                    translations = wire.decode_translations(call.result())
                if progress:
                    progress(len(translations))
                future.set_result(translations)
            except Exception as error:
                future.set_exception(error)

        call.add_done_callback(finish)
        future.add_done_callback(lambda _: call.cancel())
        return future

    def translate_stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """Translations in order, as they are ready. Another thread draws from `texts`."""
        refuse_one_string("texts", texts)
        failures: list[Exception] = []

        def requests() -> Iterator[pb.TranslateStreamRequest]:
            try:
                yield from (self._stream_request(text, **options) for text in texts)
            except Exception as error:  # gRPC would replace it with a bare status
                failures.append(error)

        call = self._stub.TranslateStream(requests(), **self._call_options)
        try:
            with self._statuses_as_errors():
                yield from map(self._streamed_translation, call)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely each target is. The keywords: the languages, `length_penalty` and `model`."""
        request = self._score_request(sources, targets, **options)
        with self._statuses_as_errors():
            return wire.decode_scores(self._stub.Score(request, **self._call_options))

    def list_models(self) -> list[ModelInfo]:
        with self._statuses_as_errors():
            response = self._stub.ListModels(pb.ListModelsRequest(), **self._call_options)
        return wire.decode_models(response)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
