"""A chain of futures that callers see as one."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def continue_with(
    result: Future[T], pending: Future[Any], step: Callable[[Any], None], *, heavy: bool = False
) -> None:
    """Runs `step` on what `pending` yields. Failures pass to `result`, and cancelling passes back.

    A `heavy` step gets a thread of its own, so as not to hold up the engine's worker.
    """

    def run() -> None:
        try:
            if not result.done():
                step(pending.result())
        except Exception as error:
            with suppress(InvalidStateError):  # it was cancelled meanwhile
                result.set_exception(error)

    result.add_done_callback(lambda _: pending.cancel())
    pending.add_done_callback(lambda _: Thread(target=run, daemon=True).start() if heavy else run())
