"""The server's one view of its models, whether they are in this process or in workers.

This process fetches, exports and checks each model. A worker only opens what it is given, so all
workers have the same.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from math import ceil
from pathlib import Path

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.errors import EngineError, ModelError, TsuyakuError
from tsuyaku.messages import ModelInfo
from tsuyaku.pipeline.model_pool import (
    MAX_OPENED_AT_START,
    AnyModel,
    default_memory_limit,
    opens_at_start,
)
from tsuyaku.pipeline.model_set import NO_RESOURCES, RequestLimits, Resources
from tsuyaku.pipeline.routing import Router
from tsuyaku.service.models.local import LocalModels, ModelSettings
from tsuyaku.service.models.sources import choose_workers, find_sources
from tsuyaku.service.models.work import Answer, Work
from tsuyaku.service.observability.logs import describe_fault, log
from tsuyaku.service.processes.child import Child, ProcessDiedError
from tsuyaku.service.processes.pool import WorkerPool
from tsuyaku.service.settings import ServerSettings
from tsuyaku.text.glossary import compile_glossary

StoreModel = Callable[..., AnyModel]  # takes the arguments of `store_model`


@dataclass
class Inventory:
    """What is being served."""

    models: Sequence[ModelInfo] = ()
    languages: Mapping[str, Sequence[str]] = field(default_factory=dict)  # targets by source

    def list_models(self) -> list[ModelInfo]:
        return list(self.models)


class ServedModels:
    def __init__(self, settings: ServerSettings, store: StoreModel) -> None:
        self._settings = settings
        self._store = partial(store, device=settings.device, precision=settings.precision)
        self._threads = settings.threads or usable_cores()
        self._sources: dict[str, str] = {}
        self._models: dict[str, AnyModel] = {}
        self._failures: dict[str, Exception] = {}  # of the latest load or reload
        self._resources = NO_RESOURCES
        self._changing = asyncio.Lock()
        self._worker_settings = self._settings_for(workers=1)
        self.host: LocalModels | WorkerPool = LocalModels(self._worker_settings)
        self.inventory = Inventory()
        self.loaded = asyncio.Event()
        self.reloads: Counter[str] = Counter()  # of models, by "ok" and "failed"

    @property
    def ready(self) -> bool:
        return self.loaded.is_set() and self.host.ready

    async def load(self) -> None:
        """Raises only if no model at all can be served."""
        await self._find_sources()
        models = await self._store_all(self._sources)
        workers = self._settings.workers or choose_workers(models.values(), self._threads)
        if workers > 1 and models:
            self._worker_settings = self._settings_for(workers)
            level = self._settings.log_level
            self.host = WorkerPool(self._worker_settings, workers, level, self._follow_files)
        await self.host.start()
        await self._serve(models)
        if not self._models:
            raise next(iter(self._failures.values()))
        self._log_failures("load failed")
        self.loaded.set()
        log(logging.INFO, "serving", workers=workers)

    async def reload(self) -> None:
        """Returns once the old models are closed, so that repeats cannot pile up copies."""
        async with self._changing:
            try:
                await self._find_sources()
            except (TsuyakuError, OSError) as error:
                log(logging.ERROR, "reload failed", error=str(error))
                self.reloads["failed"] += 1
                return
            changed = await self._serve(await self._store_all(self._sources))
            failed = len(self._failures)
            self._log_failures("reload failed")
        self.reloads.update(ok=changed, failed=failed)
        await self.host.retire()
        log(logging.INFO, "reloaded", models=changed, failed=failed)

    async def run(self, work: Work, size: int) -> Answer:
        with suppress(ModelError):
            return await self.host.run(work, size)
        # A model did not open, most likely because its files were replaced with no SIGHUP.
        await asyncio.shield(self._follow_files())
        try:
            return await self.host.run(work, size)
        except ModelError as error:
            log(logging.ERROR, "load failed", error=str(error))
            raise EngineError("the model cannot be opened; the server's log says why") from None

    async def _follow_files(self) -> None:
        """As a reload, but of folders alone, so that nothing is downloaded."""
        async with self._changing:
            folders = {name: each for name, each in self._sources.items() if Path(each).exists()}
            self._failures = {}
            if await self._serve(await self._store_all(folders)):
                self._retiring = asyncio.create_task(self.host.retire())
            self._log_failures("reload failed")

    async def _find_sources(self) -> None:
        """Also reads the glossary and the memory."""
        self._failures = {}
        if self._settings.glossary or self._settings.memory:
            self._resources = await run_blocking(self._load_resources)
        entries, on_failure = self._settings.model, self._failures.__setitem__
        self._sources = await run_blocking(find_sources, entries, on_failure)

    async def _store_all(self, sources: Mapping[str, str]) -> dict[str, AnyModel]:
        """Many exports would leave this process's memory in fragments, so another does those."""
        models, exporter = {}, None
        try:
            if len(sources) > MAX_OPENED_AT_START:
                exporter = await Child.start("tsuyaku.service.processes.exporter")
                await exporter.call("start", self._settings.log_level)
            for name, source in sources.items():
                try:
                    models[name] = await _store(partial(self._store, source, name=name), exporter)
                except Exception as error:
                    self._failures[name] = error
        finally:
            if exporter:
                exporter.kill()
        return models

    def _load_resources(self) -> Resources:
        from tsuyaku.files.glossary import GlossaryFile
        from tsuyaku.files.memory import load_memory

        memory, glossary = self._settings.memory, self._settings.glossary
        terms = GlossaryFile(glossary).terms_if_any if glossary else None
        if terms:
            compile_glossary(terms("en", "de"))  # a fault in the file is told now, not to a caller
        return Resources(load_memory(memory) if memory else None, terms)

    async def _serve(self, models: Mapping[str, AnyModel]) -> int:
        """Returns how many are new or changed. Where one has failed, the old one serves on."""
        changed = {name: each for name, each in models.items() if each != self._models.get(name)}
        wanted = [*self._sources, *self._failures]
        infos = {info.name: info for info in self.inventory.models}
        opens_now = opens_at_start(
            [each for name, each in (self._models | changed).items() if name in wanted],
            self._worker_settings.max_memory_bytes,
        )
        for name, model in list(changed.items()):
            try:
                infos[name] = await self.host.open(model) if opens_now else model.info
            except Exception as error:
                self._failures[name] = error
                del changed[name]
        available = self._models | changed
        if not (served := {name: available[name] for name in wanted if name in available}):
            return 0
        await self.host.serve(list(served.values()), self._resources)

        for name in self._models.keys() - served.keys():
            log(logging.INFO, "model removed", name=name)
        for name in changed:
            log(logging.INFO, "model loaded", **asdict(infos[name]))
        router = Router([infos[name] for name in served])
        self._models = served
        self.inventory = Inventory(router.models, await run_blocking(lambda: router.languages))
        return len(changed)

    def _log_failures(self, event: str) -> None:
        for name, error in self._failures.items():
            fault = {} if isinstance(error, TsuyakuError) else describe_fault(error)
            log(logging.ERROR, event, model=name, error=str(error), **fault)

    def _settings_for(self, workers: int) -> ModelSettings:
        settings = self._settings
        memory = settings.max_model_memory_bytes or default_memory_limit()
        limits = RequestLimits(settings.max_markup_depth, settings.max_beam_size)
        return ModelSettings(ceil(self._threads / workers), memory // workers, limits)


async def _store(store: Callable[[], AnyModel], exporter: Child | None) -> AnyModel:
    if exporter:
        with suppress(ProcessDiedError):
            return await exporter.call("store", store, cancel_kills=True)
    return await run_blocking(store)
