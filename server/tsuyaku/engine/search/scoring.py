"""Scores a given target in one step, where a search would take a step for each token."""

from collections.abc import Container, Sequence

import numpy as np

from tsuyaku.engine.jobs import ForcedTarget, Hypothesis
from tsuyaku.engine.requests import Task
from tsuyaku.engine.runner import ScoringRunner
from tsuyaku.engine.search.beam_search import length_penalty


class Scorer:
    """Takes the place of BeamSearch in a lane that `scores`, with the same results."""

    def __init__(self, runner: ScoringRunner, start_token: int, length_form: str) -> None:
        self._runner, self._start_token, self._length_form = runner, start_token, length_form
        self._tasks: list[Task] = []

    def admit(self, tasks: Sequence[Task]) -> None:
        self._tasks += tasks

    def drop(self, tasks: Container[Task]) -> None:
        self._tasks = [task for task in self._tasks if task not in tasks]

    def reset(self) -> None:
        self._tasks = []
        self._runner.reset()

    def step(self) -> list[Task]:
        task = self._tasks.pop(0)
        job = task.job
        assert isinstance(job.guide, ForcedTarget)
        *tokens, _ = target = job.guide.tokens
        language = [] if job.language_token is None else [job.language_token]
        inputs = [self._start_token, *language, *tokens]
        scores = self._runner.score(job.source, inputs, [*language, *target])[len(language) :]
        log_probability = scores.cumsum()[-1].item()  # in the order in which a search adds them
        if log_probability > -np.inf:
            # As arrays, since NumPy's power can differ from Python's in the last bit.
            length, exponent = np.array([[len(target)], [job.options.length_penalty]])
            score = log_probability / length_penalty(length, exponent, self._length_form).item()
            task.hypotheses.append(Hypothesis(tokens, log_probability, score, ended=True))
        return [task]
