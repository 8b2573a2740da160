"""A worker process: it holds the models, and does the work that the server sends it."""

from tsuyaku.service.models.local import LocalModels, ModelSettings
from tsuyaku.service.observability.logs import configure_logging
from tsuyaku.service.processes.channel import Channel, serve_parent


class _Starter:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def start(self, settings: ModelSettings, log_level: str) -> None:
        """From now on, the server's calls are those of LocalModels."""
        configure_logging(log_level)
        self._channel.target = LocalModels(settings)


if __name__ == "__main__":
    serve_parent(_Starter)
