"""A seeded model that seems to translate: python -m benchmarks.firefox.scripted serve ...

Each search runs in full, and writes as many tokens as its source has. The checks would reject
that result, so it is replaced by the source with other letters in its lower-case words.
"""

import codecs
import re
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.systems import Ours
from tests.support.wrapped_engines import wrap_engines
from tsuyaku.engine.jobs import Hypothesis, Job
from tsuyaku.loading.model import Model

SURE, DOUBTFUL = -0.3, -0.9  # log-probabilities a token
DOUBTFUL_ONE_IN = 20  # these sentences are scored against a decoy, as a real model's would be


class ScriptedEngine:
    def __init__(self, model: Model) -> None:
        self._engine, self._vocabulary = model.engine, model.source_vocabulary

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def submit(
        self, jobs: Sequence[Job], progress: Any = None, caller: Hashable = None
    ) -> Future[list[list[Hypothesis]]]:
        forced = [replace(job, max_length=len(job.source)) for job in jobs]
        result: Future[list[list[Hypothesis]]] = Future()

        def finish(search: Future[list[list[Hypothesis]]]) -> None:
            if error := search.exception():
                return result.set_exception(error)
            found = zip(jobs, search.result(), strict=True)
            result.set_result([[self._scripted(job, best)] for job, [best, *_] in found])

        self._engine.submit(forced, progress, caller).add_done_callback(finish)
        return result

    def _scripted(self, job: Job, found: Hypothesis) -> Hypothesis:
        source = self._vocabulary.decode(job.source[:-1])
        target = re.sub(r"\b[a-z]+", lambda word: codecs.encode(word[0], "rot13"), source)
        tokens = self._vocabulary.encode(target)
        score = SURE if sum(job.source) % DOUBTFUL_ONE_IN else DOUBTFUL
        shape = len(tokens), len(job.source)
        attention = np.resize(found.attention, shape) if job.options.attention else None
        return Hypothesis(tokens, score * (len(tokens) + 1), score, True, attention)


def open_scripted_translator(bundle: Path) -> Ours:
    wrap_engines(ScriptedEngine)
    return Ours(bundle, "en", "de")


if __name__ == "__main__":
    from tsuyaku.cli.main import main

    wrap_engines(ScriptedEngine)
    main()
