"""Checks the CUDA graphs' results. With no GPU named, the same graphs run on the CPU provider."""

from collections.abc import Sequence
from contextlib import closing
from itertools import count, cycle, repeat

import numpy as np

from tsuyaku.engine.cuda.buffers import BufferPlace
from tsuyaku.engine.cuda.device import NEVER_CAPTURED, cuda_session
from tsuyaku.engine.cuda.lanes import workers_per_gpu
from tsuyaku.engine.cuda.runner import FixedRunner
from tsuyaku.engine.cuda.sessions import fixed_runners, gpu_runners
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Hypothesis, Job
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs, Sessions, open_sessions
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs import build_graphs
from tsuyaku_export.target import Precision, Target

SMALL_LANE = Lane(slots=20, source_tokens=32, beam_size=4, refill_at=1)


def cuda_graphs(checkpoint: Checkpoint, precision: Precision) -> Graphs:
    graphs = build_graphs(checkpoint, Target(device="cuda", precision=precision))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def sessions_on(graphs: Graphs, gpu: int | None) -> tuple[Sessions, BufferPlace]:
    if gpu is None:
        return open_sessions(graphs), BufferPlace("cpu")
    sessions = Sessions(*(cuda_session(graphs[name], gpu) for name in Sessions._fields))
    return sessions, BufferPlace("cuda", gpu)


def fixed_engine(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, lanes: Sequence[Lane]
) -> Engine:
    graphs = cuda_graphs(checkpoint, precision)

    def runners(lanes: Sequence[Lane]) -> dict[Lane, Runner]:
        if gpu is None:
            return fixed_runners(*sessions_on(graphs, None), lanes)
        return gpu_runners(graphs, gpu, lanes)

    unknown = checkpoint.target_vocabulary.unknown_id
    workers = workers_per_gpu(checkpoint.config.architecture)
    return Engine(checkpoint.config, unknown, lanes, [runners] * workers)


def log_probability_error(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, jobs: Sequence[Job]
) -> float:
    """How far the scores of a search's results are from the CPU's in fp32, at worst, per token."""
    with closing(fixed_engine(checkpoint, precision, gpu, [SMALL_LANE])) as engine:
        found = [best.tokens for best, *_ in engine.submit(jobs).result()]
        pairs = [(job.source, tokens[:-1]) for job, tokens in zip(jobs, found, strict=True)]
        scored = engine.score(pairs, 0).result()
    with model_from_checkpoint(checkpoint, device="cpu", precision="fp32") as model:
        expected = model.engine.score(pairs, 0).result()
    return max(
        abs(ours.log_probability - reference.log_probability) / (len(ours.tokens) + 1)
        for [ours], [reference] in zip(scored, expected, strict=True)
    )


def staggered_search(
    checkpoint: Checkpoint, runner: Runner, jobs: Sequence[Job], slots: int
) -> list[Hypothesis]:
    """Jobs join a few at a time, so that encoder runs, buckets and growth interrupt searches."""
    unknown = checkpoint.target_vocabulary.unknown_id
    search = BeamSearch(runner, checkpoint.config.tokens, unknown, "paper")
    tasks = Request(jobs).tasks
    waiting = list(tasks)
    for joining in cycle([1, 0, 3, 0, 12, 5, *[0] * 12]):
        if size := min(joining, slots - len(search.tasks), len(waiting)):
            search.admit([waiting.pop() for _ in range(size)])
        if search.tasks:
            search.step()
        elif not waiting:
            break
    return [task.hypotheses[0] for task in tasks]


def replay_error(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, jobs: Sequence[Job]
) -> float:
    """How far replayed graphs are from eager runs. Only a GPU replays anything."""
    sessions, place = sessions_on(cuda_graphs(checkpoint, precision), gpu)
    replayed, eager = (
        staggered_search(
            checkpoint, FixedRunner(sessions, SMALL_LANE, place, ids), jobs, SMALL_LANE.slots
        )
        for ids in (count(1), repeat(NEVER_CAPTURED))
    )
    return max(
        abs(one.log_probability - other.log_probability) if one.tokens == other.tokens else np.inf
        for one, other in zip(replayed, eager, strict=True)
    )
