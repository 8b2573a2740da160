"""The engine as a state machine: whatever else goes on, a request gets what it gets alone."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.spec.implementations import Fixed, PackedInt8, on
from tests.spec.strategies import VOCABULARY_SIZE, sentences
from tests.spec.tolerances import assert_close
from tests.support.models import END, FAMILIES, UNKNOWN, tiny_checkpoint
from tsuyaku.engine.jobs import ForcedTarget, Job, SearchOptions
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.requests import Request
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.scheduling.worker import Batch
from tsuyaku.engine.search.beam_search import BeamSearch

# So few slots that sentences have to wait, and every slot is used again and again.
LANES = Lane(3, source_tokens=12, beam_size=3, refill_at=1 / 2), Lane(2, 20, 5, refill_at=1)


class Order(NamedTuple):
    """Makes the same job any number of times, since a guide serves only one."""

    source: list[int]
    options: SearchOptions
    max_length: int
    forced: list[int] | None

    def job(self):
        if self.forced is None:
            return Job(self.source, self.options, max_length=self.max_length)
        options = replace(self.options, beam_size=1, hypotheses=1)
        return Job(self.source, options, ForcedTarget([*self.forced, END]), len(self.forced) + 1)


@st.composite
def orders(draw):
    beam_size = draw(st.integers(1, 5))
    options = SearchOptions(
        beam_size,
        length_penalty=draw(st.sampled_from([0.6, 0, 2])),
        exact_beam=draw(st.booleans()),
        hypotheses=draw(st.just(1) | st.integers(1, beam_size)),
        attention=draw(st.booleans()),
    )
    forced = draw(st.none() | st.none() | sentences(0, 6))
    return Order(draw(sentences(1, 20)), options, draw(st.integers(1, 12)), forced)


@cache
def model(implementation, family):
    sizes = dict.fromkeys(["source_vocabulary_size", "target_vocabulary_size"], VOCABULARY_SIZE)
    return implementation(tiny_checkpoint(**FAMILIES[family], **sizes, tie_output=False))


class EngineMachine(RuleBasedStateMachine):
    """Plays the workers' threads itself, so that any interleaving can be drawn and replayed."""

    def __init__(self, implementation):
        super().__init__()
        self.implementation = implementation
        self.batches, self.pending = [], {}

    def new_search(self, lane):
        tokens = self.model.checkpoint.config.tokens
        return BeamSearch(self.model.runner(lane), tokens, UNKNOWN, "paper")

    @initialize(family=st.sampled_from(list(FAMILIES)), workers=st.integers(1, 2))
    def start(self, family, workers):
        self.model = model(self.implementation, family)
        self.scheduler = Scheduler(LANES, workers)
        self.searches = [(lane, self.new_search(lane)) for lane in LANES * workers]
        self.batches = [Batch(self.scheduler, lane, search) for lane, search in self.searches]

    @rule(orders=st.lists(orders(), min_size=1, max_size=4), then_step=st.booleans())
    def submit(self, orders, then_step):
        request = Request([order.job() for order in orders])
        self.pending[request.future] = orders
        self.scheduler.add(request)
        if then_step:
            self.step_all()

    @rule(index=st.integers(0, 3), times=st.integers(1, 4))
    def step_one(self, index, times):
        for _ in range(times):
            self.batches[index % len(self.batches)].turn()

    @rule()
    def step_all(self):
        for batch in self.batches:
            batch.turn()

    @precondition(lambda self: self.pending)
    @rule(data=st.data())
    def cancel(self, data):
        future = list(self.pending)[data.draw(st.integers(0, len(self.pending) - 1))]
        assert future.cancel()
        del self.pending[future]

    @invariant()
    def finished_requests_got_what_they_get_alone(self):
        for future in [future for future in self.pending if future.done()]:
            for order, found in zip(self.pending.pop(future), future.result(), strict=True):
                search = self.new_search(Lane(1, 20, order.options.beam_size, refill_at=1))
                [alone] = search.admit([order.job()])
                while search.sentences:
                    search.step()
                self.assert_same(found, alone.finished)

    def assert_same(self, found, expected):
        assert [(h.tokens, h.ended) for h in found] == [(h.tokens, h.ended) for h in expected]
        for one, other in zip(found, expected, strict=True):
            assert_close(one.score, other.score, self.model.noise * (len(one.tokens) + 1))
            assert (one.attention is None) == (other.attention is None)
            if one.attention is not None:
                assert_close(one.attention, other.attention, self.model.noise)

    @invariant()
    def every_slot_is_accounted_for(self):
        assert all(len(search.sentences) <= lane.slots for lane, search in self.searches)
        running = sum(len(search.sentences) for _, search in self.searches)
        assert self.scheduler.statistics().running == running

    def teardown(self):
        if not self.batches:
            return
        # A turn with no sentence left to serve shows that cancelled ones have gone.
        while self.pending:
            assert sum(batch.turn() for batch in self.batches), "a request is left waiting"
            self.finished_requests_got_what_they_get_alone()
        assert not sum(batch.turn() for batch in self.batches)
        statistics = self.scheduler.statistics()
        assert (statistics.waiting, statistics.running) == (0, 0)
        for lane, search in self.searches:  # nor does a runner hold on to a slot
            search.admit([Job([END], max_length=1, options=SearchOptions(1))] * lane.slots)
            assert len(search.step()) == lane.slots


@on(PackedInt8, Fixed)
def test_x4_each_request_gets_what_it_gets_alone_and_no_slot_leaks(implementation):
    steps = settings(stateful_step_count=20)
    run_state_machine_as_test(lambda: EngineMachine(implementation), settings=steps)
