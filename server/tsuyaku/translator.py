"""The in-process API: real text goes in, and its translation comes out."""

import os
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import EngineError, InvalidRequestError
from tsuyaku.loading.model import Model
from tsuyaku.loading.sources import Source, name_sources
from tsuyaku.messages import Detection, ModelInfo, TargetScore, Translation, TranslationOptions
from tsuyaku.pipeline.futures import RequestFuture, on_engine_worker
from tsuyaku.pipeline.models import ModelSet, open_models
from tsuyaku.pipeline.requests.arguments import Limits
from tsuyaku.pipeline.requests.detection import start_detection
from tsuyaku.pipeline.requests.scoring import start_scoring
from tsuyaku.pipeline.requests.translation import TranslationRequest
from tsuyaku.pipeline.routing import Route
from tsuyaku.pipeline.searches import Memory, Progress
from tsuyaku.text.markup.tags import MAX_MARKUP_DEPTH
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

if TYPE_CHECKING:
    from tsuyaku.files.translation import FileWarning

T = TypeVar("T")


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
        threads: int | ThreadBudget | None = None,
        max_markup_depth: int = MAX_MARKUP_DEPTH,
        max_beam_size: int = MAX_BEAM_SIZE,
    ) -> None:
        """A model is a bundle, a checkpoint, a Hugging Face folder or a name on the hub."""
        given = [model] if model is None or isinstance(model, str | Path | Model) else list(model)
        if not given:
            raise InvalidRequestError("a Translator needs at least one model")
        self._limits = Limits(max_markup_depth, max_beam_size)
        self._reopen = None
        models = [each for each in given if isinstance(each, Model)]
        sources = name_sources([each for each in given if not isinstance(each, Model)])
        if not models:
            count = threads.threads if isinstance(threads, ThreadBudget) else threads
            self._reopen = partial(open_models, sources, device, precision, count)
        self._start([*models, *open_models(sources, device, precision, threads)])

    @property
    def models(self) -> tuple[Model, ...]:
        return self._models().models

    @property
    def infos(self) -> tuple[ModelInfo, ...]:
        return self._model_set.router.models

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
        return self._model_set.router.languages

    def route(
        self, source: str | None = None, target: str | None = None, model: str | None = None
    ) -> Route:
        """The languages as the models spell them, and the models that a request would use."""
        return self._model_set.router.route(source, target, model)

    def translate(self, texts: Sequence[str], **options: Any) -> list[Translation]:
        """One translation for each text. The keywords are the fields of TranslationOptions."""
        return _wait(self.submit(texts, TranslationOptions(**options)))

    def submit(
        self,
        texts: Iterable[str],
        options: TranslationOptions,
        progress: Progress | None = None,
        caller: Hashable = None,
        *,
        memory: Memory | None = None,
    ) -> RequestFuture[list[Translation]]:
        """As `translate`, without waiting. Bad options raise at once; a bad text fails the future.

        `progress` is told how many more sentences are done. It may run on an engine's worker.
        Requests with the same `caller` are scheduled as one caller, round-robin with others.
        Requests with the same `memory`, a mapping, do not search the same sentence twice.
        """
        models = self._models()
        request = TranslationRequest(models, self._limits, texts, options, progress, caller, memory)
        return request.start()

    def translate_file(
        self, source: str | Path, output: str | Path, **options: Any
    ) -> list["FileWarning"]:
        from tsuyaku.files.translation import translate_file

        return translate_file(self, source, output, **options)

    def score(
        self, sources: Sequence[str], targets: Sequence[str], **options: Any
    ) -> list[TargetScore]:
        """How likely the model finds each target. Both sides are taken whole, as they are."""
        return _wait(self.submit_scores(sources, targets, **options))

    def submit_scores(
        self,
        sources: Iterable[str],
        targets: Iterable[str],
        *,
        source_language: str | None = None,
        target_language: str | None = None,
        model: str | None = None,
        length_penalty: float | None = None,
        caller: Hashable = None,
    ) -> RequestFuture[list[TargetScore]]:
        route = self.route(source_language, target_language, model)
        return start_scoring(self._models(), route, sources, targets, length_penalty, caller)

    def detect(self, texts: Sequence[str]) -> list[Detection]:
        """The language of each text. One that the models have is preferred, if in doubt."""
        return _wait(self.submit_detection(texts))

    def submit_detection(self, texts: Iterable[str]) -> RequestFuture[list[Detection]]:
        return start_detection(self._model_set.router, texts)

    def close(self) -> None:
        for model in self._model_set.models:
            model.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> object:
        if self._reopen is None:
            raise TypeError("a Translator of open models cannot be pickled: give it their sources")
        return self._reopen, self._limits

    def __setstate__(self, state: Any) -> None:
        reopen, self._limits = state
        self._reopen = reopen
        self._start(reopen())

    def _start(self, models: Sequence[Model]) -> None:
        self._model_set = ModelSet(models)
        self._reopening = Lock()
        self._process_id = os.getpid()

    def _models(self) -> ModelSet:
        if self._process_id != os.getpid():  # the engines' workers did not survive the fork
            with self._reopening:
                if self._reopen is None:
                    raise EngineError("open models do not survive a fork: give their sources")
                if self._process_id != os.getpid():
                    _inherited.append(self._model_set)
                    self._start(self._reopen())
        return self._model_set


# A parent's models are never freed in a forked child: ONNX Runtime would wait for their threads.
_inherited: list[ModelSet] = []


def _wait(future: RequestFuture[T]) -> T:
    try:
        if on_engine_worker():
            raise EngineError("an engine's worker cannot wait for a translation: use submit()")
        return future.result()
    finally:
        future.cancel()  # frees the engine if the wait was interrupted
