"""The loop of one thread: schedule, step, deliver."""

from collections.abc import Mapping
from contextlib import nullcontext
from time import perf_counter

from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.engine.scheduling.requests import Ticket
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.engine.search.scoring import Scorer
from tsuyaku.engine.search.state import Sentence


class Batch:
    """The sentences that one worker runs in one lane."""

    def __init__(self, scheduler: Scheduler, lane: Lane, search: BeamSearch | Scorer) -> None:
        self._scheduler = scheduler
        self._lane = lane
        self._search = search
        self._tickets: dict[Sentence, Ticket] = {}

    def turn(self) -> bool:
        """Takes one step, if there is anything to do. A failure fails this batch's requests."""
        joining: list[Ticket] = []
        try:
            self._drop_abandoned()
            if joining := self._scheduler.take(self._lane, self._tickets.values()):
                admitted = self._search.admit([ticket.job for ticket in joining])
                self._tickets.update(zip(admitted, joining, strict=True))
                joining = []
            if not self._tickets:
                return False
            self._deliver(self._search.step())
        except Exception as error:
            self.fail("the model failed", error, joining)
            self._search.reset()
        return True

    def run_for(self, seconds: float) -> float | None:
        """Takes a turn, and more until the time is up. Returns what the first took, if any."""
        start = perf_counter()
        if not self.turn():
            return None
        first = perf_counter() - start
        while perf_counter() - start + first < seconds and self.turn():
            pass
        return first

    def fail(
        self, reason: str, cause: Exception | None = None, joining: list[Ticket] | None = None
    ) -> None:
        tickets = [*self._tickets.values(), *(joining or [])]
        self._tickets.clear()
        self._scheduler.release(self._lane, len(tickets))
        for ticket in tickets:
            ticket.request.fail(reason, cause)

    def _drop_abandoned(self) -> None:
        abandoned = [sentence for sentence, ticket in self._tickets.items() if ticket.request.over]
        if abandoned:
            self._search.drop(abandoned)
            self._release(abandoned)

    def _deliver(self, done: list[Sentence]) -> None:
        batch_size = len(self._tickets)
        tickets = self._release(done)
        tokens = sum(len(best.tokens) + 1 for sentence in done for best in sentence.finished[:1])
        self._scheduler.record_step(batch_size, tickets, tokens)
        for sentence, ticket in zip(done, tickets, strict=True):
            if sentence.finished:
                ticket.request.complete(ticket.number, sentence.finished)
            else:
                ticket.request.fail("the model gave no token a finite probability")

    def _release(self, sentences: list[Sentence]) -> list[Ticket]:
        self._scheduler.release(self._lane, len(sentences))
        return [self._tickets.pop(sentence) for sentence in sentences]


def work(
    scheduler: Scheduler,
    searches: Mapping[Lane, BeamSearch | Scorer],
    budget: ThreadBudget | None = None,
) -> None:
    """Runs until the scheduler closes. If the worker itself breaks, it closes the scheduler."""
    batches = [Batch(scheduler, lane, search) for lane, search in searches.items()]
    slowest_turn = 0.0
    try:
        while not scheduler.closed:
            # Lanes get equal time, not equal steps, so that a heavy one slows a light one little.
            with budget or nullcontext():
                turns = [batch.run_for(slowest_turn) for batch in batches]
            slowest_turn = max(turn or 0.0 for turn in turns)
            if all(turn is None for turn in turns):
                scheduler.wait_for_work()
    finally:
        scheduler.close()
        for batch in batches:
            batch.fail("the engine is closed")
