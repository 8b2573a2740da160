"""The client for threads."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import grpc

from tsuyaku.client import rpcs
from tsuyaku.client.connection import Attempts, BaseClient
from tsuyaku.client.rpcs import Item, Rpc
from tsuyaku.concurrency.blocking import RequestFuture
from tsuyaku.concurrency.threads import wait_for
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2 as pb

if TYPE_CHECKING:
    from tsuyaku.files.writing import FileWarning

_calls_under_way: list[int] = []  # of all clients, by process id. A forked child inherits the list.


@contextmanager
def _call_under_way() -> Iterator[None]:
    _calls_under_way.append(process_id := os.getpid())
    try:
        yield
    finally:
        _calls_under_way.remove(process_id)


class Client(BaseClient):
    """Translates on a server. Threads may share one, and it survives pickling and `fork`."""

    _grpc = grpc

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are the fields of TranslationOptions."""
        return self._run(rpcs.translate(texts, self._with_model(options)))

    def submit(
        self,
        texts: Sequence[str],
        options: TranslationOptions,
        progress: Callable[[int], None] | None = None,
    ) -> Future[list[Translation]]:
        """As `translate`, without waiting. Cancelling the future stops the server's work."""
        all_rpcs = rpcs.translate(texts, self._with_model(vars(options)))
        under_way = ExitStack()

        async def translate() -> list[Translation]:
            with under_way:
                translations = await self._await_all(all_rpcs, _send_in_background)
            if progress:
                progress(len(translations))
            return translations

        under_way.enter_context(_call_under_way())  # now, since a fork may follow at once
        return RequestFuture(translate())

    def translate_stream(self, texts: Iterable[str], **options: Any) -> Iterator[Translation]:
        """Translations in order, as they are ready. Another thread draws from `texts`."""
        rpcs.refuse_one_string(texts)
        options = self._with_model(options)
        failures: list[Exception] = []

        def requests() -> Iterator[pb.TranslateStreamRequest]:
            try:
                yield from (rpcs.stream_message(text, options) for text in texts)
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

        return translate_file(self, source, output, **self._with_model(options))

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely each target is. The keywords: the languages, `length_penalty` and `model`."""
        return self._run(rpcs.score(sources, targets, self._with_model(options)))

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        return self._run(rpcs.detect(texts))

    def list_models(self) -> list[ModelInfo]:
        return self._run(rpcs.list_models())

    def close(self) -> None:
        if channel := self._channel_to_close():
            channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_channel(self) -> Any:
        if set(_calls_under_way) - {os.getpid()}:  # gRPC might hang, or abort the process
            raise InvalidRequestError(
                "this process was forked while a call was under way, which gRPC does not "
                "support: fork between calls, or start processes by spawning"
            )
        return super()._open_channel()

    def _run(self, all_rpcs: list[Rpc[Item]]) -> list[Item]:
        """In the caller's own thread: one of gRPC's would outlive the call, and break a fork."""
        results: list[Item] = []
        for attempts in (Attempts(self, rpc) for rpc in all_rpcs):
            while True:
                try:
                    with _call_under_way():
                        results += attempts.succeeded(attempts.send())
                    break
                except grpc.RpcError as error:
                    time.sleep(attempts.failed(error))
        return results


async def _send_in_background(attempts: Attempts[Translation]) -> Any:
    call, ended = attempts.send(as_future=True), Future[None]()
    ended.set_running_or_notify_cancel()
    call.add_done_callback(lambda _: ended.set_result(None))
    try:
        await wait_for(ended)
        return call.result()
    finally:
        call.cancel()
