"""A worker process: it holds the models, and does the work that the server sends it."""

import asyncio
import gc

from tsuyaku.service.models.local import LocalModels, ModelSettings
from tsuyaku.service.models.memory import release_memory_when_idle
from tsuyaku.service.observability.logs import configure_logging
from tsuyaku.service.processes.channel import Channel, serve_parent


class _Starter:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def start(self, settings: ModelSettings, log_level: str) -> None:
        """From now on, the server's calls are those of LocalModels."""
        configure_logging(log_level)
        gc.freeze()  # so that no collection walks through every import
        self._releasing = asyncio.create_task(release_memory_when_idle())
        self._channel.target = LocalModels(settings)


if __name__ == "__main__":
    serve_parent(_Starter)
