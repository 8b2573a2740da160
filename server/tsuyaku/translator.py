"""The in-process API: real text goes in, and its translation comes out."""

import os
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tsuyaku.concurrency import blocking
from tsuyaku.concurrency.blocking import RequestFuture
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import EngineError, InvalidRequestError
from tsuyaku.loading.model import Model, Threads, store_model
from tsuyaku.loading.sources import Source, name_sources
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.model_pool import AnyModel, ModelPool, default_memory_limit, opens_at_start
from tsuyaku.pipeline.model_set import NO_RESOURCES, ModelSet, RequestLimits, Resources
from tsuyaku.pipeline.requests.detection import detect_languages
from tsuyaku.pipeline.requests.scoring import score_targets
from tsuyaku.pipeline.requests.translation import TranslationRequest
from tsuyaku.pipeline.routing import Route
from tsuyaku.pipeline.searches import Progress, RecentSearches
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

if TYPE_CHECKING:
    from tsuyaku.files.writing import FileWarning


class Translator:
    """Translates in this process, with one model or several. Any number of threads may share it.

    After a fork, and when it is unpickled, it opens its models again.
    """

    def __init__(
        self,
        model: Source | Model | Sequence[Source | Model] = None,
        *,
        device: str = "auto",
        precision: str | None = None,
        threads: Threads = None,
        max_markup_depth: int = MAX_MARKUP_DEPTH,
        max_beam_size: int = MAX_BEAM_SIZE,
        max_model_memory_bytes: int | None = None,
        memory: str | Path | None = None,
    ) -> None:
        """A model is a folder, a name on the hub, firefox:en-de and its like, or builtin."""
        given = [model] if model is None or isinstance(model, str | Path | Model) else list(model)
        if not given:
            raise InvalidRequestError("a Translator needs at least one model")
        self._open_models = [each for each in given if isinstance(each, Model)]
        self._sources = name_sources([each for each in given if not isinstance(each, Model)])
        self._device, self._precision = device, precision
        self._threads = threads.threads if isinstance(threads, ThreadBudget) else threads
        self._limits = RequestLimits(max_markup_depth, max_beam_size)
        self._max_bytes = max_model_memory_bytes
        self._resources = NO_RESOURCES
        if memory:
            from tsuyaku.files.memory import load_memory

            self._resources = Resources(load_memory(Path(memory)))
        self._model_sets = {os.getpid(): self._load(threads)}  # engines do not survive a fork

    @property
    def models(self) -> tuple[Model, ...]:
        """Opens any that is closed."""
        models = self._models()
        return tuple(blocking.run(models.pool.open(each)) for each in models.models)

    @property
    def infos(self) -> tuple[ModelInfo, ...]:
        return self._models().router.models

    @property
    def info(self) -> ModelInfo:
        """Of the first model."""
        return self.infos[0]

    @property
    def engine(self) -> Engine:
        """Of the first model."""
        return self.models[0].engine

    def list_models(self) -> list[ModelInfo]:
        return list(self.infos)

    def languages(self) -> dict[str, list[str]]:
        """Every language, with those that it can be translated into, pivots included."""
        return self._models().router.languages

    def route(
        self, source: str | None = None, target: str | None = None, model: str | None = None
    ) -> Route:
        """The languages as the models spell them, and the models that a request would use."""
        return self._models().router.route(source, target, model)

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are the fields of TranslationOptions."""
        request = TranslationRequest(self._models(), texts, TranslationOptions(**options))
        return blocking.run(request.run())

    def submit(
        self,
        texts: Iterable[str],
        options: TranslationOptions,
        progress: Progress | None = None,
        caller: Hashable = None,
        *,
        recent: RecentSearches | None = None,
    ) -> RequestFuture[list[Translation]]:
        """As `translate`, without waiting. Bad options raise at once; a bad text fails the future.

        `progress` is told how many more sentences are done. It may run on an engine's worker.
        Requests with the same `caller` are scheduled as one caller, round-robin with others.
        Requests with the same `recent` do not search the same sentence twice.
        """
        request = TranslationRequest(self._models(), texts, options, progress, caller, recent)
        return RequestFuture(request.run())

    def translate_file(
        self, source: str | Path, output: str | Path, **options: Any
    ) -> list["FileWarning"]:
        from tsuyaku.files.translation import translate_file

        return translate_file(self, source, output, **options)

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely the model finds each target. Both sides are taken whole, as they are."""
        chosen = TranslationOptions(**options)
        return blocking.run(score_targets(self._models(), sources, targets, chosen))

    def submit_scores(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        caller: Hashable = None,
        **options: Any,
    ) -> RequestFuture[list[TargetScore]]:
        chosen = TranslationOptions(**options)
        return RequestFuture(score_targets(self._models(), sources, targets, chosen, caller))

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        """The language of each text. One that the models have is preferred, if in doubt."""
        return blocking.run(detect_languages(self._models(), texts))

    def submit_detection(self, texts: Iterable[str]) -> RequestFuture[list[Detection]]:
        return RequestFuture(detect_languages(self._models(), texts))

    def close(self) -> None:
        if models := self._model_sets.get(os.getpid()):
            models.pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> object:
        if self._open_models:
            raise TypeError("a Translator of open models cannot be pickled: give it their sources")
        return vars(self) | {"_model_sets": {}}

    def _models(self) -> ModelSet:
        if os.getpid() not in self._model_sets:
            if self._open_models:
                raise EngineError("open models do not survive a fork: give their sources")
            _inherited.extend(self._model_sets.values())
            self._model_sets.setdefault(os.getpid(), self._load(self._threads))
        return self._model_sets[os.getpid()]

    def _load(self, threads: Threads) -> ModelSet:
        stored = [
            store_model(source, name=name, device=self._device, precision=self._precision)
            for name, source in self._sources.items()
        ]
        max_bytes = self._max_bytes or default_memory_limit()
        pool = ModelPool(threads, max_bytes)
        models: list[AnyModel] = [*self._open_models, *stored]
        opened_now = models if opens_at_start(stored, max_bytes) else self._open_models
        # A model that the GPU could not take is on the CPU, which only its own info tells.
        infos = {each: blocking.run(pool.open(each)).info for each in opened_now}
        described = [infos.get(each, each.info) for each in models]
        return ModelSet(models, pool, self._limits, described, self._resources)


# A parent's models are never freed in a forked child: ONNX Runtime would wait for their threads.
_inherited: list[ModelSet] = []
