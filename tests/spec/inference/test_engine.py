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
from tests.spec.strategies import VOCABULARY_SIZE, sentences, tokens
from tests.spec.tolerances import assert_close
from tests.support.models import END, FAMILIES, UNKNOWN, tiny_checkpoint
from tsuyaku.engine.jobs import ForcedTarget, Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.scheduling.worker import Batch
from tsuyaku.engine.search.beam_search import BeamSearch


def lanes(source_tokens, beam_size):
    """So few slots that sentences have to wait, and every slot is used again and again."""
    return st.builds(
        Lane,
        slots=st.sampled_from([3, 1, 2, 9]),
        source_tokens=st.just(source_tokens),
        beam_size=st.just(beam_size),
        refill_at=st.sampled_from([1 / 2, 0, 1]),
        bulk_tokens=st.sampled_from([1000, 1, 24]),
    )


class Order(NamedTuple):
    """Makes the same job any number of times, since a guide serves only one."""

    source: list[int]
    options: SearchOptions
    max_length: int
    forced: list[int] | None
    language_token: int | None

    def job(self):
        if self.forced is None:
            return Job(self.source, self.options, None, self.max_length, self.language_token)
        options = replace(self.options, beam_size=1, hypotheses=1)
        guide = ForcedTarget([*self.forced, END])
        return Job(self.source, options, guide, len(guide.tokens), self.language_token)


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
    language_token = draw(st.none() | tokens)
    return Order(draw(sentences(1, 20)), options, draw(st.integers(1, 12)), forced, language_token)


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
        return BeamSearch(
            self.model.runner(lane), self.model.checkpoint.config.tokens, UNKNOWN, "paper"
        )

    @initialize(
        family=st.sampled_from(list(FAMILIES)),
        workers=st.integers(1, 2),
        narrow=lanes(12, 3),
        wide=lanes(20, 5),
    )
    def start(self, family, workers, narrow, wide):
        self.model = model(self.implementation, family)
        self.scheduler = Scheduler([narrow, wide], workers)
        self.searches = [(lane, self.new_search(lane)) for lane in [narrow, wide] * workers]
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
            self.batches[index % len(self.batches)].step()

    @rule()
    def step_all(self):
        for batch in self.batches:
            batch.step()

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
                [alone] = Request([order.job()]).tasks
                search.admit([alone])
                while search.tasks:
                    search.step()
                self.assert_same(found, alone.hypotheses)

    def assert_same(self, found, expected):
        assert [(h.tokens, h.ended) for h in found] == [(h.tokens, h.ended) for h in expected]
        for one, other in zip(found, expected, strict=True):
            assert_close(one.score, other.score, self.model.noise * (len(one.tokens) + 1))
            assert (one.attention is None) == (other.attention is None)
            if one.attention is not None:
                assert_close(one.attention, other.attention, self.model.noise)

    @invariant()
    def every_slot_is_accounted_for(self):
        assert all(len(search.tasks) <= lane.slots for lane, search in self.searches)
        running = sum(len(search.tasks) for _, search in self.searches)
        assert self.scheduler.statistics().running == running

    def teardown(self):
        if not self.batches:
            return
        # A step with no sentence left to serve shows that cancelled ones have gone.
        while self.pending:
            assert sum(batch.step() for batch in self.batches), "a request is left waiting"
            self.finished_requests_got_what_they_get_alone()
        assert not sum(batch.step() for batch in self.batches)
        statistics = self.scheduler.statistics()
        assert (statistics.waiting, statistics.running) == (0, 0)
        for lane, search in self.searches:  # nor does a runner hold on to a slot
            search.admit(Request([Job([END], SearchOptions(1), max_length=1)] * lane.slots).tasks)
            assert len(search.step()) == lane.slots


@on(PackedInt8, Fixed)
def test_x4_each_request_ends_with_what_it_gets_alone_and_no_slot_leaks(implementation):
    steps = settings(stateful_step_count=20)
    run_state_machine_as_test(lambda: EngineMachine(implementation), settings=steps)
