import json
import logging
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from tests.server.service.harness import fetch, refusal
from tsuyaku.service.observability.logs import JsonFormatter
from tsuyaku.v1 import translation_pb2 as pb

PRIVATE = "Zanzibar"
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "tsuyaku")
    caplog.handler.setFormatter(JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


@pytest.fixture
def collector():
    class Collector:
        def Export(self, request, _):
            for scope in request.resource_spans[0].scope_spans:
                self.spans += scope.spans
            return trace_service_pb2.ExportTraceServiceResponse()

    server, collector = grpc.server(ThreadPoolExecutor(1)), Collector()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    collector.spans = []
    collector.endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    yield collector
    server.stop(0)


def test_metrics_count_requests_tokens_and_batches(start):
    server = start()
    names = ("sentences", "source_tokens", "target_tokens", "steps", "queue_seconds")
    before = {name: server.metric(f"tsuyaku_{name}_total") for name in names}
    server.client.translate(["The door is open.", "A dog runs."])
    refusal(server.stub.Translate, pb.TranslateRequest(beam_size=99))

    assert server.metric("tsuyaku_requests_total", method="Translate", status="OK") == 1
    assert server.metric("tsuyaku_requests_total", status="INVALID_ARGUMENT") == 1
    assert server.metric("tsuyaku_request_seconds_count", method="Translate") == 1
    after = {name: server.metric(f"tsuyaku_{name}_total") for name in names}
    assert after["sentences"] >= before["sentences"] + 2
    assert all(after[name] > before[name] for name in names)
    assert server.metric("tsuyaku_sentence_steps_total") > after["steps"]


def test_the_caller_and_the_log_share_a_request_id(server, log):
    _, call = server.stub.Translate.with_call(pb.TranslateRequest(texts=["echo"]))
    named = fetch(f"{server.url}/translate", {"q": "echo"}, {"x-request-id": "mine-1"})
    odd = fetch(f"{server.url}/translate", {"q": "echo"}, {"x-request-id": '"} {"level'})
    ids = [dict(call.trailing_metadata())["x-request-id"], "mine-1", odd.headers["x-request-id"]]
    assert [entry["id"] for entry in log() if entry["event"] == "request"] == ids
    assert named.headers["x-request-id"] == "mine-1"
    assert ids[2].isalnum()


def test_a_span_joins_the_callers_trace(start, collector, log):
    server = start(otlp_endpoint=collector.endpoint)
    parent = [("traceparent", f"00-{TRACE_ID}-b7ad6b7169203331-01")]
    server.stub.Translate(pb.TranslateRequest(texts=["echo"]), metadata=parent)
    server.stop()
    server.running.result(30)
    [span] = collector.spans
    assert (span.name, span.trace_id.hex()) == ("Translate", TRACE_ID)
    assert TRACE_ID in [entry.get("trace_id") for entry in log()]


def test_text_and_keys_stay_out_of_logs_metrics_and_traces(start, collector, log, monkeypatch):
    server = start(otlp_endpoint=collector.endpoint, api_key=[f"{PRIVATE}-key"])
    url = f"{server.url}/translate?api_key={PRIVATE}-key"
    requests = [{}, {"glossary": {PRIVATE: PRIVATE}}, {"model": PRIVATE}, {"target": PRIVATE}]
    requests += [{"format": PRIVATE}, {"source": "auto", "target": f"de-x-{PRIVATE}"}]
    statuses = [fetch(url, {"q": f"It is in {PRIVATE}.", **fields}).status for fields in requests]
    assert statuses == [200, 200, 400, 400, 400, 200]
    assert fetch(f"{server.url}/translate", {"q": "Hi.", "api_key": PRIVATE}).status == 401

    monkeypatch.setattr(server.engine, "submit", lambda *_: int(PRIVATE))
    assert fetch(url, {"q": f"It is in {PRIVATE}."}).status == 500
    assert log()[-1]["exception"] == "ValueError"

    metrics = fetch(f"{server.url}/metrics?api_key={PRIVATE}-key").text
    server.stop()
    server.running.result(30)
    assert len(collector.spans) == 9
    assert "tsuyaku_requests_total" in metrics
    assert PRIVATE.lower() not in f"{log()} {metrics} {collector.spans}".lower()
