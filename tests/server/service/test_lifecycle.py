import queue
import threading

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.server.service.harness import fetch, health, messages, wait_until
from tsuyaku.errors import EngineError, ModelError, TsuyakuError
from tsuyaku.v1 import translation_pb2 as pb


def test_it_is_not_serving_until_warm_and_early_calls_wait(start, load):
    warm = threading.Event()
    server = start(lambda: warm.wait() and load(), wait=False)
    assert health(server.address) == "NOT_SERVING"
    assert health(server.address, "liveness") == "SERVING"
    assert fetch(f"{server.url}/health").status == 503
    early = server.stub.Translate.future(pb.TranslateRequest(texts=["echo"]))
    wait_until(lambda: server.gateway.admission.requests)

    warm.set()
    assert early.result().translations[0].text == "echo"
    assert health(server.address, "tsuyaku.v1.TranslationService") == "SERVING"
    assert fetch(f"{server.url}/health").status == 200


def test_it_can_stop_while_loading(start):
    never = threading.Event()
    server = start(never.wait, wait=False)
    server.stop()
    server.running.result(30)


def test_a_model_that_does_not_load_ends_the_server(start):
    def fail():
        raise ModelError("truncated")

    with pytest.raises(ModelError, match="truncated"):
        start(fail).running.result(30)


def test_a_failed_step_fails_only_its_own_request(start):
    server = start()
    failing, other = server.hold(), server.hold()
    server.engine.held.pop(0)[0].set_exception(EngineError("the step failed"))
    assert (failing.code(), failing.details()) == (StatusCode.INTERNAL, "the step failed")
    server.engine.release()
    assert other.code() == StatusCode.OK
    assert health(server.address) == "SERVING"


def test_a_dead_engine_ends_the_server(start):
    server = start()
    server.engine.close()
    with pytest.raises(EngineError):
        server.running.result(30)


def test_a_drain_answers_what_was_accepted_and_ends_idle_streams(start):
    server = start(health_port=0)
    call = server.hold()
    outbox = queue.Queue()
    outbox.put(*messages("hold"))
    stream = server.stub.TranslateStream(iter(outbox.get, None))
    watch = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    wait_until(lambda: len(server.engine.held) == 2)

    server.stop()
    assert [change.status for change in watch] == [health_pb2.HealthCheckResponse.NOT_SERVING]
    assert health(server.addresses["health"]) == "NOT_SERVING"
    server.engine.release()
    assert call.code() == StatusCode.OK
    assert next(stream).response.translations[0].text == "hold"
    assert stream.code() == StatusCode.UNAVAILABLE
    server.running.result(30)
    outbox.put(None)


def test_a_drain_has_an_end(start):
    server = start(drain_seconds=0.1)
    call = server.hold()
    server.stop()
    assert call.code() == StatusCode.UNAVAILABLE
    server.running.result(30)


def test_a_reload_closes_the_old_model_after_its_last_request(start):
    server = start()
    old, call = server.engine, server.hold()
    server.reload()
    wait_until(lambda: server.metric("tsuyaku_reloads_total", result="ok") == 1)
    assert server.client.translate(["echo"])
    assert (old.echoed, old.healthy) == (0, True)

    old.release()
    assert call.code() == StatusCode.OK
    wait_until(lambda: not old.healthy)


def test_an_old_connection_is_retired_without_failing_its_calls(start):
    server = start(max_connection_age_seconds=1)
    call = server.hold()
    states = []
    server.channel.subscribe(states.append)
    wait_until(lambda: grpc.ChannelConnectivity.IDLE in states)
    server.channel.unsubscribe(states.append)
    server.engine.release()
    assert call.code() == StatusCode.OK


@pytest.mark.parametrize("listener", ["grpc", "http"])
def test_a_port_in_use_is_an_error(server, start, listener):
    port = int(server.addresses[listener].rpartition(":")[2])
    with pytest.raises(TsuyakuError, match=f"127.0.0.1:{port}: Address already in use"):
        start(health_port=port)


def test_a_drain_does_not_wait_for_a_call_that_the_gateway_never_took(start, monkeypatch):
    monkeypatch.setattr("tsuyaku.service.grpc.listener.DRAINED_SECONDS", 1)
    monkeypatch.setattr("tsuyaku.service.uploads.CHECK_SECONDS", 60)
    server, never = start(), queue.Queue()
    method = server.channel.stream_unary("/tsuyaku.v1.TranslationService/Translate")
    stuck = method.future(iter(never.get, None))
    assert server.client.list_models() and server.stub.ListModels(pb.ListModelsRequest())
    server.stop()
    server.running.result(20)
    assert stuck.code() != StatusCode.OK
    never.put(None)
