"""A seeded model that seems to translate: python -m benchmarks.firefox.scripted PAIRS serve ...

Each search runs in full, and writes as many tokens as its source has. Its result is then replaced
by a real translation, so that the text layer and the checks do their usual work.
"""

import json
import sys
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness.systems import Ours
from tsuyaku.engine.jobs import Hypothesis, Job
from tsuyaku.loading.model import Model, StoredModel

TOKEN_LOG_PROBABILITY = -0.3  # usual for a sound translation


class ScriptedEngine:
    def __init__(self, model: Model, translations: dict[str, str]) -> None:
        self._engine = model.engine
        self._translations = {
            tuple(model.source_vocabulary.encode(source)): model.target_vocabulary.encode(target)
            for source, target in translations.items()
        }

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
        """A source that the text layer has changed, or that needs attention, is copied."""
        source = tuple(job.source[:-1])
        tokens = None if job.options.attention else self._translations.get(source)
        tokens = tokens or list(source)
        total = TOKEN_LOG_PROBABILITY * (len(tokens) + 1)
        attention = found.attention[: len(tokens)] if job.options.attention else None
        return Hypothesis(tokens, total, TOKEN_LOG_PROBABILITY, True, attention)


def script_models(pairs: Path) -> None:
    """Applies to each model that this process opens. `pairs` is JSON, from source to target."""
    open_model = StoredModel.open

    def open_scripted(stored: StoredModel, threads: Any = None) -> Model:
        model = open_model(stored, threads)
        return replace(model, engine=ScriptedEngine(model, json.loads(pairs.read_bytes())))

    StoredModel.open = open_scripted


def open_scripted_translator(bundle: Path, pairs: Path) -> Ours:
    script_models(pairs)
    return Ours(bundle, "en", "de")


if __name__ == "__main__":
    from tsuyaku.cli.main import main

    script_models(Path(sys.argv.pop(1)))
    main()
