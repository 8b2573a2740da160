"""The models that requests are routed among. A server's reload makes a new set."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.model import describe
from tsuyaku.messages import AUTO, ModelInfo
from tsuyaku.pipeline.direction import ModelTables
from tsuyaku.pipeline.model_pool import AnyModel, ModelPool
from tsuyaku.pipeline.routing import Router
from tsuyaku_export.checkpoint import LanguagePair, ModelConfig


class RequestLimits(NamedTuple):
    max_markup_depth: int
    max_beam_size: int


class ModelSet:
    def __init__(
        self,
        models: Sequence[AnyModel],
        pool: ModelPool,
        limits: RequestLimits,
        infos: Sequence[ModelInfo] = (),
    ) -> None:
        self.models, self.pool, self.limits = tuple(models), pool, limits
        self.router = Router(infos or [model.info for model in models])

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
