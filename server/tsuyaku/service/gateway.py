"""The way from either protocol to the models: limits, admission and accounting."""

import asyncio
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace

from tsuyaku.files.writing import FileWarning
from tsuyaku.messages import Detection, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.requests.arguments import text_size
from tsuyaku.pipeline.requests.pieces import TextPiece
from tsuyaku.service.admission import Admission
from tsuyaku.service.calls import Bookkeeper, Call
from tsuyaku.service.keys import Keys
from tsuyaku.service.models.served import Inventory, ServedModels
from tsuyaku.service.models.work import (
    CuttingWork,
    DetectionWork,
    ScoringWork,
    TranslationWork,
    Work,
)
from tsuyaku.service.observability.metrics import Metrics
from tsuyaku.service.processes.documents import DocumentReaders, DocumentRequest
from tsuyaku.service.settings import ServerSettings
from tsuyaku.service.statuses import CallError

_NO_OPTIONS = TranslationOptions()


class Gateway:
    """A call that it admits keeps its room in the queue until the protocol ends the call."""

    def __init__(self, settings: ServerSettings, models: ServedModels) -> None:
        self.settings = settings
        self.models = models
        self.admission = Admission(settings)
        self.keys = Keys(settings)
        self.metrics = Metrics(models, self.admission, self.keys)
        self.bookkeeper = Bookkeeper(settings, self.keys, self.metrics)
        self.draining = asyncio.Event()
        self._documents = DocumentReaders(settings)
        self._full = self.admission.busy("max_queued_requests")

    @property
    def serving(self) -> bool:
        return self.models.ready and not self.draining.is_set()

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
        encode: Callable[[list[Translation]], bytes],
    ) -> bytes:
        size = self.admission.measure(options, texts)
        caller = id(call.stream) if call.stream else None
        work = TranslationWork(list(texts), _with_plain_glossary(options), encode, caller)
        return await self._run(call, work, size, texts)

    async def score(
        self,
        call: Call,
        sources: Sequence[str],
        targets: Sequence[str],
        options: TranslationOptions,
        encode: Callable[[list[TargetScore], str], bytes],
    ) -> bytes:
        size = self.admission.measure(options, sources, targets)
        work = ScoringWork(list(sources), list(targets), options, encode)
        return await self._run(call, work, size, sources)

    async def detect(
        self, call: Call, texts: Sequence[str], encode: Callable[[list[Detection]], bytes]
    ) -> bytes:
        size = self.admission.measure(_NO_OPTIONS, texts)
        return await self._run(call, DetectionWork(list(texts), encode), size, texts)

    async def cut(
        self,
        call: Call,
        text: str,
        options: TranslationOptions,
        encode: Callable[[list[TextPiece]], bytes],
    ) -> bytes:
        """Its characters are counted when the pieces are translated."""
        self.keys.check_rate(call.key_name)
        await self.admit(call, size := self.admission.measure(options, [text]))
        return await self._answer(call, CuttingWork(text, options, encode), size)

    async def translate_document(
        self, call: Call, document: DocumentRequest, options: TranslationOptions
    ) -> tuple[bytes, list[FileWarning]]:
        file_bytes = len(document.data) + len(document.existing or b"")
        size = self.admission.measure(
            options, [document.name, *document.columns, *document.exclude]
        )
        self.keys.check_rate(call.key_name)
        await self.admit(call, size + self.admission.measure_file(file_bytes))
        call.facts["bytes"] = file_bytes

        async def translate_texts(texts: list[str], options: TranslationOptions) -> bytes:
            self._charge(call, texts)
            work = TranslationWork(texts, options, pickle.dumps, caller=id(call))
            return await self._answer(call, work, sum(map(text_size, texts)))

        options = replace(_with_plain_glossary(options), alternatives=0, alignments=False)
        models = Inventory(self.models.inventory.models)
        return await self._documents.translate(document, options, models, translate_texts)

    async def inventory(self, call: Call) -> Inventory:
        if not self.models.loaded.is_set():
            await self.admit(call, 0)
        return self.models.inventory

    async def close(self) -> None:
        await self._documents.close()
        await self.models.host.close()
        self.bookkeeper.close()

    async def _run(self, call: Call, work: Work, size: int, texts: Sequence[str]) -> bytes:
        self.keys.check_rate(call.key_name)
        call.release = self.admission.admit(size)
        call.facts |= {"texts": len(texts), "size": size}
        self._charge(call, texts)
        await self.models.loaded.wait()
        return await self._answer(call, work, size)

    def _charge(self, call: Call, texts: Sequence[str]) -> None:
        characters = sum(map(len, texts))
        self.keys.charge(call.key_name, characters)
        call.facts["characters"] = call.facts.get("characters", 0) + characters

    async def admit(self, call: Call, size: int) -> None:
        call.release = self.admission.admit(size)
        call.facts["size"] = size
        await self.models.loaded.wait()

    async def _answer(self, call: Call, work: Work, size: int) -> bytes:
        answer = await self.models.run(work, size)
        # A document is several requests, of which some may need no model.
        call.facts |= {
            name: value or call.facts.get(name, "") for name, value in answer.facts.items()
        }
        if answer.warnings:
            self.metrics.count_warnings(answer.warnings, call.key_name)
            call.facts["warnings"] = call.facts.get("warnings", 0) + len(answer.warnings)
        return answer.body


def _with_plain_glossary(options: TranslationOptions) -> TranslationOptions:
    """A protobuf map cannot be pickled, and its order is random."""
    if not options.glossary:
        return options
    return replace(options, glossary=dict(sorted(options.glossary.items())))
