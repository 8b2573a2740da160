"""A process that fetches and exports models, and then ends, which returns all that this took."""

from collections.abc import Callable

from tsuyaku.concurrency.threads import run_blocking
from tsuyaku.service.observability.logs import configure_logging
from tsuyaku.service.processes.child import serve_parent


class _Exporter:
    async def start(self, log_level: str) -> None:
        configure_logging(log_level)

    async def store(self, store: Callable[[], object]) -> object:
        return await run_blocking(store)


if __name__ == "__main__":
    serve_parent(_Exporter())
