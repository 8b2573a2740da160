"""The gRPC methods: a message's bytes in, a call to the gateway, a message's bytes out."""

from collections.abc import AsyncIterable, Awaitable, Callable
from functools import partial
from itertools import count
from typing import Any, NoReturn, TypeVar, cast

import grpc
from grpc_health.v1.health import SERVICE_NAME as HEALTH_SERVICE
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from tsuyaku.concurrency.threads import run_text_work
from tsuyaku.errors import InvalidRequestError
from tsuyaku.service.calls import REQUEST_ID_HEADER, Call
from tsuyaku.service.gateway import Gateway
from tsuyaku.service.grpc import responses
from tsuyaku.service.grpc.parsing import Request, parse, read_request
from tsuyaku.service.grpc.streams import Stream
from tsuyaku.service.processes.documents import DocumentRequest
from tsuyaku.service.statuses import CallError
from tsuyaku.service.uploads import SMALL_BYTES
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire

T = TypeVar("T")
Context = grpc.aio.ServicerContext[Any, Any]

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["TranslationService"].full_name


async def _serve_call(
    gateway: Gateway,
    method: str,
    context: Context,
    respond: Callable[[Call, Context], Awaitable[T]],
) -> T:
    call = Call(method, dict(cast(Any, context.invocation_metadata())))
    # In the trailers, since gRPC does not retry a call once it has had a header.
    trailers = ((REQUEST_ID_HEADER, call.id),)
    context.set_trailing_metadata(trailers)
    try:
        with gateway.bookkeeper.recording(call):
            gateway.bookkeeper.authenticate(call)
            return await respond(call, context)
    except BaseException as error:
        call.end()
        if not isinstance(error, CallError):
            raise
        await abort(context, error, *trailers)


async def abort(context: Context, error: CallError, *trailers: tuple[str, str]) -> NoReturn:
    status = error.grpc_status
    await context.abort(status.code, status.details, (*trailers, *status.trailing_metadata))


def _end_once_sent(call: Call, response: bytes, context: Context) -> None:
    """A small response ends the call now, so that its caller's next call finds the room."""
    if len(response) <= SMALL_BYTES:
        call.end()
    else:
        context.add_done_callback(cast(Any, call.end))


class TranslationService:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def handlers(self) -> dict[str, Any]:
        unary: dict[str, tuple[Any, Any]] = {
            "Translate": (pb.TranslateRequest, self._translate),
            "TranslateDocument": (pb.TranslateDocumentRequest, self._translate_document),
            "Detect": (pb.DetectRequest, self._detect),
            "Score": (pb.ScoreRequest, self._score),
            "ListModels": (pb.ListModelsRequest, self._list_models),
        }
        handlers = {name: self._unary_handler(name, *parts) for name, parts in unary.items()}
        return handlers | {"TranslateStream": grpc.stream_stream_rpc_method_handler(self._stream)}

    def _unary_handler(
        self, method: str, kind: type[Request], answer: Callable[[Call, Request], Awaitable[bytes]]
    ) -> Any:
        gateway = self._gateway

        async def respond(call: Call, context: Context) -> bytes:
            request = await read_request(gateway, kind, context, gateway.admission.uploads)
            response = await answer(call, request)
            _end_once_sent(call, response, context)
            return response

        async def handle(_: object, context: Context) -> bytes:
            if method == "Translate" and (refusal := gateway.shed(method)):
                await abort(context, refusal)
            return await _serve_call(gateway, method, context, respond)

        # On the wire a unary call is a stream of one message. Served as one, it can be refused
        # before that message is read.
        return grpc.stream_unary_rpc_method_handler(handle)

    def _translate(self, call: Call, request: pb.TranslateRequest) -> Awaitable[bytes]:
        options = wire.decode_options(request)
        return self._gateway.translate(call, request.texts, options, responses.translations)

    async def _translate_document(self, call: Call, request: pb.TranslateDocumentRequest) -> bytes:
        if request.options.texts or request.options.format:
            raise InvalidRequestError("the options of a document take no texts and no format")
        document = DocumentRequest(
            data=request.content,
            name=request.name or "the document",
            format=request.format or None,
            encoding=request.encoding or None,
            columns=list(request.columns),
            exclude=list(request.exclude),
            existing=request.existing or None,
        )
        if not (request.name or request.format):
            raise InvalidRequestError("a document needs a name or a format")
        options = wire.decode_options(request.options)
        content, warnings = await self._gateway.translate_document(call, document, options)
        return await run_text_work(responses.document, content, warnings, size=len(content))

    def _detect(self, call: Call, request: pb.DetectRequest) -> Awaitable[bytes]:
        return self._gateway.detect(call, request.texts, responses.detections)

    def _score(self, call: Call, request: pb.ScoreRequest) -> Awaitable[bytes]:
        options = wire.decode_options(request)
        return self._gateway.score(
            call, request.sources, request.targets, options, responses.scores
        )

    async def _list_models(self, call: Call, _: pb.ListModelsRequest) -> bytes:
        inventory = await self._gateway.inventory(call)
        return wire.encode_models(inventory.models).SerializeToString()

    async def _stream(self, messages: AsyncIterable[bytes], context: Context) -> None:
        gateway, numbers = self._gateway, count()

        def begin_call(stream: Call) -> Call:
            call = Call("TranslateStream.message", stream.headers, stream=stream)
            call.id = f"{stream.id}.{next(numbers)}"
            return call

        async def respond(call: Call, context: Context) -> None:
            with gateway.admission.stream():
                stream = Stream(gateway, partial(begin_call, call), self._answer_message)
                await stream.run(messages, context.write)

        await _serve_call(gateway, "TranslateStream", context, respond)

    async def _answer_message(self, call: Call, data: bytes) -> bytes:
        gateway = self._gateway
        try:
            with gateway.bookkeeper.recording(call):
                request = (await parse(gateway, pb.TranslateStreamRequest, data)).request
                options = wire.decode_options(request)
                response = await gateway.translate(call, request.texts, options, responses.streamed)
        except CallError as error:
            status = pb.Error(code=error.code.value[0], message=str(error))
            response = pb.TranslateStreamResponse(error=status).SerializeToString()
        if len(response) <= SMALL_BYTES:  # the stream's window bounds these while they wait
            call.end()
        return response


class ReflectionService:
    """The library's, behind the API keys."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        services = [SERVICE_NAME, HEALTH_SERVICE, reflection.SERVICE_NAME]
        self._servicer = reflection.aio.ReflectionServicer(services)

    async def ServerReflectionInfo(self, requests: AsyncIterable[Any], context: Context) -> None:
        async def respond(_: Call, context: Context) -> None:
            with self._gateway.admission.stream():
                async for response in self._servicer.ServerReflectionInfo(requests, context):
                    await context.write(response)

        await _serve_call(self._gateway, "ServerReflectionInfo", context, respond)


def add_services(gateway: Gateway, server: grpc.aio.Server) -> None:
    handlers = TranslationService(gateway).handlers()
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)])
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(ReflectionService(gateway), server)
