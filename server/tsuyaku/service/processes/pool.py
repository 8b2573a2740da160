"""Worker processes behind the interface of LocalModels.

The server keeps the ports, the limits and the log, and hands each request to the least busy
worker. Sharing the port among the workers would instead tie each connection to one of them, and
a gRPC client sends all its calls on one connection.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from tsuyaku.errors import EngineError, ModelError
from tsuyaku.messages import ModelInfo
from tsuyaku.pipeline.model_pool import AnyModel, opens_at_start
from tsuyaku.pipeline.model_set import NO_RESOURCES, Resources
from tsuyaku.service.models.local import ModelSettings, Statistics
from tsuyaku.service.models.work import Answer, Work
from tsuyaku.service.observability.logs import log
from tsuyaku.service.processes.child import Child, ProcessDiedError

RESTART_SECONDS = 1  # before the second try to replace a worker; it doubles with each
MAX_RESTART_SECONDS = 60
STATISTICS_SECONDS = 1  # for a worker's answer, after which a scrape goes without it
DOUBTFUL_MISSED_BEATS = 2  # such a worker gets new requests only if all are like it


class WorkerPool:
    def __init__(
        self,
        settings: ModelSettings,
        size: int,
        log_level: str,
        follow_files: Callable[[], Awaitable[None]],
    ) -> None:
        """`follow_files` is called when a new worker finds that a model's files have changed."""
        self._settings, self._log_level = settings, log_level
        self._size, self._follow_files = size, follow_files
        self._models: Sequence[AnyModel] = ()
        self._resources = NO_RESOURCES
        self._children: set[Child] = set()  # those that are still starting too
        self._queued: dict[Child, int] = {}  # the characters in hand, of each worker that is ready
        self._any_ready = asyncio.Event()
        self._changing = asyncio.Lock()  # keeps a new worker from missing a reload
        self.restarts = 0

    @property
    def ready(self) -> bool:
        return self._any_ready.is_set()

    @property
    def worker_pids(self) -> list[int]:
        return [worker.pid for worker in self._queued]

    async def start(self) -> None:
        await asyncio.gather(*(self._start_worker() for _ in range(self._size)))

    async def open(self, model: AnyModel) -> ModelInfo:
        return next(iter(await self._call_each("open", model)), model.info)

    async def serve(self, models: Sequence[AnyModel], resources: Resources) -> None:
        async with self._changing:
            self._models, self._resources = models, resources
            await self._call_each("serve", models, resources)

    async def retire(self) -> None:
        await self._call_each("retire")

    async def run(self, work: Work, size: int) -> Answer:
        with suppress(ProcessDiedError):  # once only, since the work itself may be the cause
            return await self._run_once(work, size)
        return await self._run_once(work, size)

    async def statistics(self) -> Statistics:
        calls = [asyncio.create_task(worker.call("statistics")) for worker in self._queued]
        done, late = await asyncio.wait(calls, timeout=STATISTICS_SECONDS) if calls else ((), ())
        for call in late:
            call.cancel()
        answers = [call.result() for call in done if not call.exception()]
        return {process: each for answer in answers for process, each in answer.items()}

    async def watch(self) -> None:
        """Replaces workers that die. Raises when none is left and none can be started."""
        tasks = [asyncio.create_task(self._keep_alive(worker)) for worker in self._queued]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def close(self) -> None:
        for child in self._children:
            child.kill()
        await asyncio.gather(*(child.ended for child in self._children))

    async def _call_each(self, method: str, *arguments: object) -> list[Any]:
        """One worker at a time, to bound the memory. A dead one's replacement will catch up."""
        results = []
        for worker in list(self._queued):
            with suppress(ProcessDiedError):
                results.append(await worker.call(method, *arguments))
        return results

    async def _run_once(self, work: Work, size: int) -> Answer:
        while not (workers := [each for each in self._queued if each.is_alive]):
            self._any_ready.clear()
            await self._any_ready.wait()
        worker = min(
            workers,
            key=lambda each: (each.missed_beats > DOUBTFUL_MISSED_BEATS, self._queued[each]),
        )
        self._queued[worker] += size
        try:
            return await worker.call("run", work, size)
        finally:
            if worker in self._queued:
                self._queued[worker] -= size

    async def _start_worker(self) -> Child:
        worker = await Child.start("tsuyaku.service.processes.worker")
        self._children.add(worker)
        worker.ended.add_done_callback(lambda _: self._children.discard(worker))
        try:
            await worker.call("start", self._settings, self._log_level)
            async with self._changing:
                if opens_at_start(self._models, self._settings.max_memory_bytes):
                    for model in self._models:
                        await worker.call("open", model)
                await worker.call("serve", self._models, self._resources)
                self._queued[worker] = 0
        except BaseException:
            worker.kill()
            raise
        self._any_ready.set()
        log(logging.INFO, "worker ready", pid=worker.pid)
        return worker

    async def _keep_alive(self, worker: Child) -> None:
        while True:
            with suppress(Exception):  # the process or one of its engines has died
                await worker.call("watch")
            worker.kill()
            del self._queued[worker]
            if not self._queued:
                self._any_ready.clear()
            status = await asyncio.shield(worker.ended)
            log(logging.ERROR, "worker died", pid=worker.pid, status=status)
            worker = await self._replace()
            self.restarts += 1

    async def _replace(self) -> Child:
        delay = RESTART_SECONDS
        while True:
            models = list(self._models)
            try:
                return await self._start_worker()
            except Exception as error:
                log(logging.ERROR, "worker failed to start", error=str(error))
                if isinstance(error, ModelError):
                    await self._follow_files()
                if not self._queued and models == list(self._models):
                    raise EngineError(f"no worker is left, and none starts: {error}") from None
            await asyncio.sleep(delay)
            delay = min(2 * delay, MAX_RESTART_SECONDS)
