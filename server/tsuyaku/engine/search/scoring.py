"""Scores a given target in one step, where a search would take a step for each token."""

from collections.abc import Iterable, Sequence

import numpy as np

from tsuyaku.engine.jobs import ForcedTarget, Hypothesis, Job
from tsuyaku.engine.runner import ScoringRunner
from tsuyaku.engine.search.beam_search import length_penalty
from tsuyaku.engine.search.state import Sentence


class Scorer:
    """Takes the place of BeamSearch in a lane that `scores`, with the same results."""

    def __init__(self, runner: ScoringRunner, start_token: int, length_form: str) -> None:
        self._runner, self._start_token, self._length_form = runner, start_token, length_form
        self._waiting: list[Sentence] = []

    def admit(self, jobs: Sequence[Job]) -> list[Sentence]:
        admitted = [Sentence(job) for job in jobs]
        self._waiting += admitted
        return admitted

    def drop(self, sentences: Iterable[Sentence]) -> None:
        for sentence in sentences:
            self._waiting.remove(sentence)

    def reset(self) -> None:
        self._waiting = []
        self._runner.reset()

    def step(self) -> list[Sentence]:
        sentence = self._waiting.pop(0)
        job = sentence.job
        assert isinstance(job.guide, ForcedTarget)
        *tokens, _ = target = job.guide.tokens
        scores = self._runner.score(job.source, [self._start_token, *tokens], target)
        total = scores.cumsum()[-1].item()  # in the order in which a search adds them
        if total > -np.inf:
            # As arrays, for the last bit of the search's power.
            length, exponent = np.array([[len(target)], [job.options.length_penalty]])
            penalty = length_penalty(length, exponent, self._length_form).item()
            sentence.finished.append(Hypothesis(tokens, total, total / penalty, ended=True))
        return [sentence]
