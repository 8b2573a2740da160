"""Drives batches by hand, so that each test counts steps and not seconds."""

from dataclasses import replace

import numpy as np
import pytest

from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Candidates, Lane
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.scheduling.worker import Batch, work
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.errors import EngineError
from tsuyaku_export.checkpoint import SpecialTokens

LANE = Lane(slots=16, source_tokens=32, beam_size=4, refill_at=1 / 4, bulk_tokens=150)
TOKENS = SpecialTokens(source_end=1, target_start=0, target_end=1)
POISON = 99


class EndlessRunner:
    """Never ends a sentence, so a job takes exactly max_length steps."""

    def __init__(self):
        self.sources = []

    def admit(self, sources):
        self.sources += sources

    def keep(self, sentences):
        self.sources = [self.sources[index] for index in sentences]

    def reset(self):
        self.sources = []

    def step(self, beams):
        if [POISON] in self.sources:
            raise RuntimeError("out of order")
        ranks = np.broadcast_to(
            np.arange(beams.candidate_count), (*beams.live.shape, beams.candidate_count)
        )
        wanted = np.zeros(beams.wanted_tokens.shape, np.float32)
        return Candidates(ranks + 5, -1 - ranks.astype(np.float32), wanted, np.ones(ranks.shape))


class Bench:
    def __init__(self, workers=1, lane=LANE):
        self.scheduler = Scheduler([lane], workers)
        self.runners = [EndlessRunner() for _ in range(workers)]
        self.searches = [BeamSearch(runner, TOKENS, 2, "paper") for runner in self.runners]
        self.batches = [Batch(self.scheduler, lane, search) for search in self.searches]

    def submit(self, sentences, steps, source=(3,), guide=None, progress=None, caller=None):
        job = Job(list(source), SearchOptions(), guide, steps)
        request = Request([job] * sentences, progress, caller)
        self.scheduler.add(request)
        return request.future

    def step(self):
        return sum(batch.step() for batch in self.batches)

    def steps_until(self, future):
        return next(steps for steps in range(1000) if future.done() or not self.step())

    def load(self):
        statistics = self.scheduler.statistics()
        return statistics.waiting, statistics.running, sum(len(r.sources) for r in self.runners)


def test_a_short_request_joins_a_long_one_at_the_next_step():
    bench = Bench()
    long = bench.submit(2000, steps=50)
    bench.step()
    assert bench.steps_until(bench.submit(2, steps=3)) == 3
    assert not long.done()


def test_large_requests_are_served_round_robin_with_whole_batches():
    bench = Bench()
    for token in (3, 4):
        bench.submit(500, steps=2, source=[token])
    batches = []
    for _ in range(4):
        bench.step()
        batches.append(bench.runners[0].sources)
        bench.step()
    assert batches == [[[3]] * 14, [[4]] * 14] * 2


def test_the_requests_of_one_caller_fill_a_batch_but_count_as_one_in_the_round_robin():
    bench = Bench()
    streamed = [bench.submit(1, steps=3, caller="stream") for _ in range(160)]
    assert bench.steps_until(streamed[15]) == 3
    assert bench.steps_until(bench.submit(1, steps=3)) == 3
    assert [future.done() for future in streamed] == [True] * 31 + [False] * 129
    assert streamed[31].cancel()
    assert bench.steps_until(streamed[-1]) == 24
    assert bench.load() == (0, 0, 0)


def test_small_requests_never_keep_a_large_one_from_refilling():
    bench = Bench(lane=replace(LANE, refill_at=0))
    bench.submit(1, steps=50)
    assert bench.steps_until(bench.submit(42, steps=5)) == 15


def test_a_large_request_waits_until_its_batch_has_drained():
    bench = Bench(lane=replace(LANE, refill_at=0))
    bench.scheduler.add(Request([Job([3], max_length=2)] * 20 + [Job([3, 3], max_length=6)]))
    sizes = [len(bench.runners[0].sources) for _ in iter(bench.step, 0)]
    assert sizes == [14, 1, 1, 1, 1, 0, 7, 0]


