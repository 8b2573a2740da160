"""Opens each model when it is first needed, and closes the least recently used to make room."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.engine.scheduling.scheduler import EngineStatistics
from tsuyaku.errors import EngineError
from tsuyaku.loading.memory import release_memory, usable_memory
from tsuyaku.loading.model import Model, StoredModel, Threads
from tsuyaku.loading.placement import thread_budget
from tsuyaku.pipeline.direction import ModelTables

# Up to this many models are opened at the start, so that no request waits for one.
MAX_OPENED_AT_START = 4

# A model that was open when it was given stays open.
AnyModel = StoredModel | Model


def default_memory_limit() -> int:
    return usable_memory() // 2


def opens_at_start(models: Collection[AnyModel], max_bytes: int) -> bool:
    needed = sum(model.memory_bytes for model in models)
    return len(models) == 1 or (len(models) <= MAX_OPENED_AT_START and needed <= max_bytes)


@dataclass(eq=False)
class _Tenant:
    """A model that is open, or is about to be."""

    stored: AnyModel
    tables: asyncio.Task[ModelTables] = field(init=False)
    users: int = 0  # requests that use it or wait for it


class ModelPool:
    """Only one event loop may use it. The models share one budget of threads."""

    def __init__(self, threads: Threads, max_bytes: int) -> None:
        self._threads = thread_budget(threads)
        self._max_bytes = max_bytes
        self._tenants: dict[AnyModel, _Tenant] = {}  # those that new requests may join
        self._open: OrderedDict[_Tenant, Model] = OrderedDict()  # least recently used first
        self._opening = asyncio.Lock()
        self._fell_idle = asyncio.Event()
        self._closed_totals: dict[str, EngineStatistics] = defaultdict(EngineStatistics)
        self._is_closed = False

    @asynccontextmanager
    async def use(self, stored: AnyModel) -> AsyncIterator[ModelTables]:
        """The model stays open within the block. A request must use only one at a time."""
        if (tenant := self._tenants.get(stored)) is None:
            tenant = self._tenants[stored] = _Tenant(stored)
            tenant.tables = asyncio.create_task(self._open_when_there_is_room(tenant))
        tenant.users += 1
        try:
            yield await asyncio.shield(tenant.tables)
        finally:
            tenant.users -= 1
            if tenant in self._open:
                self._open.move_to_end(tenant)
            if not tenant.users:
                self._fell_idle.set()

    async def open(self, stored: AnyModel) -> Model:
        async with self.use(stored) as tables:
            return tables.model

    async def close_all_but(self, kept: Collection[AnyModel]) -> None:
        """Waits for each one's last request."""
        for tenant in [each for each in self._open if each.stored not in kept]:
            self._stop_admitting(tenant)
            while tenant.users:
                await self._any_fell_idle()
            await self._close(tenant)

    def close(self) -> None:
        """Fails the requests that are under way, and all later ones."""
        self._is_closed = True
        for model in list(self._open.values()):
            model.engine.close()

    @property
    def healthy(self) -> bool:
        return all(model.engine.healthy for model in self._open.values())

    def statistics(self) -> dict[str, EngineStatistics]:
        """By the model's name. The totals include those of engines that are closed."""
        totals = self._closed_totals.copy()
        for model in self._open.values():
            totals[model.name] += model.engine.statistics()
        return dict(totals)

    async def _open_when_there_is_room(self, tenant: _Tenant) -> ModelTables:
        try:
            async with self._opening:
                await self._make_room(tenant.stored.memory_bytes)
                model = stored = tenant.stored
                if isinstance(stored, StoredModel) and not self._is_closed:
                    model = await run_blocking(stored.open, self._threads)
                if not isinstance(model, Model):
                    raise EngineError("the engine is closed")
                self._open[tenant] = model
                if self._is_closed:
                    model.engine.close()
                return ModelTables(model)
        except BaseException:
            self._stop_admitting(tenant)  # so that the next request tries again
            raise

    async def _make_room(self, needed: int) -> None:
        """A model that is larger than the limit gets all the room that there is."""
        while needed and (closable := [each for each in self._open if each.stored.memory_bytes]):
            if needed + sum(each.stored.memory_bytes for each in closable) <= self._max_bytes:
                return
            tenant = next((each for each in closable if not each.users), closable[0])
            self._stop_admitting(tenant)  # or a busy model might never fall idle
            await (self._any_fell_idle() if tenant.users else self._close(tenant))

    def _stop_admitting(self, tenant: _Tenant) -> None:
        if self._tenants.get(tenant.stored) is tenant:
            del self._tenants[tenant.stored]

    async def _any_fell_idle(self) -> None:
        self._fell_idle.clear()
        await self._fell_idle.wait()

    async def _close(self, tenant: _Tenant) -> None:
        if model := self._open.pop(tenant, None):
            self._closed_totals[model.name] += model.engine.statistics()
            await run_blocking(model.engine.close)
            del model, tenant.tables
            await run_blocking(release_memory)
