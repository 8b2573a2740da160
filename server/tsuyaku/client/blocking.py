"""The client for threads."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import grpc

from tsuyaku.client.calls import Call, Result, refuse_one_string
from tsuyaku.client.connection import Attempts, Channel, Connection
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb

if TYPE_CHECKING:
    from tsuyaku.files.translation import FileWarning

_calls_under_way: list[int] = []  # of all clients, by process id. A forked child inherits the list.


@contextmanager
def _call_under_way() -> Iterator[None]:
    _calls_under_way.append(process_id := os.getpid())
    try:
        yield
    finally:
        _calls_under_way.remove(process_id)


class Client(Connection):
    """Translates on a server. Threads may share one, and it survives pickling and `fork`."""

    _grpc = grpc

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are the fields of TranslationOptions."""
        return self._run(self._calls.translate(texts, options))

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Future[list[Translation]]:
        """As `translate`, without waiting. Cancelling the future stops the server's work."""
        attempts = Attempts(self, self._calls.translate(texts, vars(options)))
        return _Submission(attempts, progress).future

    def translate_stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """Translations in order, as they are ready. Another thread draws from `texts`."""
        refuse_one_string("texts", texts)
        failures: list[Exception] = []

        def requests() -> Iterator[pb.TranslateStreamRequest]:
            try:
                yield from (self._calls.stream_message(text, options) for text in texts)
            except Exception as error:  # gRPC would replace it with a bare status
                failures.append(error)

        call = self._open_stream(requests())
        try:
            with _call_under_way(), self._statuses_as_errors():
                yield from map(self._streamed_translation, call)
        finally:
            call.cancel()
        if failures:
            raise failures[0]

    def translate_file(
        self, source: str | Path, output: str | Path, **options: Any
    ) -> list["FileWarning"]:
        """Reads and writes the files here, and sends their texts in batches."""
        from tsuyaku.files.translation import translate_file

        return translate_file(self, source, output, **self._calls.with_model(options))

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely each target is. The keywords: the languages, `length_penalty` and `model`."""
        return self._run(self._calls.score(sources, targets, options))

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        return self._run(self._calls.detect(texts))

    def list_models(self) -> list[ModelInfo]:
        return self._run(self._calls.list_models())

    def close(self) -> None:
        if channel := self._channel_to_close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_channel(self) -> Channel:
        if set(_calls_under_way) - {os.getpid()}:  # gRPC might hang, or abort the process
            raise InvalidRequestError(
                "this process was forked while a call was under way, which gRPC does not "
                "support: fork between calls, or start processes by spawning"
            )
        return super()._open_channel()

    def _run(self, call: Call[Result]) -> Result:
        attempts = Attempts(self, call)
        while True:
            try:
                with _call_under_way():
                    return attempts.succeeded(attempts.send())
            except grpc.RpcError as error:
                time.sleep(attempts.failed(error))


class _Submission:
    """The loop of `Client._run` as callbacks, so that a waiting call needs no thread."""

    def __init__(
        self, attempts: Attempts[list[Translation]], progress: Callable[[int], None] | None
    ) -> None:
        self.future: Future[list[Translation]] = Future()
        self._attempts, self._progress = attempts, progress
        self._under_way = ExitStack()
        # Only this wakes concurrent.futures.wait() for a cancelled future.
        self.future.add_done_callback(
            lambda future: future.cancelled() and future.set_running_or_notify_cancel()
        )
        self._send()

    def _send(self) -> None:
        if self.future.cancelled():
            return
        self._under_way.enter_context(_call_under_way())
        try:
            call = self._attempts.send(as_future=True)
        except Exception as error:
            self._under_way.close()
            self._fail(error)
        else:
            call.add_done_callback(self._finish)
            self.future.add_done_callback(lambda _: call.cancel())

    def _finish(self, call: Any) -> None:
        self._under_way.close()
        try:
            self._deliver(call)
        except Exception as error:
            self._fail(error)

    def _deliver(self, call: Any) -> None:
        try:
            translations = self._attempts.succeeded(call.result())
        except grpc.RpcError as error:
            resend = threading.Timer(self._attempts.failed(error), self._send)
            resend.daemon = True
            resend.start()
            return
        if self._progress:
            self._progress(len(translations))
        self.future.set_result(translations)

    def _fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):  # the caller has cancelled it
            self.future.set_exception(error)
