"""The models of one process. A worker offers these methods to the server."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.engine.scheduling.scheduler import EngineStatistics
from tsuyaku.errors import EngineError
from tsuyaku.loading.detector import open_detector
from tsuyaku.messages import ModelInfo
from tsuyaku.pipeline.model_pool import AnyModel, ModelPool
from tsuyaku.pipeline.model_set import ModelSet, RequestLimits, Resources
from tsuyaku.service.models.work import Answer, Work

POLL_SECONDS = 0.1  # between looks at the engines' health

# By an id of the process, whose totals start again if it is replaced, and then by model.
Statistics = dict[str, dict[str, EngineStatistics]]


@dataclass(frozen=True)
class ModelSettings:
    threads: int
    max_memory_bytes: int
    limits: RequestLimits


class LocalModels:
    ready = True
    restarts = 0
    worker_pids: Sequence[int] = ()

    def __init__(self, settings: ModelSettings) -> None:
        self._pool = ModelPool(settings.threads, settings.max_memory_bytes)
        self._models = ModelSet((), self._pool, settings.limits)
        self._id = uuid.uuid4().hex

    async def start(self) -> None:
        await run_blocking(open_detector)  # or the first request to need it would wait

    async def open(self, model: AnyModel) -> ModelInfo:
        return (await self._pool.open(model)).info

    async def serve(self, models: Sequence[AnyModel], resources: Resources) -> None:
        """New requests go to these models. Those under way finish on the ones that they have."""
        self._models = ModelSet(models, self._pool, self._models.limits, resources=resources)

    async def retire(self) -> None:
        """Closes the models that are no longer served, after their last requests."""
        await self._pool.close_all_but(self._models.models)

    async def run(self, work: Work, size: int) -> Answer:
        """Returns, or is cancelled, only once no thread does its text work."""
        return await work.run(self._models, size)

    async def statistics(self) -> Statistics:
        return {self._id: self._pool.statistics()}

    async def watch(self) -> None:
        """Raises when the models can serve no more."""
        while self._pool.healthy:
            await asyncio.sleep(POLL_SECONDS)
        raise EngineError("an engine has failed and cannot recover, so the server has stopped")

    async def close(self) -> None:
        self._pool.close()
