"""What a request asks of the models. Each can be pickled, and so sent to a worker process.

A work's `encode` makes the protocol's response. It runs beside the models, so that the process
with the ports has only bytes to pass on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tsuyaku.messages import AUTO, Detection, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.futures import RequestFuture
from tsuyaku.translator import Translator


class Answer(NamedTuple):
    body: bytes
    facts: dict[str, str]  # for the log: the server's own names, never the caller's text
    warnings: Sequence[str] = ()  # for the metrics: one for each sentence that has it


class Work(Protocol):
    def start(self, translator: Translator) -> RequestFuture[Any]: ...

    def answer(self, translator: Translator, result: Any, /) -> Answer: ...


@dataclass(slots=True)
class TranslationWork:
    texts: list[str]
    options: TranslationOptions
    encode: Callable[[list[Translation]], bytes]
    caller: int | None = None  # requests with the same one are scheduled as one caller

    def start(self, translator: Translator) -> RequestFuture[list[Translation]]:
        return translator.submit(self.texts, self.options, caller=self.caller)

    def answer(self, translator: Translator, translations: list[Translation]) -> Answer:
        warnings = [found.warning for each in translations for found in each.sentence_warnings]
        if self.options.source_language == AUTO:
            models = dict.fromkeys(name for each in translations for name in each.models)
            facts = {"model": ", ".join(models), "source": AUTO}
        else:
            facts = _route_facts(translator, self.options)
        return Answer(self.encode(translations), facts, warnings)


@dataclass(slots=True)
class ScoringWork:
    sources: list[str]
    targets: list[str]
    options: TranslationOptions
    encode: Callable[[list[TargetScore], str], bytes]  # takes the model's name too

    def start(self, translator: Translator) -> RequestFuture[list[TargetScore]]:
        return translator.submit_scores(
            self.sources,
            self.targets,
            source_language=self.options.source_language,
            target_language=self.options.target_language,
            model=self.options.model,
            length_penalty=self.options.length_penalty,
        )

    def answer(self, translator: Translator, scores: list[TargetScore]) -> Answer:
        facts = _route_facts(translator, self.options)
        return Answer(self.encode(scores, facts["model"]), facts)


@dataclass(slots=True)
class DetectionWork:
    texts: list[str]
    encode: Callable[[list[Detection]], bytes]

    def start(self, translator: Translator) -> RequestFuture[list[Detection]]:
        return translator.submit_detection(self.texts)

    def answer(self, _: Translator, detections: list[Detection]) -> Answer:
        return Answer(self.encode(detections), {})


def _route_facts(translator: Translator, options: TranslationOptions) -> dict[str, str]:
    route = translator.route(options.source_language, options.target_language, options.model)
    if (
        not route.legs
    ):  # the text was passed through, and its languages are as the caller wrote them
        return {}
    return {"model": ", ".join(route.models), "source": route.source, "target": route.target}
