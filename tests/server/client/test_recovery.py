"""Clients outlast a server's restart, a fork and pickling."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest

from tests.server.service.harness import PATIENCE_SECONDS, on_loop, wait_until
from tsuyaku import AsyncClient, Client
from tsuyaku.client import ServerError, connection
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import ModelInfo, Translation, TranslationOptions
from tsuyaku.v1 import translation_pb2_grpc, wire

FORKING = """
import asyncio, multiprocessing, sys
from tsuyaku import AsyncClient, Client

def translate(text):
    return client.translate([text])[0].text

def translate_asynchronously(text):
    try:
        asyncio.run(asynchronous.translate([text]))
    except ValueError as error:
        return "before a fork" in str(error)

client, asynchronous = Client(sys.argv[1]), AsyncClient(sys.argv[1])
translate("a")
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map(translate, "bcd"))
print(translate("e"))
asyncio.run(asynchronous.translate(["f"]))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(translate_asynchronously, "g"))
"""

FORKING_DURING_A_CALL = """
import os, sys
from tsuyaku import Client
from tsuyaku.messages import TranslationOptions

client = Client(sys.argv[1])
client.submit(["wait"], TranslationOptions())
if not os.fork():
    try:
        client.translate(["a"])
    except ValueError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
os._exit(0)
"""


class Capitals(translation_pb2_grpc.TranslationServiceServicer):
    """A server that can stop abruptly, and start again on the same port."""

    def __init__(self):
        self.port, self.texts, self.stops_at = 0, [], None
        self.start()

    def start(self):
        self.server = grpc.server(ThreadPoolExecutor(1))
        translation_pb2_grpc.add_TranslationServiceServicer_to_server(self, self.server)
        self.port = self.server.add_insecure_port(f"127.0.0.1:{self.port}")
        self.address = f"127.0.0.1:{self.port}"
        self.server.start()

    def stop(self):
        self.server.stop(None).wait()

    def Translate(self, request, context):
        if "wait" in request.texts:
            wait_until(lambda: not context.is_active())
        if self.stops_at in request.texts:
            self.stops_at = None
            self.server.stop(None)
            wait_until(lambda: not context.is_active())
            return wire.encode_translations([])
        self.texts += request.texts
        return wire.encode_translations(Translation(text.upper()) for text in request.texts)

    def ListModels(self, request, context):
        return wire.encode_models([ModelInfo("capitals", (("en", "de"),), "cpu", "fp32")])


@pytest.fixture
def server():
    server = Capitals()
    yield server
    server.stop()


@contextmanager
def restarting(server, monkeypatch):
    """The server comes back only when gRPC's own retries have run out."""
    failed = connection.Attempts.failed
    restarts = []

    def restart(attempts, error):
        pause = failed(attempts, error)
        if not restarts:
            restarts.append(error)
            server.start()
        return pause

    monkeypatch.setattr(connection.Attempts, "failed", restart)
    yield
    assert restarts


def test_a_file_is_finished_after_a_restart_and_no_answered_text_is_sent_again(
    server, tmp_path, monkeypatch
):
    lines = [f"line {number}" for number in range(3000)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    server.stops_at = lines[-1]
    with Client(server.address) as client, restarting(server, monkeypatch):
        client.translate_file(tmp_path / "a.txt", tmp_path / "b.txt", split_sentences=False)
    assert (tmp_path / "b.txt").read_text() == "\n".join(lines).upper()
    assert server.texts.count(lines[0]) == 1


def test_the_asynchronous_client_waits_for_a_restart(server, tmp_path, monkeypatch):
    async def use():
        async with AsyncClient(server.address) as client:
            await client.translate_file(tmp_path / "a.md", tmp_path / "b.md")

    (tmp_path / "a.md").write_text("# door\n")
    server.stops_at = "door"
    with restarting(server, monkeypatch):
        on_loop(use()).result(PATIENCE_SECONDS)
    assert (tmp_path / "b.md").read_text() == "# DOOR\n"


def test_a_server_that_stays_away_is_reported(server):
    with Client(server.address, reconnect_timeout=0.3) as client:
        client.list_models()
        server.stop()
        future = client.submit(["a"], TranslationOptions())
        with pytest.raises(ServerError, match="UNAVAILABLE"):
            client.translate(["a"])
        assert isinstance(future.exception(PATIENCE_SECONDS), ServerError)


def test_a_pickled_client_has_its_own_connection(server):
    with Client(server.address) as client:
        client.translate(["a"])
        copy = pickle.loads(pickle.dumps(client))
    with copy:
        assert copy.translate(["b"]) == [Translation("B")]
    with pytest.raises(InvalidRequestError, match="closed"):
        client.translate(["c"])


def test_a_client_works_on_both_sides_of_a_fork(server):
    command = [sys.executable, "-c", FORKING, server.address]
    output = subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS)
    assert output.split() == ["B", "C", "D", "E", "True"]


def test_a_child_forked_during_a_call_gets_an_error(server):
    command = [sys.executable, "-c", FORKING_DURING_A_CALL, server.address]
    output = subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS)
    assert "forked while a call was under way" in output
