"""The server's one view of its models, whether they are in this process or in workers."""

import asyncio
import logging
from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from math import ceil
from typing import TypeAlias

from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.errors import TsuyakuError
from tsuyaku.service.models.local import Inventory, LocalModels, ModelSettings, in_daemon_thread
from tsuyaku.service.models.sources import choose_workers, find_sources
from tsuyaku.service.observability.logs import log
from tsuyaku.service.processes.pool import WorkerPool
from tsuyaku.service.settings import ServerSettings

Backend: TypeAlias = LocalModels | WorkerPool


class ServedModels:
    def __init__(self, settings: ServerSettings, local_models: type[LocalModels]) -> None:
        self._settings = settings
        self._model_settings = ModelSettings(
            settings.device,
            settings.precision,
            settings.threads or usable_cores(),
            settings.max_markup_depth,
            settings.max_beam_size,
        )
        self.backend: Backend = local_models(self._model_settings)
        self.inventory = Inventory()
        self.loaded = asyncio.Event()
        self.reloads: Counter[str] = Counter()  # of models, by "ok" and "failed"

    @property
    def ready(self) -> bool:
        return self.loaded.is_set() and self.backend.ready

    async def load(self) -> None:
        settings, sources = self._model_settings, await self._find_sources()
        workers = self._settings.workers or await in_daemon_thread(
            partial(choose_workers, sources.values(), settings)
        )
        if workers > 1:
            each = replace(settings, threads=ceil(settings.threads / workers))
            self.backend = WorkerPool(each, workers, self._settings.log_level)
        self._publish(await self.backend.load(sources))
        self.loaded.set()
        log(logging.INFO, "serving", workers=workers)

    async def reload(self) -> None:
        """Returns once the old models are closed, so that repeats cannot pile up copies."""
        try:
            sources = await self._find_sources()
        except (TsuyakuError, OSError) as error:
            log(logging.ERROR, "reload failed", error=str(error))
            self.reloads["failed"] += 1
            return
        self._publish(await self.backend.reload(sources))
        failed = len(self.inventory.failures)
        self.reloads.update(ok=len(sources) - failed, failed=failed)
        await self.backend.retire()
        log(logging.INFO, "reloaded", models=len(sources) - failed, failed=failed)

    async def _find_sources(self) -> dict[str, str]:
        return await in_daemon_thread(partial(find_sources, self._settings.model))

    def _publish(self, inventory: Inventory) -> None:
        names = {model.name for model in inventory.models}
        for model in self.inventory.models:
            if model.name not in names:
                log(logging.INFO, "model removed", name=model.name)
        for model in inventory.models:
            if model.name not in inventory.failures:
                log(logging.INFO, "model loaded", **asdict(model))
        for name, fields in inventory.failures.items():
            log(logging.ERROR, "reload failed", model=name, **fields)
        self.inventory = inventory
