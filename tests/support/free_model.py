"""`tsuyaku serve` around a model that costs nothing: python -m tests.support.free_model MODE ...

The real model answers each search once, and after that its result is replayed, so the text layer
and the checks see real translations. With MODE `engine` the whole engine is skipped. With `network`
the scheduler and the beam search still run, in batches of a GPU's sizes, and only the network's
steps are replayed.
"""

import sys
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tests.support.wrapped_engines import wrap_engines
from tsuyaku.cli.main import main
from tsuyaku.engine.cuda.lanes import full_lanes
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Hypothesis, Integers, Job
from tsuyaku.engine.runner import Beams, Candidates
from tsuyaku.loading.model import Model
from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS

Found = Future[list[list[Hypothesis]]]


class ReplayRunner:
    """Offers each sentence's recorded tokens, with rivals that the search soon prunes."""

    def __init__(self, recorded: dict[tuple[int, ...], tuple[Integers, float]]) -> None:
        self._recorded = recorded
        self.reset()

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        tokens, likelihoods = zip(*(self._recorded[tuple(each)] for each in sources), strict=True)
        self._tokens = np.vstack([self._tokens, *tokens])
        self._likelihoods = np.append(self._likelihoods, likelihoods).astype(np.float32)

    def step(self, beams: Beams) -> Candidates:
        shape = (*beams.tokens.shape, beams.candidate_count)
        ranks = np.arange(shape[2])
        tokens = np.broadcast_to(100 + ranks, shape).copy()
        tokens[:, :, 0] = self._tokens[np.arange(shape[0]), beams.positions][:, None]
        scores = self._likelihoods[:, None, None] - 8 * ranks.astype(np.float32)
        wanted = np.zeros(beams.wanted_tokens.shape, np.float32)
        return Candidates(tokens, np.broadcast_to(scores, shape).copy(), wanted, None)

    def keep(self, sentences: Integers) -> None:
        self._tokens, self._likelihoods = self._tokens[sentences], self._likelihoods[sentences]

    def reset(self) -> None:
        self._tokens = np.zeros((0, MAX_TARGET_TOKENS), np.int64)
        self._likelihoods = np.zeros(0, np.float32)

    def trim(self) -> None:
        pass

    def close(self) -> None:
        pass


class ReplayEngine:
    def __init__(self, model: Model, *, searches: bool) -> None:
        self._real, self._end = model.engine, model.config.tokens.target_end
        self._results: dict[Hashable, list[Hypothesis]] = {}
        self._recorded: dict[tuple[int, ...], tuple[Integers, float]] = {}
        self._searching = None
        if searches:
            lanes = full_lanes(model.config.search.beam_size)
            runners = {lane: ReplayRunner(self._recorded) for lane in lanes}
            unknown = model.target_vocabulary.unknown_id
            self._searching = Engine(model.config, unknown, lanes, [lambda _: runners])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def submit(self, jobs: Sequence[Job], progress: Any = None, caller: Hashable = None) -> Found:
        keys = [(tuple(job.source), job.options, job.guide is None) for job in jobs]
        if not all(key in self._results for key in keys):
            found = self._record(keys, self._real.submit(jobs).result())
            for job, [best, *_] in zip(jobs, found.result(), strict=True):
                if job.guide is None:
                    self._recorded[tuple(job.source)] = self._steps(best)
            return found
        if self._searching and all(job.guide is None for job in jobs):  # nearly all are
            return self._search(jobs, keys, caller)
        return _finished([self._results[key] for key in keys])

    def score(self, pairs: Sequence[Any], *arguments: Any) -> Found:
        keys = [(tuple(source), tuple(target)) for source, target in pairs]
        if all(key in self._results for key in keys):
            return _finished([self._results[key] for key in keys])
        return self._record(keys, self._real.score(pairs, *arguments).result())

    def _search(self, jobs: Sequence[Job], keys: Sequence[Hashable], caller: Hashable) -> Found:
        """Pays for the search, and then gives the real model's results."""
        assert self._searching
        plain = [
            replace(job, options=replace(job.options, attention=False))
            if job.options.attention
            else job
            for job in jobs
        ]
        result: Found = Future()
        searching = self._searching.submit(plain, None, caller)
        searching.add_done_callback(
            lambda _: (
                result.set_exception(error)
                if (error := searching.exception())
                else result.set_result([self._results[key] for key in keys])
            )
        )
        return result

    def _record(self, keys: Sequence[Hashable], results: list[list[Hypothesis]]) -> Found:
        self._results.update(zip(keys, results, strict=True))
        return _finished(results)

    def _steps(self, best: Hypothesis) -> tuple[Integers, float]:
        tokens = np.full(MAX_TARGET_TOKENS, self._end)
        tokens[: len(best.tokens)] = best.tokens
        return tokens, best.log_probability / (len(best.tokens) + 1)


def _finished(results: list[list[Hypothesis]]) -> Found:
    future: Found = Future()
    future.set_result(results)
    return future


if __name__ == "__main__":
    mode = sys.argv.pop(1)
    wrap_engines(partial(ReplayEngine, searches=mode == "network"))
    main()
