"""Callers that ask too much of a server, for tests and benchmarks. Each is a context manager.

Entering one starts its requests, and leaving it cancels them or closes their connections. `scale`
is 1 for a server with the default limits, and less for one whose limits are that much lower.
"""

import io
import json
import socket
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

import grpc

from tests.support.server_process import ServerProcess
from tsuyaku.v1 import translation_pb2 as pb

KEY = "secret"  # the server's
MESSAGE_BYTES = 16 * 2**20
Caller = AbstractContextManager[None]

HEAVY_CALLERS: dict[str, Callable[[ServerProcess, float], Caller]] = {}


def _caller(function: Callable[[ServerProcess, float], Caller]) -> Any:
    HEAVY_CALLERS[function.__name__] = function
    return function


@contextmanager
def _grpc_calls(
    server: ServerProcess, request: Any, count: int = 1, method: str = "Translate"
) -> Iterator[None]:
    """The responses are never read. Bytes are sent as they are."""
    data = request if isinstance(request, bytes) else request.SerializeToString()
    options = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(server.address, options) as channel:
        send = channel.unary_stream(f"/tsuyaku.v1.TranslationService/{method}")
        calls = [send(data, metadata=[("x-api-key", KEY)]) for _ in range(count)]
        yield
        for call in calls:
            call.cancel()


@contextmanager
def _connections(address: str, data: bytes, count: int) -> Iterator[None]:
    """Each sends the same bytes, and reads nothing."""
    host, _, port = address.rpartition(":")
    with ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(60)
            connection.connect((host, int(port)))
            with suppress(ConnectionError):  # the server need not take it all
                connection.sendall(data)
        yield


def _posts(
    server: ServerProcess,
    body: bytes,
    count: int,
    key: str | None = KEY,
    missing_bytes: int = 0,
    kind: str = "application/json",
) -> Caller:
    lines = ["POST /translate HTTP/1.1", "host: localhost", f"content-type: {kind}"]
    lines += [f"content-length: {len(body) + missing_bytes}", *[f"x-api-key: {key}"] * bool(key)]
    head = "\r\n".join([*lines, "", ""]).encode()
    return _connections(server.addresses["http"], head + body, count)


def _repeated(part: bytes, scale: float) -> bytes:
    """Nearly as much as a message may hold."""
    return part * ((int(MESSAGE_BYTES * scale) - 200) // len(part))


@_caller
def overlapping_glossary_terms(server: ServerProcess, scale: float) -> Caller:
    glossary = {"猫" * length: "cat" for length in range(1, 201)}
    request = pb.TranslateRequest(texts=["猫" * int(100_000 * scale)], glossary=glossary)
    return _grpc_calls(server, request, count=4)


@_caller
def case_variants_of_one_term(server: ServerProcess, scale: float) -> Caller:
    word = "responsibilities"
    variants = (
        "".join(letter.upper() if bits >> i & 1 else letter for i, letter in enumerate(word))
        for bits in range(int(10_000 * scale))
    )
    text = f"{word} " * int(40_000 * scale)
    request = pb.TranslateRequest(texts=[text], glossary=dict.fromkeys(variants, "Pflichten"))
    return _grpc_calls(server, request, count=4)


@_caller
def long_glossary_targets(server: ServerProcess, scale: float) -> Caller:
    text = "猫が好きです。猫猫。" * int(1000 * scale)
    request = pb.TranslateRequest(texts=[text], glossary={"猫": "🐈" * 200}, alternatives=15)
    return _grpc_calls(server, request)


@_caller
def many_empty_tags(server: ServerProcess, scale: float) -> Caller:
    text = "猫" + "<b></b>" * int(141_000 * scale) + "が好きです。"
    return _grpc_calls(server, pb.TranslateRequest(texts=[text], format="html"))


@_caller
def a_long_text(server: ServerProcess, scale: float) -> Caller:
    text = "".join(f"{number}匹の猫が好きです。" for number in range(100_000))
    return _grpc_calls(server, pb.TranslateRequest(texts=[text[: int(990_000 * scale)]]))


@_caller
def unread_http_responses(server: ServerProcess, scale: float) -> Caller:
    body = {"q": "The dog. 猫が好きです。" + "\n" * int(900_000 * scale), "alternatives": 15}
    return _posts(server, json.dumps(body).encode(), count=40)


@_caller
def unread_grpc_responses(server: ServerProcess, scale: float) -> Caller:
    text = "The dog. 猫が好きです。" + " " * int(900_000 * scale)
    return _grpc_calls(server, pb.TranslateRequest(texts=[text], alternatives=15), count=40)


@_caller
def stalled_uploads_with_a_wrong_key(server: ServerProcess, scale: float) -> Caller:
    return _posts(server, _repeated(b"a", scale), count=100, key="wrong", missing_bytes=1)


@_caller
def stalled_uploads_with_no_key(server: ServerProcess, scale: float) -> Caller:
    return _posts(server, _repeated(b"a", scale), count=100, key=None, missing_bytes=1)


@_caller
def stalled_uploads_with_the_key(server: ServerProcess, scale: float) -> Caller:
    return _posts(server, _repeated(b"a", scale), count=100, missing_bytes=1)


@_caller
def json_of_empty_lists(server: ServerProcess, scale: float) -> Caller:
    return _posts(server, b'{"q": [' + _repeated(b"[],", scale) + b"[]]}", count=4, key=None)


@_caller
def form_of_escapes(server: ServerProcess, scale: float) -> Caller:
    kind = "application/x-www-form-urlencoded"
    return _posts(server, b"q=" + _repeated(b"%41", scale), count=4, key=None, kind=kind)


@_caller
def multipart_of_near_boundaries(server: ServerProcess, scale: float) -> Caller:
    body = b'--x\r\ncontent-disposition: form-data; name="q"\r\n\r\n' + _repeated(
        b"\r\n--xy", scale
    )
    return _posts(server, body, count=4, key=None, kind="multipart/form-data; boundary=x")


@_caller
def protobuf_of_empty_texts(server: ServerProcess, scale: float) -> Caller:
    return _grpc_calls(server, _repeated(b"\n\0", scale), count=8)


@_caller
def idle_http_connections(server: ServerProcess, scale: float) -> Caller:
    return _connections(server.addresses["http"], b"", count=max(400, int(1100 * scale)))


@_caller
def a_document_that_is_slow_to_parse(server: ServerProcess, scale: float) -> Caller:
    request = pb.TranslateDocumentRequest(content=_repeated(b"- [1]\n", scale), name="slow.yaml")
    return _grpc_calls(server, request, method="TranslateDocument")


@_caller
def a_zip_bomb(server: ServerProcess, scale: float) -> Caller:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b"<a/>" * int(50_000_000 * scale))
    request = pb.TranslateDocumentRequest(content=content.getvalue(), name="bomb.docx")
    return _grpc_calls(server, request, method="TranslateDocument")
