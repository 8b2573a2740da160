"""Sends a request's sentences to a model's engine: each distinct one once, and all together."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import NamedTuple

from tsuyaku.concurrency.threads import raise_if_cancelled, run_text_work, wait_for
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.pipeline.direction import Constraints, Direction, Tokens

Progress = Callable[[int], None]
Found = list[list[Hypothesis]]  # for each job, best first

JOB_SIZE = 10  # what it costs to submit a sentence, in characters of text work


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


class RecentSearches:
    """The results that the requests of one file job share. It forgets the least recently used."""

    def __init__(self, limit: int = 10_000) -> None:
        self._limit, self._lock = limit, Lock()
        self._results: OrderedDict[Query, list[Hypothesis]] = OrderedDict()

    def find(self, queries: Iterable[Query]) -> dict[Query, list[Hypothesis]]:
        with self._lock:
            known = [query for query in queries if query in self._results]
            for query in known:
                self._results.move_to_end(query)
            return {query: self._results[query] for query in known}

    def keep(self, results: dict[Query, list[Hypothesis]]) -> None:
        with self._lock:
            self._results.update(results)
            while len(self._results) > self._limit:
                self._results.popitem(last=False)


class Searches:
    def __init__(
        self, engine: Engine, caller: Hashable, recent: RecentSearches | None = None
    ) -> None:
        self._engine, self._caller, self._recent = engine, caller, recent

    async def search(self, queries: Sequence[Query], progress: Progress | None = None) -> Found:
        found: dict[Query, list[Hypothesis]] = {}
        new: list[Query] = []

        def submit() -> Future[Found]:
            distinct = dict.fromkeys(queries)
            if self._recent:
                found.update(self._recent.find(distinct))
            new.extend([query for query in distinct if query not in found] if found else distinct)
            if progress and len(new) < len(queries):
                progress(len(queries) - len(new))
            return self._engine.submit(list(map(_job, new)), progress, self._caller)

        def collect(results: Found) -> Found:
            found.update(zip(new, results, strict=True))
            if self._recent:
                self._recent.keep(found)
            return [found[query] for query in queries]

        results = await _run(submit, len(queries))
        return await run_text_work(collect, results, size=len(queries))

    async def score(
        self, scorings: Sequence[Scoring], length_penalty: float = 0.0
    ) -> list[Hypothesis]:
        """Each target as a hypothesis, with its log-probability given its source."""
        distinct = list(dict.fromkeys(scorings))

        def submit() -> Future[Found]:
            pairs = [(each.direction.source_ids(each.source), each.target) for each in distinct]
            language_token = distinct[0].direction.pair.language_token  # a request has one target
            return self._engine.score(pairs, length_penalty, language_token, self._caller)

        found = dict(zip(distinct, await _run(submit, len(distinct)), strict=True))
        return [found[scoring][0] for scoring in scorings]


def _job(query: Query) -> Job:
    raise_if_cancelled()
    return query.direction.job(query.tokens, query.options, query.constraints)


async def _run(submit: Callable[[], Future[Found]], count: int) -> Found:
    if not count:
        return []
    submitted: list[Future[Found]] = []  # filled even if the task is cancelled meanwhile
    try:
        await run_text_work(lambda: submitted.append(submit()), size=JOB_SIZE * count)
        return await wait_for(submitted[0])
    finally:
        for future in submitted:
            future.cancel()
