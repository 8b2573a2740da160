"""Checks the CUDA graphs' results. With no GPU named, the same graphs run on the CPU provider."""

from collections.abc import Sequence
from contextlib import closing
from itertools import repeat

import numpy as np

from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.cuda.runner import FixedRunner, Place
from tsuyaku.engine.engine import Engine
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.runtime import Graphs, Sessions, open_sessions
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs import build_graphs
from tsuyaku_export.target import Precision, Target

EAGER = -1  # the graph id that ONNX Runtime never captures
SMALL_LANE = Lane(slots=20, source_tokens=32, beam_size=4, refill_at=1)


def cuda_graphs(checkpoint: Checkpoint, precision: Precision) -> Graphs:
    graphs = build_graphs(checkpoint, Target(device="cuda", precision=precision))
    return {name: graph.SerializeToString() for name, graph in graphs.items()}


def sessions_on(graphs: Graphs, gpu: int | None) -> tuple[Sessions, Place]:
    if gpu is None:
        return open_sessions(graphs), Place("cpu")
    return cuda.cuda_sessions(graphs, gpu), Place("cuda", gpu)


def fixed_engine(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, lanes: Sequence[Lane]
) -> Engine:
    graphs = cuda_graphs(checkpoint, precision)
    factories = [lambda lanes: cuda.fixed_runners(*sessions_on(graphs, gpu), lanes)]
    unknown = checkpoint.target_vocabulary.unknown_id
    return Engine(checkpoint.config, unknown, lanes, factories * cuda.WORKERS_PER_GPU)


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


def replay_error(
    checkpoint: Checkpoint, precision: Precision, gpu: int | None, jobs: Sequence[Job]
) -> float:
    """How far replayed graphs are from eager runs, while buckets and encoder runs alternate."""
    sessions, place = sessions_on(cuda_graphs(checkpoint, precision), gpu)
    [replayed] = cuda.fixed_runners(sessions, place, [SMALL_LANE]).values()
    eager = FixedRunner(sessions, SMALL_LANE, place, repeat(EAGER))
    config, results = checkpoint.config, []
    for runner in (replayed, eager):
        search = BeamSearch(runner, config.tokens, checkpoint.target_vocabulary.unknown_id, "paper")
        waiting, sentences = list(jobs), []
        generator = np.random.default_rng(0)
        while waiting or search.sentences:
            room = min(SMALL_LANE.slots - len(search.sentences), len(waiting))
            if count := min(room, generator.choice([0] * 12 + [1, 1, 3, 12])):
                sentences += search.admit([waiting.pop() for _ in range(count)])
            if search.sentences:
                search.step()
        results.append([sentence.finished[0] for sentence in sentences])
    return max(
        abs(one.log_probability - other.log_probability) if one.tokens == other.tokens else np.inf
        for one, other in zip(*results, strict=True)
    )


def translate(engine: Engine, checkpoint: Checkpoint, texts: Sequence[str]) -> list[str]:
    config, encode = checkpoint.config, checkpoint.source_vocabulary.encode
    prefix, end = config.language_pairs[0].prefix, config.tokens.source_end
    options = SearchOptions(length_penalty=config.search.length_penalty)
    jobs = [Job([*prefix, *encode(text), end], options) for text in texts]
    results = engine.submit(jobs).result()
    return [checkpoint.target_vocabulary.decode(best.tokens) for [best] in results]
