"""A server's life: listen, load the models, serve, reload on SIGHUP, and drain on SIGTERM."""

import asyncio
import logging
import signal
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from ipaddress import ip_address
from typing import Any

from tsuyaku.errors import EngineError
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.listeners import GrpcListener, HttpListener, Listener, check_certificates
from tsuyaku.service.observability.logs import configure_logging, log
from tsuyaku.service.served_models import Catalogue, Loader
from tsuyaku.service.settings import ServerSettings
from tsuyaku.translator import Translator

HEALTH_SECONDS = 0.25  # between looks at the engines


class Server:
    def __init__(self, settings: ServerSettings, loaders: Sequence[Loader] | None = None) -> None:
        """Binds the ports. `loaders` stand in for the settings' models."""
        check_certificates(settings)
        self.gateway = Gateway(settings, Catalogue(loaders or _loaders(settings)))
        self.listeners: dict[str, Listener] = {"grpc": GrpcListener(self.gateway, settings.port)}
        if settings.http_port is not None:
            self.listeners["http"] = HttpListener(self.gateway, settings.http_port)
        if settings.health_port is not None:
            self.listeners["health"] = GrpcListener(
                self.gateway, settings.health_port, health_only=True
            )
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Serves until `stop`. Drains and raises if a model does not load or an engine dies."""
        for listener in self.listeners.values():
            await listener.start()
        self._announce()
        work = self._spawn(self._load_and_watch())
        work.add_done_callback(lambda _: self.stop())
        try:
            await self.gateway.draining.wait()
            await self._drain()
            if work.done():
                work.result()
        finally:
            for task in self._tasks:
                task.cancel()
            self.gateway.close()
        log(logging.INFO, "stopped")

    def stop(self) -> None:
        self.gateway.draining.set()

    def reload(self) -> None:
        self._spawn(self._reload())

    def _announce(self) -> None:
        addresses = {name: listener.address for name, listener in self.listeners.items()}
        log(logging.INFO, "listening", **addresses)
        settings = self.gateway.settings
        host = ip_address(addresses["grpc"].rpartition(":")[0].strip("[]"))
        if not (host.is_loopback or settings.api_key or settings.tls_client_ca):
            log(logging.WARNING, "open to the network with no API key or client certificate")

    async def _load_and_watch(self) -> None:
        await self.gateway.catalogue.load()
        log(logging.INFO, "serving")
        while self.gateway.catalogue.healthy:
            await asyncio.sleep(HEALTH_SECONDS)
        raise EngineError("an engine has failed and cannot recover, so the server has stopped")

    async def _reload(self) -> None:
        results = await self.gateway.catalogue.reload()
        for succeeded in results:
            self.gateway.metrics.reloads.labels("ok" if succeeded else "failed").inc()
        log(logging.INFO, "reloaded", models=results.count(True), failed=results.count(False))

    async def _drain(self) -> None:
        loaded = self.gateway.catalogue.loaded.is_set()
        grace = self.gateway.settings.drain_seconds if loaded else 0
        log(logging.INFO, "draining", requests=self.gateway.admission.requests)
        await asyncio.gather(
            *(each.stop(grace) for name, each in self.listeners.items() if name != "health")
        )
        if "health" in self.listeners:  # last, so that probes are answered meanwhile
            await self.listeners["health"].stop(0)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


def _loaders(settings: ServerSettings) -> list[Loader]:
    load = partial(
        Translator,
        device=settings.device,
        precision=settings.precision,
        threads=settings.threads,
        max_markup_depth=settings.max_markup_depth,
    )
    return [partial(load, source) for source in settings.model] or [load]


def run_server(settings: ServerSettings, loaders: Sequence[Loader] | None = None) -> None:
    """Serves in the main thread until SIGTERM or SIGINT. A second one ends the process at once."""

    async def main() -> None:
        server = Server(settings, loaders)
        loop = asyncio.get_running_loop()

        def stop(number: int) -> None:
            server.stop()
            signal.signal(number, signal.SIG_DFL)

        def on_signal(number: int, action: Callable[[], None]) -> None:
            # Not loop.add_signal_handler, which Windows lacks.
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(action))

        on_signal(signal.SIGTERM, partial(stop, signal.SIGTERM))
        on_signal(signal.SIGINT, partial(stop, signal.SIGINT))
        if hasattr(signal, "SIGHUP"):
            on_signal(signal.SIGHUP, server.reload)
        await server.run()

    configure_logging(settings.log_level)
    asyncio.run(main())
