"""The rules for which waiting tasks may join a batch.

A request is *bulk* if it has more tasks than a lane reserves slots for small requests.
"""

from collections.abc import Collection
from math import ceil

from tsuyaku.engine.requests import Task
from tsuyaku.engine.runner import Lane

RESERVED_SHARE = 1 / 8


def reserved_slots(lane: Lane) -> int:
    """Bulk requests leave these free, so that a small request starts at the next step."""
    return ceil(lane.slots * RESERVED_SHARE)


def fair_share(lane: Lane, tasks: int, workers: int) -> int:
    """The most tasks in one worker's batch. With little work, every worker still gets some."""
    return min(lane.slots, ceil(tasks / workers))


def has_drained(lane: Lane, bulk_tasks: int, limit: int) -> bool:
    """Bulk tasks join in groups: the encoder is faster so, and a newcomer to a batch pays for the
    KV cache width of the older tasks."""
    return bulk_tasks <= limit * lane.refill_at


def bulk_slots(lane: Lane, longest_source: int) -> int:
    """Bounds the memory of the KV cache. It is at least 1, or a bulk request would never end."""
    return max(1, min(lane.slots - reserved_slots(lane), lane.bulk_tokens // longest_source))


class BulkAdmission:
    """Applies the rules for bulk requests to the tasks that ask to join a batch at one step."""

    def __init__(self, lane: Lane, batch: Collection[Task]) -> None:
        self._lane, self._reserved = lane, reserved_slots(lane)
        lengths = [len(task.job.source) for task in batch if task.request.size > self._reserved]
        self._running = self._bulk_tasks = len(lengths)
        self._limit = bulk_slots(lane, max(lengths, default=1))

    def admit(self, task: Task) -> bool:
        if task.request.size <= self._reserved:
            return True
        # The limit never rises within a step, or short sentences would keep a long one waiting.
        self._limit = min(self._limit, bulk_slots(self._lane, len(task.job.source)))
        has_room = self._bulk_tasks < self._limit
        if not (has_room and has_drained(self._lane, self._running, self._limit)):
            return False
        self._bulk_tasks += 1
        return True
