"""The models of one process: opening them, running work on them, and replacing them."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.engine.scheduling.scheduler import EngineStatistics
from tsuyaku.errors import EngineError, TsuyakuError
from tsuyaku.loading.detector import open_detector
from tsuyaku.loading.model import Model, open_model
from tsuyaku.messages import ModelInfo
from tsuyaku.pipeline.requests.arguments import SMALL_REQUEST
from tsuyaku.service.cancellation import Background, wait_until_ended
from tsuyaku.service.models.memory import release_memory
from tsuyaku.service.models.work import Answer, Work
from tsuyaku.service.observability.logs import describe_fault
from tsuyaku.translator import Translator

T = TypeVar("T")

POLL_SECONDS = 0.1  # between looks at the engines' health, or at an old model's last requests


@dataclass(frozen=True)
class ModelSettings:
    device: str
    precision: str | None
    threads: int
    max_markup_depth: int
    max_beam_size: int


@dataclass
class Inventory:
    """What is being served, after a load or reload."""

    models: Sequence[ModelInfo] = ()
    languages: Mapping[str, Sequence[str]] = field(default_factory=dict)  # targets by source
    failures: dict[str, dict[str, Any]] = field(default_factory=dict)  # log fields by model name


class EngineReport(NamedTuple):
    model: str
    engine: str  # differs in each process and after each reload, when the counts start again
    statistics: EngineStatistics


@dataclass
class _Router:
    translator: Translator
    requests: int = 0  # in progress


class LocalModels:
    """A reload builds a new Translator, and each request finishes on the one that it began on."""

    ready = True
    restarts = 0
    worker_pids: Sequence[int] = ()

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._threads = ThreadBudget(settings.threads)
        self._encoder = Background()
        self._models: dict[str, Model] = {}
        self._engine_ids: dict[str, str] = {}
        self._replaced: list[Model] = []  # to close once the older routers are idle
        self._routers: list[_Router] = []  # the last is the present one

    def open_model(self, source: str) -> Model:
        device, precision = self._settings.device, self._settings.precision
        return open_model(source, device=device, precision=precision, threads=self._threads)

    def build_translator(self, models: list[Model]) -> Translator:
        settings = self._settings
        return Translator(
            models, max_markup_depth=settings.max_markup_depth, max_beam_size=settings.max_beam_size
        )

    @property
    def translator(self) -> Translator:
        return self._routers[-1].translator

    async def load(self, sources: Mapping[str, str]) -> Inventory:
        for name, source in sources.items():
            await self._open(name, source)
        await self._route(list(sources))
        await in_daemon_thread(open_detector)  # or the first request to need it would wait
        return await self._settle({})

    async def reload(self, sources: Mapping[str, str]) -> Inventory:
        """One model at a time, to bound the memory. One that fails serves on as it was."""
        failures = {}
        for name, source in sources.items():
            try:
                await self._open(name, source)
            except Exception as error:
                fault = {} if isinstance(error, TsuyakuError) else describe_fault(error)
                failures[name] = {"error": str(error), **fault}
                continue
            await self._route(list(self._models))
            await self._close_replaced(patience=10)
        if kept := [name for name in sources if name in self._models]:
            self._replaced += [self._models.pop(name) for name in self._models.keys() - kept]
            await self._route(kept)
        return await self._settle(failures)

    async def run(self, work: Work, size: int) -> Answer:
        """Returns, or is cancelled, only once no thread is at work on it."""
        router, loop, ended = self._routers[-1], asyncio.get_running_loop(), asyncio.Event()
        router.requests += 1
        try:
            task = work.start(router.translator)
            task.on_end(partial(loop.call_soon_threadsafe, ended.set))
            await wait_until_ended(ended, task.cancel)
            answer = partial(work.answer, router.translator, task.result())
            return answer() if size <= SMALL_REQUEST else await self._encoder.run(answer, size)
        finally:
            router.requests -= 1

    async def report(self) -> list[EngineReport]:
        return [
            EngineReport(name, self._engine_ids[name], model.engine.statistics())
            for name, model in self._models.items()
        ]

    async def watch(self) -> None:
        """Raises when the models can serve no more."""
        while all(model.engine.healthy for model in self._models.values()):
            await asyncio.sleep(POLL_SECONDS)
        raise EngineError("an engine has failed and cannot recover, so the server has stopped")

    async def close(self) -> None:
        for model in [*self._models.values(), *self._replaced]:
            model.engine.close()
        self._encoder.close()

    async def _open(self, name: str, source: str) -> None:
        model = await in_daemon_thread(partial(self.open_model, source))
        if name in self._models:
            self._replaced.append(self._models[name])
        self._models[name] = replace(model, name=name)
        self._engine_ids[name] = uuid.uuid4().hex

    async def _route(self, names: list[str]) -> None:
        self._models = {name: self._models[name] for name in names}
        build = partial(self.build_translator, list(self._models.values()))
        self._routers.append(_Router(await in_daemon_thread(build)))

    async def _settle(self, failures: dict[str, dict[str, Any]]) -> Inventory:
        languages = await in_daemon_thread(self.translator.languages)
        return Inventory(self.translator.infos, languages, failures)

    async def retire(self) -> None:
        """Closes the models that a reload replaced, after their last requests."""
        while len(self._routers) > 1:
            await self._close_replaced(patience=10)

    async def _close_replaced(self, patience: int) -> None:
        """Does nothing if requests still use them after that many polls."""
        for _ in range(patience):
            if not any(router.requests for router in self._routers[:-1]):
                del self._routers[:-1]
                await in_daemon_thread(partial(_close_and_free, self._replaced))
                return
            await asyncio.sleep(POLL_SECONDS)


def _close_and_free(models: list[Model]) -> None:
    while models:
        models.pop().engine.close()
    release_memory()


async def in_daemon_thread(job: Callable[[], T]) -> T:
    """Unlike an executor's thread, a daemon lets the server stop in the middle of a download."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="load", daemon=True).start()
    return await asyncio.wrap_future(future)
