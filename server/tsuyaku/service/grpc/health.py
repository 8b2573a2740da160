"""gRPC's standard health service, read from the gateway's present state.

Unlike the library's servicer, it ends a Watch on SIGTERM, which would hold up the drain. It needs
no key, so it bounds what a caller can make it hold.
"""

import asyncio
from typing import Any

import grpc
from grpc_health.v1 import health_pb2

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.calls import drop_tracebacks
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc.api import SERVICE_NAME, Context, abort
from tsuyaku.service.grpc.parsing import read_request
from tsuyaku.service.statuses import CallError

Health = health_pb2.HealthCheckResponse

READINESS = ("", SERVICE_NAME)
LIVENESS = "liveness"  # SERVING whenever the event loop runs: while loading and draining too
WATCH_SECONDS = 0.1
MAX_NAME_CHARACTERS = 100  # more than any of ours


class HealthService:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._watchers = 0
        self._next_change: asyncio.Task[None] | None = None  # one poll serves every watcher

    def add_to(self, server: grpc.aio.Server) -> None:
        # As streams, so that a request is read under the limits on uploads.
        encode = Health.SerializeToString
        handlers: dict[str, Any] = {
            "Check": grpc.stream_unary_rpc_method_handler(self._check, response_serializer=encode),
            "Watch": grpc.stream_stream_rpc_method_handler(self._watch, response_serializer=encode),
        }
        name = health_pb2.DESCRIPTOR.services_by_name["Health"].full_name
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])

    async def _check(self, _: object, context: Context) -> Any:
        status = self._status(await self._read_service(context))
        if status == Health.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return Health(status=status)

    async def _watch(self, _: object, context: Context) -> None:
        service = await self._read_service(context)
        if self._watchers >= self._gateway.settings.max_connections:
            await abort(context, self._gateway.admission.busy("max_connections"))
        self._watchers += 1
        try:
            told = None
            while True:
                if (status := self._status(service)) != told:
                    told = status
                    await context.write(Health(status=status))
                elif self._gateway.draining.is_set():
                    return
                else:
                    if not self._next_change or self._next_change.done():
                        self._next_change = asyncio.create_task(self._poll(self._gateway.serving))
                    await asyncio.shield(self._next_change)
        finally:
            self._watchers -= 1

    async def _poll(self, serving: bool) -> None:
        gateway = self._gateway
        while self._watchers and gateway.serving == serving and not gateway.draining.is_set():
            await asyncio.sleep(WATCH_SECONDS)

    async def _read_service(self, context: Context) -> str:
        gateway, kind = self._gateway, health_pb2.HealthCheckRequest
        try:
            request = await read_request(
                gateway, kind, context, gateway.admission.anonymous_uploads
            )
        except TsuyakuError as error:
            drop_tracebacks(error)
            await abort(context, CallError.of(error))
        return request.service[:MAX_NAME_CHARACTERS]

    def _status(self, service: str) -> Any:
        if service in READINESS:
            return Health.SERVING if self._gateway.serving else Health.NOT_SERVING
        return Health.SERVING if service == LIVENESS else Health.SERVICE_UNKNOWN
