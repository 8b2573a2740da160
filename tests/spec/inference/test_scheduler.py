"""The scheduler's policies, with no model: tasks leave a batch whenever the example says so."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tsuyaku.engine.jobs import Job
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.scheduler import Scheduler

cheap = settings(max_examples=4 * settings().max_examples)
lanes = st.builds(
    Lane,
    slots=st.integers(1, 24),
    source_tokens=st.just(20),
    beam_size=st.just(4),
    refill_at=st.sampled_from([0, 1 / 2, 1]),
    bulk_tokens=st.integers(1, 400),
)
source_lengths = st.lists(st.integers(1, 20), min_size=1, max_size=40)


def submit(scheduler, lengths, caller=None):
    request = Request([Job([5] * length) for length in lengths], caller=caller)
    scheduler.add(request)
    return request


@cheap
@given(lanes, st.lists(source_lengths, min_size=1, max_size=5), st.integers(1, 3), st.randoms())
def test_q1_every_task_runs_once_within_the_lanes_bounds(lane, requests, workers, random):
    scheduler, batches = Scheduler([lane], workers), [[] for _ in range(workers)]
    waiting = {task for lengths in requests for task in submit(scheduler, lengths).tasks}
    while waiting:
        for batch in batches:
            for task in scheduler.take(lane, batch):
                waiting.remove(task)
                batch.append(task)
            assert len(batch) <= lane.slots
        assert any(batches), "tasks wait, and nothing runs"
        batch = random.choice([batch for batch in batches if batch])
        batch.pop(random.randrange(len(batch)))
        scheduler.release(lane, 1)
    assert scheduler.statistics().waiting == 0


@cheap
@given(lanes.filter(lambda lane: lane.slots > 1), st.lists(source_lengths, min_size=1, max_size=3))
def test_q2_bulk_requests_leave_room_for_a_small_one_and_keep_to_their_memory(lane, requests):
    scheduler = Scheduler([lane], workers=1)
    for lengths in requests:
        submit(scheduler, lengths * 4)
    batch = scheduler.take(lane, [])
    longest = max(len(task.job.source) for task in batch)
    assert len(batch) == 1 or len(batch) * longest <= lane.bulk_tokens
    small = submit(scheduler, [20])
    assert small.tasks[0] in scheduler.take(lane, batch)


@cheap
@given(lanes, st.lists(st.integers(1, 4), min_size=2, max_size=4))
def test_q3_callers_are_served_round_robin(lane, request_counts):
    scheduler = Scheduler([lane], workers=1)
    for caller, count in enumerate(request_counts):
        for _ in range(count):
            submit(scheduler, [3] * 60, caller)
    served = []
    for _ in range(2 * len(request_counts)):
        batch = scheduler.take(lane, [])
        served += {task.request.caller for task in batch}
        scheduler.release(lane, len(batch))
    assert served == 2 * list(range(len(request_counts)))
