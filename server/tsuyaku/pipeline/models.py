"""The models of a Translator: their names, and the direction for each leg of a route."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache, partial

from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.model import Model, open_model
from tsuyaku.messages import AUTO, ModelInfo
from tsuyaku.pipeline.direction import Direction, ModelTables
from tsuyaku.pipeline.routing import Leg, Router
from tsuyaku.text.languages import standard_tag
from tsuyaku_export.checkpoint import LanguagePair, ModelConfig


def open_models(
    sources: Mapping[str, str],
    device: str,
    precision: str | None,
    threads: int | ThreadBudget | None,
) -> list[Model]:
    """Opens each source under its name. The models share one budget of threads."""
    if sources and not isinstance(threads, ThreadBudget):
        threads = ThreadBudget(usable_cores() if threads is None else threads)
    with ExitStack() as opened:
        models = [
            opened.enter_context(
                open_model(source, device=device, precision=precision, threads=threads)
            )
            for source in sources.values()
        ]
        opened.pop_all()  # all have opened, so none is closed
    return [replace(model, name=name) for name, model in zip(sources, models, strict=True)]


def resolve_pair(config: ModelConfig, source: str | None, target: str | None) -> LanguagePair:
    """The pair of one model that fits two codes best, as a Translator would choose it."""
    route = Router([_describe("the model", config)]).route(source, target)
    if route.source == AUTO:
        raise InvalidRequestError("name the source language: the model has several")
    pair = config.pair(route.source, route.target) if len(route.legs) == 1 else None
    if pair is None:
        raise NotFoundError(f"the model does not translate from {source} to {target} directly")
    return pair


def _describe(name: str, config: ModelConfig, device: str = "", precision: str = "") -> ModelInfo:
    return ModelInfo(
        name,
        tuple((pair.source, pair.target) for pair in config.language_pairs),
        device,
        precision,
        tuple(language.code for language in config.source_languages),
        tuple(language.code for language in config.target_languages),
    )


class ModelSet:
    def __init__(self, models: Sequence[Model]) -> None:
        self.models = tuple(models)
        self.router = Router(
            [_describe(each.name, each.config, each.device, each.precision) for each in models]
        )
        tables = [ModelTables(model) for model in models]
        # The cache holds no reference back to this object, so the models are freed with it.
        self.direction = lru_cache(maxsize=1024)(partial(_direction, tables))


def _direction(tables: Sequence[ModelTables], leg: Leg) -> Direction:
    pair = tables[leg.model].model.config.pair(leg.source, leg.target)
    assert pair is not None
    return Direction(tables[leg.model], pair, leg.source_tag, standard_tag(leg.target))