def test_a_batch_that_its_tokens_limit_is_refilled_in_groups():
    bench = Bench(lane=replace(LANE, refill_at=1 / 2))
    source = [3] * 25  # six fit
    bench.scheduler.add(Request([Job(source, max_length=1 + n) for n in range(6)] * 2))
    sizes = [len(bench.runners[0].sources) for _ in range(4) if bench.step()]
    assert sizes == [5, 4, 3, 5]


@pytest.mark.parametrize("lane", [replace(LANE, slots=1), replace(LANE, bulk_tokens=0)])
def test_a_large_request_ends_even_in_the_smallest_lane(lane):
    bench = Bench(lane=lane)
    future = bench.submit(3, steps=2)
    assert bench.steps_until(future) == 6
    assert len(future.result(0)) == 3


def test_workers_share_a_small_request():
    bench = Bench(workers=2)
    bench.submit(6, steps=5)
    bench.step()
    assert [len(runner.sources) for runner in bench.runners] == [3, 3]


def test_a_batch_never_outgrows_its_lane():
    bench = Bench()
    futures = [bench.submit(1, steps=2 + index % 5) for index in range(100)]
    sizes = [len(bench.runners[0].sources) for _ in iter(bench.step, 0)]
    assert max(sizes) == LANE.slots
    assert all(future.result(0) for future in futures)


def test_cancelling_frees_the_queue_and_the_slots():
    bench = Bench()
    future = bench.submit(100, steps=50)
    bench.step()
    assert bench.load() == (86, 14, 14)
    assert future.cancel()
    bench.step()
    assert bench.load() == (0, 0, 0)


def test_a_failed_step_fails_its_own_requests_and_the_next_one_works():
    bench = Bench()
    failing = bench.submit(40, steps=5, source=[POISON])
    bench.step()
    with pytest.raises(EngineError, match="out of order"):
        failing.result(0)
    assert bench.load() == (0, 0, 0)
    assert bench.steps_until(bench.submit(1, steps=2)) == 2


def test_a_broken_guide_or_callback_harms_no_other_request():
    class Broken:
        wanted = rank = advance = staticmethod(lambda *_: 1 / 0)

    bench = Bench()
    broken = bench.submit(1, 5, guide=Broken()), bench.submit(2, 2, progress=lambda _: 1 / 0)
    sound = bench.submit(1, steps=5)
    bench.steps_until(sound)
    assert len(sound.result(0)[0][0].tokens) == 5
    assert all(isinstance(future.exception(0), EngineError) for future in broken)


def test_a_worker_that_cannot_recover_closes_the_engine_and_hangs_nothing():
    bench = Bench()
    bench.runners[0].reset = lambda: 1 / 0
    futures = [bench.submit(1, steps=5, source=[POISON]) for _ in range(40)]
    with pytest.raises(ZeroDivisionError):
        work(bench.scheduler, {LANE: bench.searches[0]})
    assert bench.scheduler.closed
    futures.append(bench.submit(1, steps=1))
    assert all(isinstance(future.exception(0), EngineError) for future in futures)


def test_long_sentences_run_in_smaller_batches():
    sizes = []
    for length in (10, 30):
        bench = Bench()
        bench.submit(100, steps=5, source=[3] * length)
        bench.step()
        sizes.append(len(bench.runners[0].sources))
    assert sizes == [14, 5]


def test_a_small_request_in_its_own_lane_gets_as_much_time_as_a_large_one(monkeypatch):
    lanes = [replace(LANE, request_sentences=1), LANE]
    scheduler, clock = Scheduler(lanes, workers=1), []

    class SlowRunner(EndlessRunner):
        def step(self, beams):
            clock.append(len(self.sources))  # a second for each sentence
            return super().step(beams)

    monkeypatch.setattr("tsuyaku.engine.scheduling.worker.perf_counter", lambda: sum(clock))
    small, large = (Request([Job([3], max_length=40)] * count) for count in (1, 100))
    small.future.add_done_callback(lambda _: scheduler.close())
    scheduler.add(large)
    scheduler.add(small)
    work(scheduler, {lane: BeamSearch(SlowRunner(), TOKENS, 2, "paper") for lane in lanes})
    assert clock.count(1) == 40
    assert clock.count(14) <= 5
