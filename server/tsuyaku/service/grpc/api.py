"""The gRPC methods: protocol buffers in, a call to the gateway, protocol buffers out."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from typing import Any, cast

import grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from tsuyaku.service.calls import REQUEST_ID_HEADER, Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc.streams import Stream
from tsuyaku.service.statuses import CallError
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import translation_pb2_grpc, wire

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["TranslationService"].full_name


@asynccontextmanager
async def _handling(gateway: Gateway, method: str, context: Context) -> AsyncIterator[Call]:
    call = Call(method, dict(cast(Any, context.invocation_metadata())))
    # In the trailers, since gRPC does not retry a call once it has had a header.
    trailers = ((REQUEST_ID_HEADER, call.id),)
    context.set_trailing_metadata(trailers)
    try:
        with gateway.bookkeeper.recording(call):
            gateway.bookkeeper.authenticate(call)
            yield call
    except CallError as error:
        await _abort(context, error, *trailers)


async def _abort(context: Context, error: CallError, *trailers: tuple[str, str]) -> None:
    status = error.grpc_status
    await context.abort(status.code, status.details, (*trailers, *status.trailing_metadata))


class TranslationService:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        if refusal := self._gateway.shed("Translate"):
            await _abort(context, refusal)
        async with _handling(self._gateway, "Translate", context) as call:
            return await self._translate(call, request)

    async def TranslateStream(
        self, messages: AsyncIterable[pb.TranslateStreamRequest], context: Context
    ) -> None:
        async with _handling(self._gateway, "TranslateStream", context) as call:
            numbers = count()

            async def answer(request: pb.TranslateRequest) -> pb.TranslateStreamResponse:
                part = Call("TranslateStream.message", call.headers, stream=call)
                part.id = f"{call.id}.{next(numbers)}"
                try:
                    with self._gateway.bookkeeper.recording(part):
                        response = await self._translate(part, request)
                except CallError as error:
                    status = pb.Error(code=error.code.value[0], message=str(error))
                    return pb.TranslateStreamResponse(error=status)
                return pb.TranslateStreamResponse(response=response)

            with self._gateway.admission.stream():
                await Stream(self._gateway, answer).run(messages, context.write)

    async def Score(self, request: pb.ScoreRequest, context: Context) -> pb.ScoreResponse:
        async with _handling(self._gateway, "Score", context) as call:
            options, model = wire.decode_options(request), request.model or None
            return await self._gateway.score(
                call, request.sources, request.targets, options, model, wire.encode_scores
            )

    async def TranslateDocument(self, _: object, context: Context) -> None:
        await context.abort(grpc.StatusCode.UNIMPLEMENTED)

    Detect = TranslateDocument

    async def ListModels(self, _: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        async with _handling(self._gateway, "ListModels", context):
            return wire.encode_models(await self._gateway.list_models())

    async def _translate(self, call: Call, request: pb.TranslateRequest) -> pb.TranslateResponse:
        options, model = wire.decode_options(request), request.model or None
        response = await self._gateway.translate(
            call, request.texts, options, model, lambda found, _: wire.encode_translations(found)
        )
        response.model = call.facts["model"]
        return response


class ReflectionService:
    """The library's, behind the API keys."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        services = [SERVICE_NAME, HEALTH_SERVICE, reflection.SERVICE_NAME]
        self._servicer = reflection.aio.ReflectionServicer(services)

    async def ServerReflectionInfo(self, requests: AsyncIterable[Any], context: Context) -> None:
        async with _handling(self._gateway, "ServerReflectionInfo", context):
            async for response in self._servicer.ServerReflectionInfo(requests, context):
                await context.write(response)


def add_services(gateway: Gateway, server: grpc.aio.Server) -> None:
    translation_pb2_grpc.add_TranslationServiceServicer_to_server(
        TranslationService(gateway), server
    )
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(ReflectionService(gateway), server)
