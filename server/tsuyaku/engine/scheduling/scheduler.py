"""Decides which waiting sentences join which batch. It holds no tensors."""

from collections import Counter, OrderedDict, deque
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from threading import Condition
from time import monotonic

from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.requests import Request, Ticket

# The share of a batch that large requests leave free. A request that fits in it joins at once.
RESERVE = 1 / 8

# The callers in the order of their turns, each with its requests' waiting sentences.
Queue = OrderedDict[Hashable, dict[Request, list[Ticket]]]


@dataclass
class EngineStatistics:
    # Sentences at this moment.
    waiting: int = 0
    running: int = 0
    # Totals since the start.
    steps: int = 0
    sentence_steps: int = 0
    sentences: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    queue_seconds: float = 0.0


class Scheduler:
    """Callers take turns to fill a batch. A request is sorted by length, so that sentences that
    join together are alike and leave together, with little padding."""

    def __init__(self, lanes: Sequence[Lane], workers: int) -> None:
        self.closed = False
        self._lanes = lanes
        self._workers = workers
        self._changed = Condition()
        self._queues: dict[Lane, Queue] = {lane: OrderedDict() for lane in lanes}
        self._waiting: Counter[Lane] = Counter()
        self._running: Counter[Lane] = Counter()
        self._totals = EngineStatistics()

    def add(self, request: Request) -> None:
        tickets = [Ticket(request, number) for number in range(len(request.jobs))]
        # The longest are taken first, which leaves short work to even out the workers' last steps.
        tickets.sort(key=lambda ticket: len(ticket.job.source))
        with self._changed:
            if self.closed:
                request.fail("the engine is closed")
            for ticket in tickets:
                lane = next(lane for lane in self._lanes if lane.accepts(ticket.job, len(tickets)))
                requests = self._queues[lane].setdefault(request.caller, {})
                requests.setdefault(request, []).append(ticket)
                self._waiting[lane] += 1
            self._changed.notify_all()
        request.future.add_done_callback(lambda _: self._withdraw(request))

    def take(self, lane: Lane, batch: Collection[Ticket]) -> list[Ticket]:
        """The sentences that join a worker's batch now."""
        with self._changed:
            queue = self._queues[lane]
            if not queue:
                return []
            fair_share = ceil((self._waiting[lane] + self._running[lane]) / self._workers)
            room = min(lane.slots, fair_share) - len(batch)
            reserve = ceil(lane.slots * RESERVE)
            bulk = sum(len(ticket.request.jobs) > reserve for ticket in batch)
            bulk_slots = max(1, lane.slots - reserve) if bulk <= lane.slots * lane.refill_at else 0

            taken: list[Ticket] = []
            turns = deque(islice(queue, lane.slots))
            while turns and len(taken) < room:
                caller = turns.popleft()
                request, tickets = next(iter(queue[caller].items()))
                count = min(len(tickets), room - len(taken))
                if len(request.jobs) > reserve:
                    bulk_slots = min(bulk_slots, lane.bulk_tokens // len(tickets[-1].job.source))
                    count = min(count, bulk_slots - bulk)
                    bulk += max(count, 0)
                if count > 0:
                    taken += [tickets.pop() for _ in range(count)]
                    self._totals.queue_seconds += count * (monotonic() - request.submitted_at)
                    queue.move_to_end(caller)
                if not tickets:
                    _remove(queue, request)
                    if caller in queue:
                        turns.append(caller)
            self._waiting[lane] -= len(taken)
            self._running[lane] += len(taken)
            return taken

    def release(self, lane: Lane, sentences: int) -> None:
        with self._changed:
            self._running[lane] -= sentences

    def record_step(self, batch_size: int, finished: Sequence[Ticket], target_tokens: int) -> None:
        with self._changed:
            totals = self._totals
            totals.steps += 1
            totals.sentence_steps += batch_size
            totals.sentences += len(finished)
            totals.source_tokens += sum(len(ticket.job.source) for ticket in finished)
            totals.target_tokens += target_tokens

    def statistics(self) -> EngineStatistics:
        with self._changed:
            waiting, running = self._waiting.total(), self._running.total()
            return replace(self._totals, waiting=waiting, running=running)

    def wait_for_work(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._waiting.total())

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
            callers = [each for queue in self._queues.values() for each in queue.values()]
            waiting = [request for requests in callers for request in requests]
        for request in waiting:
            request.fail("the engine is closed")

    def _withdraw(self, request: Request) -> None:
        with self._changed:
            for lane, queue in self._queues.items():
                self._waiting[lane] -= len(_remove(queue, request))


def _remove(queue: Queue, request: Request) -> list[Ticket]:
    """Returns the sentences that were still waiting."""
    requests = queue.get(request.caller, {})
    tickets = requests.pop(request, [])
    if not requests:
        queue.pop(request.caller, None)
    return tickets
