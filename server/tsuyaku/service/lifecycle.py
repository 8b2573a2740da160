"""A server's life: listen, load the models, serve, reload on SIGHUP, and drain on SIGTERM."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address

from tsuyaku.errors import TsuyakuError
from tsuyaku.loading.memory import release_memory_when_idle
from tsuyaku.loading.model import store_model
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc.listener import GrpcListener
from tsuyaku.service.models.served import ServedModels, StoreModel
from tsuyaku.service.observability.logs import configure_logging, log
from tsuyaku.service.ports import Listener, check_certificates, connections_per_port
from tsuyaku.service.processes.child import GIL_SWITCH_SECONDS
from tsuyaku.service.settings import ServerSettings


class Server:
    def __init__(self, settings: ServerSettings, store: StoreModel = store_model) -> None:
        """Binds the ports. Another `store` can supply models of its own."""
        check_certificates(settings)
        self.gateway = gateway = Gateway(settings, ServedModels(settings, store))
        self._connections = cap = connections_per_port(settings)
        self.listeners: dict[str, Listener] = {"grpc": GrpcListener(gateway, settings.port, cap)}
        for name, port in ("http", settings.http_port), ("metrics", settings.metrics_port):
            if port is not None:
                from tsuyaku.service.http.listener import HttpListener

                self.listeners[name] = HttpListener(gateway, port, cap, metrics_only=name != "http")
        if settings.health_port is not None:
            health = GrpcListener(gateway, settings.health_port, cap, health_only=True)
            self.listeners["health"] = health
        self._reload_wanted = asyncio.Event()

    async def run(self) -> None:
        """Serves until `stop`. Drains and raises if no model loads or an engine dies."""
        for listener in self.listeners.values():
            await listener.start()
        self._announce()
        duties = self._load_and_watch(), self._reloads(), release_memory_when_idle()
        tasks = list(map(asyncio.create_task, duties))
        for task in tasks:
            task.add_done_callback(lambda _: self.stop())
        try:
            await self.gateway.draining.wait()
            await self._drain()
            for task in tasks:
                if task.done():
                    task.result()
        finally:
            for task in tasks:
                task.cancel()
            await self.gateway.close()
        log(logging.INFO, "stopped")

    def stop(self) -> None:
        self.gateway.draining.set()

    def reload(self) -> None:
        """Any number of calls during one reload lead to one more."""
        self._reload_wanted.set()

    def _announce(self) -> None:
        addresses = {name: listener.address for name, listener in self.listeners.items()}
        log(logging.INFO, "listening", **addresses, max_connections=self._connections)
        settings = self.gateway.settings
        host = ip_address(addresses["grpc"].rpartition(":")[0].strip("[]"))
        if not (host.is_loopback or settings.needs_key or settings.tls_client_ca):
            log(logging.WARNING, "open to the network with no API key or client certificate")

    async def _load_and_watch(self) -> None:
        await self.gateway.models.load()
        await self.gateway.models.host.watch()

    async def _reloads(self) -> None:
        await self.gateway.models.loaded.wait()
        while await self._reload_wanted.wait():
            self._reload_wanted.clear()
            try:
                self.gateway.keys.reload()
            except TsuyakuError as error:
                log(logging.ERROR, "reload failed", error=str(error))
            await self.gateway.models.reload()

    async def _drain(self) -> None:
        loaded = self.gateway.models.loaded.is_set()
        grace = self.gateway.settings.drain_seconds if loaded else 0
        log(logging.INFO, "draining", requests=self.gateway.admission.requests)
        await asyncio.gather(
            *(each.stop(grace) for name, each in self.listeners.items() if name != "health")
        )
        if "health" in self.listeners:  # last, so that probes are answered meanwhile
            await self.listeners["health"].stop(0)


def run_server(settings: ServerSettings) -> None:
    """Serves in the main thread until SIGTERM or SIGINT, and then ends the process.

    A second signal ends it at once.
    """

    async def main() -> None:
        server = Server(settings)
        loop = asyncio.get_running_loop()

        def stop(number: int) -> None:
            server.stop()
            signal.signal(number, signal.SIG_DFL)

        def on_signal(number: int, action: Callable[[], None]) -> None:
            try:
                loop.add_signal_handler(number, action)  # wakes the loop, whichever thread gets it
            except NotImplementedError:  # on Windows
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(action))

        on_signal(signal.SIGTERM, partial(stop, signal.SIGTERM))
        on_signal(signal.SIGINT, partial(stop, signal.SIGINT))
        if hasattr(signal, "SIGHUP"):
            on_signal(signal.SIGHUP, server.reload)
        gc.freeze()  # so that no collection stops the loop to walk through every import
        await server.run()
        log_handler.flush()
        # A model may still be loading, and ONNX Runtime aborts if Python shuts down around it.
        os._exit(0)

    os.environ.setdefault("TSUYAKU_GPU_PREALLOCATE", "1")  # so that no request runs out of memory
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
    log_handler = configure_logging(settings.log_level)
    try:
        asyncio.run(main())
    finally:
        log_handler.flush()
