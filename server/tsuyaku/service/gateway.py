"""The way from either protocol to a translator: limits, admission, routing and cancellation."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from tsuyaku.messages import ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.service.admission import Admission
from tsuyaku.service.calls import Bookkeeper, Call
from tsuyaku.service.observability.metrics import Metrics
from tsuyaku.service.served_models import Catalogue
from tsuyaku.service.settings import ServerSettings
from tsuyaku.service.statuses import CallError
from tsuyaku.translator import Translator

Result = TypeVar("Result")
Response = TypeVar("Response")

# A request up to this size takes less time to prepare than to hand to another thread and back.
INLINE_SIZE = 2000


class Gateway:
    def __init__(self, settings: ServerSettings, catalogue: Catalogue) -> None:
        self.settings = settings
        self.catalogue = catalogue
        self.admission = Admission(settings)
        self.metrics = Metrics(catalogue, self.admission)
        self.bookkeeper = Bookkeeper(settings, self.metrics)
        self.draining = asyncio.Event()
        self._full = self.admission.busy("max_queued_requests")
        self._threads = ThreadPoolExecutor(4, thread_name_prefix="prepare")

    @property
    def serving(self) -> bool:
        ready = self.catalogue.loaded.is_set() and self.catalogue.healthy
        return ready and not self.draining.is_set()

    def shed(self, method: str) -> CallError | None:
        """The refusal to send at once, if the queue is full.

        Under overload most calls are refused, and the usual bookkeeping would double their cost.
        """
        if not self.admission.is_full:
            return None
        self.bookkeeper.count_shed(method)
        return self._full

    async def translate(
        self,
        call: Call,
        texts: Sequence[str],
        options: TranslationOptions,
        model: str | None,
        encode: Callable[[list[Translation], str], Response],
    ) -> Response:
        """`encode` makes the protocol's response from the translations and the model's name."""

        def submit(translator: Translator) -> Future[list[Translation]]:
            ordered = options
            if options.glossary:  # a protobuf map's order is random
                ordered = replace(options, glossary=dict(sorted(options.glossary.items())))
            return translator.submit(list(texts), ordered, caller=call.stream)

        return await self._run(call, [texts], options, model, submit, encode)

    async def score(
        self,
        call: Call,
        sources: Sequence[str],
        targets: Sequence[str],
        options: TranslationOptions,
        model: str | None,
        encode: Callable[[list[TargetScore], str], Response],
    ) -> Response:
        def submit(translator: Translator) -> Future[list[TargetScore]]:
            return translator.submit_scores(
                list(sources),
                list(targets),
                source_language=options.source_language,
                target_language=options.target_language,
                length_penalty=options.length_penalty,
            )

        return await self._run(call, [sources, targets], options, model, submit, encode)

    async def list_models(self) -> list[ModelInfo]:
        with self.admission.request(0):
            await self.catalogue.loaded.wait()
        return [translator.info for translator in self.catalogue.translators]

    async def _run(
        self,
        call: Call,
        lists: list[Sequence[str]],
        options: TranslationOptions,
        model: str | None,
        submit: Callable[[Translator], Future[Result]],
        encode: Callable[[Result, str], Response],
    ) -> Response:
        size = self.admission.measure(options, *lists)
        with self.admission.request(size):
            await self.catalogue.loaded.wait()
            translator, (source, target) = self.catalogue.route(
                model, options.source_language, options.target_language
            )
            name = translator.info.name
            call.facts.update(
                model=name, source=source, target=target, texts=len(lists[0]), size=size
            )
            with self.catalogue.using(translator):
                # Cancelling the task cancels the wrapped future, which frees the engine's slots.
                if size <= INLINE_SIZE:
                    return encode(await asyncio.wrap_future(submit(translator)), name)
                preparation = self._threads.submit(submit, translator)
                try:
                    result = await asyncio.wrap_future(await asyncio.wrap_future(preparation))
                except asyncio.CancelledError:
                    preparation.add_done_callback(_cancel_prepared)
                    raise
            return await asyncio.wrap_future(self._threads.submit(encode, result, name))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.catalogue.close()
        self.bookkeeper.close()


def _cancel_prepared(preparation: Future[Future[Result]]) -> None:
    """A thread cannot be interrupted, so its work is withdrawn once it has submitted it."""
    if not preparation.cancelled() and not preparation.exception():
        preparation.result().cancel()
