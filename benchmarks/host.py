"""Times the host's share of a CUDA step, with a model that costs nothing. Needs no GPU."""

from contextlib import closing
from dataclasses import replace
from statistics import median
from time import process_time
from typing import Any

from tests.support.cuda.checks import cuda_graphs
from tests.support.seeded import forced_jobs, seeded_marian
from tsuyaku.engine.cuda.buffers import BufferPlace
from tsuyaku.engine.cuda.lanes import full_lanes
from tsuyaku.engine.cuda.sessions import fixed_runners
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import SearchOptions
from tsuyaku.engine.runtime import Session, Sessions, open_sessions

VOCABULARY_SIZE = 256
SENTENCES = 4096
ROUNDS = 5


class FreeSession:
    """Runs each bucket once, as a capture does. After that its results just stay in place."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._captured: set[object] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def run_with_iobinding(self, binding: Any, options: Any) -> None:
        if binding not in self._captured:
            self._captured.add(binding)
            self._session.run_with_iobinding(binding, options)


def main() -> None:
    sizes = {"model_size": 16, "feed_forward_size": 16, "heads": 1, "decoder_layers": 1}
    checkpoint = seeded_marian(VOCABULARY_SIZE, **sizes)
    sessions = Sessions(*map(FreeSession, open_sessions(cuda_graphs(checkpoint, "fp32"))))
    lane = full_lanes(4)[0]
    factories = [lambda lanes: fixed_runners(sessions, BufferPlace("cpu"), lanes)]
    with closing(Engine(checkpoint.config, 0, [lane], factories)) as engine:
        for exact in (False, True):
            jobs = forced_jobs(SENTENCES, VOCABULARY_SIZE, SearchOptions(exact_beam=exact))
            jobs = [replace(job, max_length=20 + index % 21) for index, job in enumerate(jobs)]
            costs = []
            for _ in range(ROUNDS):
                before, start = engine.statistics(), process_time()
                # Many small requests keep the batch full, and admitting at every step.
                requests = [engine.submit(jobs[i : i + 32]) for i in range(0, len(jobs), 32)]
                for request in requests:
                    request.result()
                seconds, after = process_time() - start, engine.statistics()
                work = after.sentence_steps - before.sentence_steps
                costs.append(1e6 * seconds / work)
            print(
                f"{'exact' if exact else 'adaptive'} beam 4: {median(costs):.2f} µs for each "
                f"sentence and step, at {work / (after.steps - before.steps):.0f} sentences a step"
            )


if __name__ == "__main__":
    main()
