"""Real servers inside the test process, around a real translator whose work a test can hold up."""

import asyncio
import json
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tsuyaku import Client, Translator
from tsuyaku.messages import Translation
from tsuyaku.service.lifecycle import Server
from tsuyaku.service.models.local import LocalModels
from tsuyaku.service.settings import ServerSettings
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

PATIENCE_SECONDS = 60
MODEL_NAMES = ["first", "second", "third"]  # of the loaders' models
TEXTS = ["The door.", "", "The dog. The cat.", "  ", "Good morning"]


class ScriptedFuture(Future):
    """A result that a test sets itself, in place of a Translator's."""

    def on_end(self, callback):
        self.add_done_callback(lambda _: callback())


class ScriptedTranslator(Translator):
    """Keeps a request that starts with "hold" until `release`, and returns one with "echo"."""

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.held = []
        self.echoed = 0

    def submit(self, texts, options, *arguments, **keywords):
        if not (texts and texts[0].startswith(("hold", "echo"))):
            return super().submit(texts, options, *arguments, **keywords)
        future = ScriptedFuture()
        if texts[0].startswith("hold"):
            self.held.append((future, texts))
        else:
            self.echoed += 1
            future.set_result([Translation(text) for text in texts])
        return future

    def release(self):
        while self.held:
            future, texts = self.held.pop()
            if future.set_running_or_notify_cancel():
                future.set_result([Translation(text) for text in texts])


def _models_from(loaders):
    """Each loader returns a Translator. The server gets its model, under one of the same class."""

    class LoadedModels(LocalModels):
        def open_model(self, source):
            loaded = loaders[MODEL_NAMES.index(source)]()
            self.kind = type(loaded)
            return loaded.models[0]

        def build_translator(self, models):
            return self.kind(models)

    return LoadedModels


@cache
def _loop():
    """One loop for every server and asynchronous client, since grpc.aio wants one a process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def on_loop(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


class LocalServer:
    def __init__(self, server):
        self.server = server
        self.gateway = server.gateway
        self.addresses = {name: each.address for name, each in server.listeners.items()}
        self.address = self.addresses["grpc"]
        self.url = f"http://{self.addresses['http']}"
        self.running = on_loop(server.run())
        self.channel = grpc.insecure_channel(self.address)
        self.stub = TranslationServiceStub(self.channel)
        self.client = Client(self.address, timeout=PATIENCE_SECONDS, reconnect_timeout=0)

    @property
    def translator(self):
        return self.gateway.models.backend.translator

    def hold(self, text="hold"):
        """A call that the server has accepted and cannot finish before `translator.release`."""
        before = len(self.translator.held)
        call = self.stub.Translate.future(pb.TranslateRequest(texts=[text]))
        wait_until(lambda: len(self.translator.held) > before)
        return call

    def reload(self):
        _loop().call_soon_threadsafe(self.server.reload)

    def stop(self):
        _loop().call_soon_threadsafe(self.server.stop)

    def metric(self, name, **labels):
        return metric(self.url, name, **labels)


@contextmanager
def serving(*loaders, wait=True, **settings):
    async def build():
        defaults = {"port": 0, "http_port": 0, "workers": 1, "model": MODEL_NAMES[: len(loaders)]}
        models = _models_from(loaders) if loaders else LocalModels
        return Server(ServerSettings(**defaults | settings), models)

    local = LocalServer(on_loop(build()).result())
    try:
        if wait:
            wait_until(lambda: local.gateway.serving or local.running.done())
        yield local
    finally:
        local.client.close()
        local.channel.close()
        local.stop()
        local.running.exception(PATIENCE_SECONDS)


def fetch(url, body=None, headers=None, context=None, method=None):
    """The response, whatever its status, with `text`. A dict is sent as JSON."""
    if isinstance(body, dict):
        body = json.dumps(body).encode()
        headers = {"content-type": "application/json", **(headers or {})}
    request = urllib.request.Request(url, body, headers or {}, method=method)
    try:
        response = urllib.request.urlopen(request, timeout=PATIENCE_SECONDS, context=context)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        response.content = response.read()
    response.text = response.content.decode(errors="replace")
    response.json = lambda: json.loads(response.text)
    return response


def metric(url, name, headers=None, **labels):
    families = text_string_to_metric_families(fetch(f"{url}/metrics", headers=headers).text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def multipart(file=None, **fields):
    """The body and headers of a form, for `fetch`. `file` is a name and its bytes."""
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts += [(f'name="file"; filename="{file[0]}"', file[1])] if file else []
    body = b"".join(
        f"--edge\r\ncontent-disposition: form-data; {names}\r\n\r\n".encode() + data + b"\r\n"
        for names, data in parts
    )
    return body + b"--edge--\r\n", {"content-type": "multipart/form-data; boundary=edge"}


def health(address, service=""):
    with grpc.insecure_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        stub = health_pb2_grpc.HealthStub(channel)
        status = stub.Check(request, timeout=PATIENCE_SECONDS, wait_for_ready=True).status
    return health_pb2.HealthCheckResponse.ServingStatus.Name(status)


def refusal(method, request, **keywords):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, timeout=PATIENCE_SECONDS, **keywords)
    return caught.value


def messages(*texts, **fields):
    for text in texts:
        yield pb.TranslateStreamRequest(request=pb.TranslateRequest(texts=[text], **fields))
