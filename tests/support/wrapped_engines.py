"""Lets a benchmark stand between the pipeline and each model's engine."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tsuyaku.loading.model import Model, StoredModel, Threads


def wrap_engines(wrap: Callable[[Model], Any]) -> None:
    """Each model that this process opens from now on gets the engine that `wrap` makes for it."""
    open_model = StoredModel.open

    def open_wrapped(stored: StoredModel, threads: Threads = None) -> Model:
        model = open_model(stored, threads)
        return replace(model, engine=wrap(model))

    StoredModel.open = open_wrapped
