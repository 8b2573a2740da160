"""The models that requests are routed among. A server's reload makes a new set."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.model import describe
from tsuyaku.messages import AUTO, ModelInfo
from tsuyaku.pipeline.direction import ModelTables
from tsuyaku.pipeline.memory import TranslationMemory
from tsuyaku.pipeline.model_pool import AnyModel, ModelPool
from tsuyaku.pipeline.routing import Router
from tsuyaku.text.glossary import Glossary, compile_glossary
from tsuyaku_export.checkpoint import LanguagePair, ModelConfig


class RequestLimits(NamedTuple):
    max_markup_depth: int
    max_beam_size: int


class Resources(NamedTuple):
    """What applies to every request."""

    memory: TranslationMemory | None = None
    terms: Callable[[str, str], Mapping[str, str]] | None = None  # takes the two languages


NO_RESOURCES = Resources()


class ModelSet:
    def __init__(
        self,
        models: Sequence[AnyModel],
        pool: ModelPool,
        limits: RequestLimits,
        infos: Sequence[ModelInfo] = (),
        resources: Resources = NO_RESOURCES,
    ) -> None:
        self.models, self.pool, self.limits = tuple(models), pool, limits
        self.router = Router(infos or [model.info for model in models])
        self.resources = resources
        self.glossary = lru_cache(maxsize=256)(self._compile_terms)

    def _compile_terms(self, source: str, target: str) -> Glossary | None:
        terms = self.resources.terms
        return compile_glossary(terms(source, target)) if terms else None

    def use(self, index: int) -> AbstractAsyncContextManager[ModelTables]:
        """The model at that place, as a route's leg names it."""
        return self.pool.use(self.models[index])


def resolve_pair(config: ModelConfig, source: str | None, target: str | None) -> LanguagePair:
    """The pair of one model that fits two codes best, as a Translator would choose it."""
    route = Router([describe("the model", config)]).route(source, target)
    if route.source == AUTO:
        raise InvalidRequestError("name the source language: the model has several")
    pair = config.pair(route.source, route.target) if len(route.legs) == 1 else None
    if pair is None:
        raise NotFoundError(f"the model does not translate from {source} to {target} directly")
    return pair
