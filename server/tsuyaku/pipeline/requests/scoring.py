"""Says how likely a model finds given translations."""

import re
from collections.abc import Hashable, Iterable

from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import (
    AUTO,
    TargetScore,
    TranslationOptions,
)
from tsuyaku.pipeline.direction import Direction
from tsuyaku.pipeline.futures import RequestFuture
from tsuyaku.pipeline.models import ModelSet
from tsuyaku.pipeline.requests.arguments import as_strings, is_small, search_options
from tsuyaku.pipeline.routing import Route
from tsuyaku.pipeline.searches import Scoring, Searches
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

_SURROGATE = re.compile("[\ud800-\udfff]")


def start_scoring(
    models: ModelSet,
    route: Route,
    sources: Iterable[str],
    targets: Iterable[str],
    length_penalty: float | None,
    caller: Hashable,
) -> RequestFuture[list[TargetScore]]:
    if route.source == AUTO:
        raise InvalidRequestError("scoring needs the source language to be named")
    if len(route.legs) != 1:
        raise InvalidRequestError(
            f"scoring needs one model that translates from {route.source} to {route.target}"
        )
    direction = models.direction(route.legs[0])
    options = TranslationOptions(length_penalty=length_penalty)
    search = search_options(options, direction.model.config.search, MAX_BEAM_SIZE)
    sources, targets = as_strings("sources", sources), as_strings("targets", targets)
    if len(sources) != len(targets):
        raise InvalidRequestError(f"there are {len(sources)} sources but {len(targets)} targets")
    future: RequestFuture[list[TargetScore]] = RequestFuture()

    async def score() -> list[TargetScore]:
        if not is_small([*sources, *targets]):
            await future.leave_worker()
        scorings = []
        for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
            future.check_cancelled()
            try:
                scorings.append(_scoring(direction, source, target))
            except InvalidRequestError as error:
                raise error.in_text(index, len(sources)) from None
        found = await Searches(future, caller).score(scorings, search.length_penalty)
        return [TargetScore(one.score, one.log_probability, len(one.tokens) + 1) for one in found]

    return future.start(score())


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
