"""Real servers inside the test process, around a real model whose work a test can hold up."""

import asyncio
import json
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.server.text.fakes import shouting
from tsuyaku import Client, Translator
from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.engine.scheduling.scheduler import EngineStatistics
from tsuyaku.loading.model import open_model, store_model
from tsuyaku.service.lifecycle import Server
from tsuyaku.service.settings import ServerSettings
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

PATIENCE_SECONDS = 60
MODEL_NAMES = ["first", "second", "third"]  # of the loaders' models
TEXTS = ["The door.", "", "The dog. The cat.", "  ", "Good morning"]


class HoldingEngine:
    """A real engine, but for sentences that start with "hold" or "echo", which it copies.

    It answers the first kind only at `release`. The request around it is a real one.
    """

    def __init__(self, model):
        self._real, self._vocabulary = model.engine, model.source_vocabulary
        self.held = []  # pairs of a future and its result
        self.echoed = 0

    def __getattr__(self, name):
        return getattr(self._real, name)

    def submit(self, jobs, progress=None, caller=None):
        word = self._vocabulary.decode(jobs[0].source[:8]).lower()[:4] if jobs else ""
        if word not in ("hold", "echo"):
            return self._real.submit(jobs, progress, caller)
        future, copies = Future(), [[_copy(job)] for job in jobs]
        if word == "hold":
            self.held.append((future, copies))
        else:
            self.echoed += 1
            future.set_result(copies)
        return future

    def release(self):
        while self.held:
            future, result = self.held.pop()
            if future.set_running_or_notify_cancel():
                future.set_result(result)


def _copy(job):
    tokens = list(job.source[:-1])
    attention = np.eye(len(tokens), len(job.source)) if job.options.attention else None
    return Hypothesis(tokens, -0.01, -0.01, True, attention)


def open_holding(source):
    model = open_model(source, threads=1)
    return replace(model, engine=HoldingEngine(model))


def load_shouting():
    """A model of English and German, both ways, that writes capitals."""
    model = shouting(pairs=(("en", "de"), ("de", "en"))).models[0]
    model.engine.healthy, model.engine.statistics = True, EngineStatistics
    return model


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
    def __init__(self, server, models):
        self.server = server
        self._models = models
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
        """In this process, over the server's own models."""
        return Translator(list(self._models.values()))

    @property
    def engine(self):
        return self._models[MODEL_NAMES[0]].engine

    def hold(self, text="hold"):
        """A call that the server has accepted and cannot finish before `engine.release`."""
        before = len(self.engine.held)
        call = self.stub.Translate.future(pb.TranslateRequest(texts=[text]))
        wait_until(lambda: len(self.engine.held) > before)
        return call

    def reload(self):
        _loop().call_soon_threadsafe(self.server.reload)

    def stop(self):
        _loop().call_soon_threadsafe(self.server.stop)

    def metric(self, name, **labels):
        return metric(self.url, name, **labels)


@contextmanager
def serving(*loaders, wait=True, **settings):
    """Each loader returns an open model. With none, the server opens those of `model`."""
    models = {}

    def store(source, name, **_):
        models[name] = replace(loaders[MODEL_NAMES.index(source)](), name=name)
        return models[name]

    async def build():
        defaults = {"port": 0, "http_port": 0, "workers": 1, "model": MODEL_NAMES[: len(loaders)]}
        return Server(ServerSettings(**defaults | settings), store if loaders else store_model)

    local = LocalServer(on_loop(build()).result(), models)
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
