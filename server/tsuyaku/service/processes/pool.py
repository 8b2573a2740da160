"""Worker processes behind the interface of LocalModels.

The server keeps the ports, the limits and the log, and hands each request to the least busy
worker. Sharing the port among the workers would instead tie each connection to one of them, and
a gRPC client sends all its calls on one connection.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from tsuyaku.errors import EngineError, TsuyakuError
from tsuyaku.service.models.local import EngineReport, Inventory, ModelSettings
from tsuyaku.service.models.work import Answer, Work
from tsuyaku.service.observability.logs import log
from tsuyaku.service.processes.channel import Child, ProcessDiedError

RESTART_SECONDS = 1  # before the second try to replace a worker; it doubles with each
MAX_RESTART_SECONDS = 60
REPORT_SECONDS = 1  # for a worker's statistics, after which a scrape goes without them


class WorkerPool:
    def __init__(self, settings: ModelSettings, size: int, log_level: str) -> None:
        self._start_arguments = settings, log_level
        self._size = size
        self._sources: Mapping[str, str] = {}
        self._children: set[Child] = set()  # those that are still loading too
        self._queued: dict[Child, int] = {}  # the characters in hand, of each worker that is ready
        self._any_ready = asyncio.Event()
        self._loading = asyncio.Lock()  # keeps a new worker from missing a reload
        self.restarts = 0

    @property
    def ready(self) -> bool:
        return self._any_ready.is_set()

    @property
    def worker_pids(self) -> list[int]:
        return [worker.pid for worker in self._queued]

    async def load(self, sources: Mapping[str, str]) -> Inventory:
        self._sources = sources
        _, inventory = await self._start()  # alone, since it may download and export for them all
        await asyncio.gather(*(self._start() for _ in range(self._size - 1)))
        return inventory

    async def reload(self, sources: Mapping[str, str]) -> Inventory:
        """One worker at a time, to bound the memory."""
        while True:
            await self._any_ready.wait()
            inventories: list[Inventory] = []
            async with self._loading:
                for worker in list(self._queued):
                    with suppress(ProcessDiedError):  # its replacement will have the new models
                        inventories.append(await worker.channel.call("reload", sources))
                if not inventories:
                    self._any_ready.clear()
                    continue
                merged = inventories[-1]
                for inventory in inventories:
                    merged.failures |= inventory.failures
                known = {**self._sources, **sources}
                self._sources = {model.name: known[model.name] for model in merged.models}
                return merged

    async def retire(self) -> None:
        for worker in list(self._queued):
            with suppress(ProcessDiedError):
                await worker.channel.call("retire")

    async def run(self, work: Work, size: int) -> Answer:
        try:
            return await self._run_once(work, size)
        except ProcessDiedError:
            return await self._run_once(
                work, size
            )  # once only, as the work itself may be the cause

    async def report(self) -> list[EngineReport]:
        calls = [asyncio.create_task(worker.channel.call("report")) for worker in self._queued]
        if not calls:
            return []
        done, late = await asyncio.wait(calls, timeout=REPORT_SECONDS)
        for call in late:
            call.cancel()
        return [report for call in done if not call.exception() for report in call.result()]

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

    async def _run_once(self, work: Work, size: int) -> Answer:
        while not (workers := [each for each in self._queued if not each.channel.closed.is_set()]):
            self._any_ready.clear()
            await self._any_ready.wait()
        worker = min(workers, key=self._queued.__getitem__)
        self._queued[worker] += size
        try:
            return await worker.channel.call("run", work, size)
        finally:
            if worker in self._queued:
                self._queued[worker] -= size

    async def _start(self) -> tuple[Child, Inventory]:
        worker = await Child.start("tsuyaku.service.processes.worker")
        self._children.add(worker)
        worker.ended.add_done_callback(lambda _: self._children.discard(worker))
        try:
            await worker.channel.call("start", *self._start_arguments)
            inventory = await worker.channel.call("load", self._sources)
        except BaseException:
            worker.kill()
            raise
        self._queued[worker] = 0
        self._any_ready.set()
        log(logging.INFO, "worker ready", pid=worker.pid)
        return worker, inventory

    async def _keep_alive(self, worker: Child) -> None:
        while True:
            with suppress(TsuyakuError):  # the process or one of its engines has died
                await worker.channel.call("watch")
            worker.kill()
            del self._queued[worker]
            if not self._queued:
                self._any_ready.clear()
            log(
                logging.ERROR,
                "worker died",
                pid=worker.pid,
                status=await asyncio.shield(worker.ended),
            )
            worker = await self._replace()
            self.restarts += 1

    async def _replace(self) -> Child:
        delay = RESTART_SECONDS
        while True:
            try:
                async with self._loading:
                    worker, _ = await self._start()
                return worker
            except (TsuyakuError, OSError) as error:
                log(logging.ERROR, "worker failed to start", error=str(error))
                if not self._queued:
                    raise EngineError(f"no worker is left, and none starts: {error}") from None
            await asyncio.sleep(delay)
            delay = min(2 * delay, MAX_RESTART_SECONDS)
