"""Runs made-up sentences through a bundle's graphs, with full control of batch and padding."""

from collections.abc import Sequence

import numpy as np

from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.cuda.buffers import BufferPlace
from tsuyaku.engine.jobs import ForcedTarget, Hypothesis, Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs, open_sessions
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.errors import EngineError
from tsuyaku_export.checkpoint import ModelConfig
from tsuyaku_export.target import Device
from tsuyaku_export.vocabulary import Vocabulary

Tokens = Sequence[int]
SourceAndTarget = tuple[Tokens, Tokens]  # a source, and a target with its EOS if it has one

COMMON_PIECES = 2000  # vocabularies list their frequent pieces first


def made_up_sources(config: ModelConfig, lengths: Sequence[int]) -> list[Tokens]:
    """Seeded strings of common pieces, which need no text in the model's languages."""
    generator = np.random.default_rng(0)
    pieces = min(COMMON_PIECES, config.architecture.source_vocabulary_size)
    pair = config.first_pair
    texts = (generator.integers(pieces, size=length).tolist() for length in lengths)
    return [config.frame_source(pair, text[len(pair.prefix) + 1 :]) for text in texts]


def random_sources(
    vocabulary: Vocabulary, count: int, tokens: tuple[int, int], even_share: float, seed: int = 0
) -> list[Tokens]:
    """Strings of pieces whose lengths lie in the range of `tokens`, shortest first.

    `even_share` of the pieces are drawn evenly, and the rest by Zipf's law on their scores' ranks.
    """
    processor, ids = vocabulary.processor, vocabulary.ids
    every = list(range(len(processor)))
    special = np.logical_or(processor.is_control(every), processor.is_unknown(every))
    special |= processor.is_byte(every)  # their score of 0 would rank them first
    by_score = np.argsort(np.negative(processor.get_score(every)), kind="stable")
    ranked = by_score[~special[by_score]].tolist()
    pieces = np.array([ids[piece] for piece in processor.id_to_piece(ranked) if piece in ids])
    zipf = 1 / (np.arange(len(pieces)) + 3)
    shares = (1 - even_share) * zipf / zipf.sum() + even_share / len(pieces)
    generator = np.random.default_rng(seed)
    lengths = np.sort(generator.integers(*tokens, count))
    drawn = generator.choice(pieces, lengths.sum(), p=shares)
    return [part.tolist() for part in np.split(drawn, lengths.cumsum()[:-1])]


def open_runners(
    graphs: Graphs, device: Device, lanes: Sequence[Lane], gpu: int | None = None
) -> dict[Lane, Runner]:
    """With no `gpu`, the graphs for CUDA run on the CPU."""
    if gpu is not None:
        return cuda.gpu_runners(graphs, gpu, lanes)
    if device == "cuda":
        return cuda.fixed_runners(open_sessions(graphs), BufferPlace("cpu"), lanes)
    sessions = CpuSessions.open(graphs)
    return {lane: PackedRunner(sessions) for lane in lanes}


class Trial:
    """Each call runs as one batch, from its first step to its last."""

    def __init__(self, runner: Runner, config: ModelConfig, unknown_token: int) -> None:
        self._search = BeamSearch(runner, config.tokens, unknown_token, config.search.length_form)
        self._end_token = config.tokens.target_end

    def run(self, jobs: Sequence[Job]) -> list[list[Hypothesis]]:
        tasks = Request(jobs).tasks
        self._search.admit(tasks)
        while self._search.tasks:
            self._search.step()
        if not all(task.hypotheses for task in tasks):
            raise EngineError("the model gave no token a finite probability")
        return [task.hypotheses for task in tasks]

    def translate(
        self, sources: Sequence[Tokens], beam_size: int, steps: int
    ) -> tuple[list[SourceAndTarget], list[float]]:
        """Each source with its best translation, and the log-probabilities that the search gave."""
        options = SearchOptions(beam_size=beam_size, exact_beam=True)
        results = self.run([Job(source, options, max_length=steps) for source in sources])
        targets = [best.tokens + [self._end_token] * best.ended for best, *_ in results]
        pairs: list[SourceAndTarget] = list(zip(sources, targets, strict=True))
        return pairs, [best.log_probability for best, *_ in results]

    def force(self, pairs: Sequence[SourceAndTarget]) -> list[float]:
        """The log-probability of each target, by teacher forcing."""
        options = SearchOptions(beam_size=1)
        jobs = [Job(source, options, ForcedTarget(target), len(target)) for source, target in pairs]
        return [best.log_probability for best, *_ in self.run(jobs)]
