"""What a request asks of the models. Each can be pickled, and so sent to a worker process.

A work's `encode` makes the protocol's response. It runs beside the models, so that the process
with the ports has only bytes to pass on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tsuyaku.concurrency.threads import run_text_work
from tsuyaku.messages import AUTO, Detection, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.model_set import ModelSet
from tsuyaku.pipeline.requests.detection import detect_languages
from tsuyaku.pipeline.requests.pieces import TextPiece, cut_into_pieces
from tsuyaku.pipeline.requests.scoring import score_targets
from tsuyaku.pipeline.requests.translation import TranslationRequest


class Answer(NamedTuple):
    body: bytes
    facts: dict[str, str]  # for the log: the server's own names, never the caller's text
    warnings: Sequence[str] = ()  # for the metrics: one for each sentence that has it


@dataclass(slots=True)
class TranslationWork:
    texts: list[str]
    options: TranslationOptions
    encode: Callable[[list[Translation]], bytes]
    caller: int | None = None  # requests with the same one are scheduled as one caller

    async def run(self, models: ModelSet, size: int) -> Answer:
        request = TranslationRequest(models, self.texts, self.options, caller=self.caller)
        return await run_text_work(self._answer, models, await request.run(), size=size)

    def _answer(self, models: ModelSet, translations: list[Translation]) -> Answer:
        warnings = [found.warning for each in translations for found in each.sentence_warnings]
        if self.options.source_language == AUTO:
            names = dict.fromkeys(name for each in translations for name in each.models)
            facts = {"model": ", ".join(names), "source": AUTO}
        else:
            facts = _route_facts(models, self.options)
        return Answer(self.encode(translations), facts, warnings)


@dataclass(slots=True)
class ScoringWork:
    sources: list[str]
    targets: list[str]
    options: TranslationOptions
    encode: Callable[[list[TargetScore], str], bytes]  # takes the model's name too

    async def run(self, models: ModelSet, size: int) -> Answer:
        scores = await score_targets(models, self.sources, self.targets, self.options)
        facts = _route_facts(models, self.options)
        return Answer(await run_text_work(self.encode, scores, facts["model"], size=size), facts)


@dataclass(slots=True)
class DetectionWork:
    texts: list[str]
    encode: Callable[[list[Detection]], bytes]

    async def run(self, models: ModelSet, size: int) -> Answer:
        detections = await detect_languages(models, self.texts)
        return Answer(await run_text_work(self.encode, detections, size=size), {})


@dataclass(slots=True)
class CuttingWork:
    text: str
    options: TranslationOptions
    encode: Callable[[list[TextPiece]], bytes]

    async def run(self, models: ModelSet, size: int) -> Answer:
        pieces = await cut_into_pieces(models, self.text, self.options)
        return Answer(await run_text_work(self.encode, pieces, size=size), {})


Work = TranslationWork | ScoringWork | DetectionWork | CuttingWork


def _route_facts(models: ModelSet, options: TranslationOptions) -> dict[str, str]:
    route = models.router.route(options.source_language, options.target_language, options.model)
    # Without legs the text was passed through, and its languages are as the caller wrote them.
    facts = {"model": ", ".join(route.models), "source": route.source, "target": route.target}
    return facts if route.legs else {}
