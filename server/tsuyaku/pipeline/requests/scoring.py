"""Says how likely a model finds given translations."""

import re
from collections.abc import Coroutine, Hashable, Iterable
from typing import Any

from tsuyaku.concurrency.threads import map_in_sections
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import AUTO, TargetScore, TranslationOptions, as_strings
from tsuyaku.pipeline.direction import Direction
from tsuyaku.pipeline.model_set import ModelSet
from tsuyaku.pipeline.requests.arguments import search_options, text_size
from tsuyaku.pipeline.searches import Scoring, Searches
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

_SURROGATE = re.compile("[\ud800-\udfff]")


def score_targets(
    models: ModelSet,
    sources: Iterable[str],
    targets: Iterable[str],
    options: TranslationOptions,
    caller: Hashable = None,
) -> Coroutine[Any, Any, list[TargetScore]]:
    route = models.router.route(options.source_language, options.target_language, options.model)
    if route.source == AUTO:
        raise InvalidRequestError("scoring needs the source language to be named")
    if len(route.legs) != 1:
        raise InvalidRequestError(
            f"scoring needs one model that translates from {route.source} to {route.target}"
        )
    [leg] = route.legs
    search = search_options(options, models.models[leg.model].config.search, MAX_BEAM_SIZE)
    sources, targets = as_strings("sources", sources), as_strings("targets", targets)
    if len(sources) != len(targets):
        raise InvalidRequestError(f"there are {len(sources)} sources but {len(targets)} targets")

    async def score() -> list[TargetScore]:
        def encode(index: int) -> Scoring:
            try:
                return _scoring(tables.direction(leg), sources[index], targets[index])
            except InvalidRequestError as error:
                raise error.in_text(index, len(sources)) from None

        async with models.use(leg.model) as tables:
            scorings = await map_in_sections(
                encode, range(len(sources)), lambda i: text_size(sources[i]) + len(targets[i])
            )
            searches = Searches(tables.model.engine, caller)
            found = await searches.score(scorings, search.length_penalty)
        return [TargetScore(one.score, one.log_probability, len(one.tokens) + 1) for one in found]

    return score()


def _scoring(direction: Direction, source: str, target: str) -> Scoring:
    if _SURROGATE.search(source) or _SURROGATE.search(target):
        raise InvalidRequestError("a text holds a lone surrogate, and so is not valid Unicode")
    target_tokens = tuple(direction.model.target_vocabulary.encode(target))
    scoring = Scoring(direction, direction.encode(source), target_tokens)
    for side, tokens, limit in (
        ("source", scoring.source, direction.max_tokens),
        ("target", scoring.target, direction.max_target_tokens - 1),
    ):
        if len(tokens) > limit:
            raise InvalidRequestError(
                f"a {side} sentence has {len(tokens)} tokens; the model takes at most {limit}"
            )
    return scoring
