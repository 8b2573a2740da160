"""Sends a request's sentences to the engines: each distinct one once, in one batch an engine."""

from collections.abc import Callable, Hashable, MutableMapping, Sequence
from typing import Any, NamedTuple

from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.pipeline.direction import Constraints, Direction, Tokens
from tsuyaku.pipeline.futures import RequestFuture

Progress = Callable[[int], None]
Memory = MutableMapping[Any, Any]  # the results of searches, which a job keeps between requests


class Query(NamedTuple):
    """All that a search's result depends on."""

    direction: Direction
    tokens: Tokens
    options: SearchOptions
    constraints: Constraints | None = None


class Scoring(NamedTuple):
    direction: Direction
    source: Tokens
    target: Tokens


class Searches:
    def __init__(
        self, future: RequestFuture[Any], caller: Hashable, memory: Memory | None = None
    ) -> None:
        self._future, self._caller, self._memory = future, caller, memory
        self.each = future.each

    async def search(
        self, queries: Sequence[Query], progress: Progress | None = None
    ) -> list[list[Hypothesis]]:
        """The hypotheses for each query, best first."""
        found: dict[Query, Any] = dict.fromkeys(self.each(queries))
        by_engine: dict[Engine, list[Query]] = {}
        for query in found:
            if self._memory is not None and (known := self._memory.get(query)):
                found[query] = known
            else:
                by_engine.setdefault(query.direction.model.engine, []).append(query)
        if progress and (repeats := len(queries) - sum(map(len, by_engine.values()))):
            progress(repeats)
        jobs = {engine: list(map(self._job, batch)) for engine, batch in by_engine.items()}
        futures = [engine.submit(jobs[engine], progress, self._caller) for engine in jobs]
        results = await self._future.wait_for(futures)
        for batch, hypotheses in zip(by_engine.values(), results, strict=True):
            found.update(zip(batch, hypotheses, strict=True))
            if self._memory is not None:
                self._memory.update(zip(batch, hypotheses, strict=True))
        return [found[query] for query in queries]

    async def score(
        self, scorings: Sequence[Scoring], length_penalty: float = 0.0
    ) -> list[Hypothesis]:
        """Each target as a hypothesis, with its log-probability given its source."""
        by_direction: dict[Direction, list[Scoring]] = {}
        for scoring in dict.fromkeys(self.each(scorings)):
            by_direction.setdefault(scoring.direction, []).append(scoring)
        futures = [
            direction.model.engine.score(
                [(direction.source_ids(each.source), each.target) for each in batch],
                length_penalty,
                direction.pair.language_token,
                self._caller,
            )
            for direction, batch in by_direction.items()
        ]
        found: dict[Scoring, list[Hypothesis]] = {}
        results = await self._future.wait_for(futures)
        for batch, hypotheses in zip(by_direction.values(), results, strict=True):
            found.update(zip(batch, hypotheses, strict=True))
        return [found[scoring][0] for scoring in self.each(scorings)]

    def _job(self, query: Query) -> Job:
        self._future.check_cancelled()
        return query.direction.job(query.tokens, query.options, query.constraints)
