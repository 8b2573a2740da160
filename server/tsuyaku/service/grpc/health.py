"""gRPC's standard health service, read from the gateway's present state."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tsuyaku.service.gateway import Gateway

Health = health_pb2.HealthCheckResponse

READINESS = ("", "tsuyaku.v1.TranslationService")
LIVENESS = "liveness"  # SERVING whenever the event loop runs: while loading and draining too
WATCH_SECONDS = 0.1


class HealthService(health_pb2_grpc.HealthServicer):  # type: ignore[misc]
    """Unlike the library's servicer, it ends a Watch on SIGTERM, which would hold up the drain."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def _status(self, service: str) -> Any:
        if service in READINESS:
            return Health.SERVING if self._gateway.serving else Health.NOT_SERVING
        return Health.SERVING if service == LIVENESS else Health.SERVICE_UNKNOWN

    async def Check(self, request: Any, context: grpc.aio.ServicerContext[Any, Any]) -> Any:
        status = self._status(request.service)
        if status == Health.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return Health(status=status)

    async def Watch(self, request: Any, context: object) -> AsyncIterator[Any]:
        told = None
        while True:
            draining = self._gateway.draining.is_set()
            if (status := self._status(request.service)) != told:
                told = status
                yield Health(status=status)
            if draining:
                return
            await asyncio.sleep(WATCH_SECONDS)
