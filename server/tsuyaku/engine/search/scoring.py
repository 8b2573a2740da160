"""Scores given targets in one step, where a search would take a step for each token."""

from collections.abc import Container, Sequence

import numpy as np

from tsuyaku.engine.jobs import Floats, ForcedTarget, Hypothesis, Job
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
        tasks, self._tasks = self._tasks, []
        jobs = [task.job for task in tasks]
        sequences = [[*self._prompt(job), *_target(job)] for job in jobs]
        scores = self._runner.score([job.source for job in jobs], sequences)
        for task, sequence, row in zip(tasks, sequences, scores, strict=True):
            of_target = row[len(self._prompt(task.job)) - 1 : len(sequence) - 1]
            task.hypotheses += self._hypotheses(task.job, of_target)
        return tasks

    def _prompt(self, job: Job) -> list[int]:
        language = [] if job.language_token is None else [job.language_token]
        return [self._start_token, *language]

    def _hypotheses(self, job: Job, log_probabilities: Floats) -> list[Hypothesis]:
        """The target, unless it is impossible."""
        total = log_probabilities.cumsum()[-1].item()  # in the order in which a search adds them
        if not total > -np.inf:
            return []
        # As arrays, since NumPy's power can differ from Python's in the last bit.
        length, exponent = np.array([[len(log_probabilities)], [job.options.length_penalty]])
        score = total / length_penalty(length, exponent, self._length_form).item()
        return [Hypothesis(list(_target(job)[:-1]), total, score, ended=True)]


def _target(job: Job) -> Sequence[int]:
    assert isinstance(job.guide, ForcedTarget)
    return job.guide.tokens
