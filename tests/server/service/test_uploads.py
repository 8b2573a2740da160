import queue
import socket
from contextlib import ExitStack

import pytest
from grpc import StatusCode

from tests.server.service.harness import PATIENCE_SECONDS, fetch, health, refusal, wait_until
from tsuyaku.service.grpc.api import SERVICE_NAME


@pytest.fixture
def connect():
    def connect(server, data=b""):
        host, _, port = server.addresses["http"].rpartition(":")
        connection = stack.enter_context(socket.create_connection((host, port), PATIENCE_SECONDS))
        connection.sendall(data)
        return connection

    with ExitStack() as stack:
        yield connect


def head(size):
    return f"POST /translate HTTP/1.1\r\nhost: x\r\ncontent-length: {size}\r\n\r\n".encode()


def test_stalled_bodies_with_no_key_give_way_to_one_that_arrives(start, connect):
    server = start(api_key=["secret"], max_message_bytes=100_000)
    budget, stalled = server.gateway.admission.anonymous_uploads, []
    for count in (1, 2):
        stalled.append(connect(server, head(100_000) + b"a" * 99_000))
        wait_until(lambda count=count: budget.bytes == count * 99_000)

    body = {"q": "echo" + "." * 20_000, "api_key": "secret"}
    assert fetch(f"{server.url}/translate", body).status == 200
    assert stalled[0].recv(12) == b"HTTP/1.1 429"
    assert budget.bytes == 99_000


def test_slow_grpc_messages_are_bounded_in_number_and_in_time(start, monkeypatch):
    monkeypatch.setattr("tsuyaku.service.uploads.CHECK_SECONDS", 0.001)
    never = queue.Queue()
    server = start()
    method = server.channel.stream_unary(f"/{SERVICE_NAME}/Translate")
    calls = [method.future(iter(never.get, None)) for _ in range(24)]
    wait_until(lambda: sum(call.done() for call in calls) == 8)
    assert {call.code() for call in calls if call.done()} == {StatusCode.RESOURCE_EXHAUSTED}
    for call in calls:
        call.cancel()
    wait_until(lambda: server.gateway.admission.uploads.bytes == 0)

    method = start(max_transfer_seconds=0.1).channel.stream_unary(f"/{SERVICE_NAME}/Translate")
    assert "did not arrive" in refusal(method, iter(never.get, None)).details()
    for _ in range(25):
        never.put(None)


def test_health_needs_no_key_and_holds_little(start, monkeypatch):
    monkeypatch.setattr("tsuyaku.service.uploads.CHECK_SECONDS", 0.001)
    server, never = start(max_connections=4), queue.Queue()
    check = server.channel.stream_unary("/grpc.health.v1.Health/Check")
    stalled = [check.future(iter(never.get, None)) for _ in range(5)]
    wait_until(lambda: sum(call.done() for call in stalled) == 3)
    for call in stalled:
        call.cancel()
        never.put(None)

    monkeypatch.undo()
    watch = server.channel.unary_stream("/grpc.health.v1.Health/Watch")
    watches = [watch(b"") for _ in range(4)]
    assert all(map(next, watches))
    assert watch(b"").code() == StatusCode.RESOURCE_EXHAUSTED
    assert health(server.address) == "SERVING"


@pytest.mark.parametrize("data", [b"", b"GET /hea", head(10) + b"q="])
def test_a_connection_that_keeps_the_server_waiting_is_closed(start, connect, data):
    connection = connect(start(max_transfer_seconds=0.1), data)
    with pytest.raises((ConnectionError, EOFError)):
        while connection.recv(4096):
            pass
        raise EOFError


def test_at_the_cap_the_longest_idle_connection_goes_and_a_busy_one_stays(start, connect):
    server = start(max_connections=3)
    busy = connect(server, head(6) + b"q=hold")
    wait_until(lambda: server.engine.held)
    oldest, newer = connect(server), connect(server)
    assert fetch(f"{server.url}/health").status == 200
    assert oldest.recv(1) == b""

    newer.sendall(head(6) + b"q=echo")
    server.engine.release()
    assert [each.recv(12) for each in (busy, newer)] == [b"HTTP/1.1 200"] * 2
