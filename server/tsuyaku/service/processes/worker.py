"""A worker process: it holds the models, and does the work that the server sends it."""

import asyncio
import gc
from typing import Any

from tsuyaku.loading.memory import release_memory_when_idle
from tsuyaku.service.models.local import LocalModels, ModelSettings
from tsuyaku.service.observability.logs import configure_logging
from tsuyaku.service.processes.child import serve_parent


class _Worker:
    """After `start`, it has the methods of LocalModels."""

    async def start(self, settings: ModelSettings, log_level: str) -> None:
        configure_logging(log_level)
        gc.freeze()  # so that no collection walks through every import
        self._releasing = asyncio.create_task(release_memory_when_idle())
        self._models = LocalModels(settings)
        await self._models.start()

    def __getattr__(self, method: str) -> Any:
        return getattr(self._models, method)


if __name__ == "__main__":
    serve_parent(_Worker())
