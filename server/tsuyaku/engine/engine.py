"""The thread-safe entry point: submit jobs, and get a future of their hypotheses."""

import os
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from threading import Thread, current_thread

from tsuyaku.concurrency.blocking import ServingThread
from tsuyaku.engine.jobs import ForcedTarget, Hypothesis, Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane, Runner, ScoringRunner
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.engine.scheduling.scheduler import EngineStatistics, Scheduler
from tsuyaku.engine.scheduling.worker import work
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.engine.search.scoring import Scorer
from tsuyaku.errors import InvalidRequestError
from tsuyaku_export.checkpoint import (
    MAX_BEAM_SIZE,
    MAX_SOURCE_TOKENS,
    MAX_TARGET_TOKENS,
    ModelConfig,
)

MAX_LENGTH_PENALTY = 5.0

# Called in its worker's thread, since a CUDA graph belongs to the thread that captured it.
RunnerFactory = Callable[[Sequence[Lane]], Mapping[Lane, Runner]]


class Engine:
    def __init__(
        self,
        config: ModelConfig,
        unknown_token: int,
        lanes: Sequence[Lane],
        factories: Sequence[RunnerFactory],
        budget: ThreadBudget | None = None,
    ) -> None:
        """Starts a worker for each factory. A job runs in the first lane that accepts it."""
        self._config = config
        self._scheduler = scheduler = Scheduler(lanes, len(factories))
        threads: list[Thread] = []
        # Also runs at exit: ONNX Runtime aborts a process that ends in the middle of a step.
        self._stop = weakref.finalize(self, _stop, scheduler, threads, os.getpid())

        def search(lane: Lane, runner: Runner) -> BeamSearch | Scorer:
            if lane.scores and isinstance(runner, ScoringRunner):
                return Scorer(runner, config.tokens.target_start, config.search.length_form)
            return BeamSearch(runner, config.tokens, unknown_token, config.search.length_form)

        def run(factory: RunnerFactory, ready: Future[None]) -> None:
            try:
                runners = factory(lanes)
            except Exception as error:
                ready.set_exception(error)
                return
            ready.set_result(None)
            try:
                searches = {lane: search(lane, runner) for lane, runner in runners.items()}
                work(scheduler, searches, budget, lambda lane: runners[lane].trim())
            finally:
                for runner in runners.values():
                    runner.close()

        for factory in factories:
            ready: Future[None] = Future()
            worker = ServingThread(target=run, args=(factory, ready), name="engine", daemon=True)
            threads.append(worker)
            worker.start()
            if error := ready.exception():
                self.close()
                raise error

    def submit(
        self,
        jobs: Sequence[Job],
        progress: Callable[[int], None] | None = None,
        caller: Hashable = None,
    ) -> Future[list[list[Hypothesis]]]:
        """Each job's hypotheses, best first. Cancelling the future frees the jobs' slots.

        `progress` hears of each finished sentence. It and the future's callbacks run on a worker.
        Requests with the same `caller` are scheduled as one caller, round-robin with others.
        """
        for options in {job.options for job in jobs}:
            check_options(options)
        for job in jobs:
            self._check_job(job)
        request = Request(jobs, progress, caller)
        self._scheduler.add(request)
        return request.future

    def score(
        self,
        pairs: Sequence[tuple[Sequence[int], Sequence[int]]],
        length_penalty: float,
        language_token: int | None = None,
        caller: Hashable = None,
    ) -> Future[list[list[Hypothesis]]]:
        """One hypothesis for each source and target: that target, given without EOS."""
        options = SearchOptions(beam_size=1, length_penalty=length_penalty)
        allowed = range(self._config.architecture.target_vocabulary_size)
        banned = set(self._config.tokens.banned) | {self._config.tokens.target_end}
        if any(token in banned or token not in allowed for _, target in pairs for token in target):
            raise InvalidRequestError("a target holds a token that the model cannot write")
        end = self._config.tokens.target_end
        return self.submit(
            [
                Job(source, options, ForcedTarget([*target, end]), len(target) + 1, language_token)
                for source, target in pairs
            ],
            caller=caller,
        )

    def statistics(self) -> EngineStatistics:
        return self._scheduler.statistics()

    @property
    def healthy(self) -> bool:
        return not self._scheduler.closed

    def close(self) -> None:
        """Fails whatever has not finished, and waits for the workers to stop."""
        self._stop()

    def _check_job(self, job: Job) -> None:
        for side, tokens, limit in (
            ("source", len(job.source), MAX_SOURCE_TOKENS),
            ("target", job.decoder_positions, MAX_TARGET_TOKENS),
        ):
            if not 1 <= tokens <= limit:
                raise InvalidRequestError(
                    f"a {side} sentence has {tokens} tokens; the model takes 1 to {limit}"
                )
        size = self._config.architecture.source_vocabulary_size
        if min(job.source) < 0 or max(job.source) >= size:
            raise InvalidRequestError(f"source token ids must be from 0 to {size - 1}")


def check_options(options: SearchOptions) -> None:
    if not 1 <= options.beam_size <= MAX_BEAM_SIZE:
        raise InvalidRequestError(
            f"beam_size must be from 1 to {MAX_BEAM_SIZE}, not {options.beam_size}"
        )
    if not 1 <= options.hypotheses <= options.beam_size:
        raise InvalidRequestError(
            f"alternatives must be from 0 to {options.beam_size - 1}, one less than beam_size, "
            f"not {options.hypotheses - 1}"
        )
    if not 0 <= options.length_penalty <= MAX_LENGTH_PENALTY:
        raise InvalidRequestError(
            f"length_penalty must be from 0 to {MAX_LENGTH_PENALTY:g}, not {options.length_penalty}"
        )


def _stop(scheduler: Scheduler, threads: Sequence[Thread], process_id: int) -> None:
    if os.getpid() != process_id:  # a forked child has no workers, and their locks may be held
        return
    scheduler.close()
    for thread in threads:
        if thread is not current_thread():
            thread.join()
