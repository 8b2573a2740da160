import time

import pytest
from google.rpc import error_details_pb2
from grpc import StatusCode
from grpc_status import rpc_status

from tests.server.service.harness import fetch, messages, refusal, serving, wait_until
from tsuyaku.v1 import translation_pb2 as pb

LIMITS = {
    "max_message_bytes": 5000,
    "max_texts": 3,
    "max_characters": 100,
    "max_beam_size": 5,
    "max_alternatives": 2,
    "max_glossary_terms": 2,
    "max_markup_depth": 3,
}


@pytest.fixture(scope="module")
def strict(tiny_model):
    with serving(model=[str(tiny_model)], threads=1, **LIMITS) as server:
        yield server


def limit_in(error):
    info = error_details_pb2.ErrorInfo()
    assert rpc_status.from_call(error).details[0].Unpack(info)
    return info.metadata["limit"], int(info.metadata["allowed"])


@pytest.mark.parametrize(
    ("limit", "fields_of_size"),
    [
        ("max_texts", lambda size: {"texts": ["a"] * size}),
        ("max_characters", lambda size: {"texts": ["a", " " * (size - 1)]}),
        ("max_beam_size", lambda size: {"texts": ["a"], "beam_size": size}),
        ("max_alternatives", lambda size: {"texts": ["a"], "alternatives": size}),
        (
            "max_glossary_terms",
            lambda size: {"texts": ["a"], "glossary": dict.fromkeys("xyz"[:size], "b")},
        ),
    ],
)
def test_a_request_may_reach_a_limit_and_not_pass_it(strict, limit, fields_of_size):
    allowed = LIMITS[limit]
    assert strict.stub.Translate(pb.TranslateRequest(**fields_of_size(allowed))).translations

    fields = fields_of_size(allowed + 1)
    error = refusal(strict.stub.Translate, pb.TranslateRequest(**fields))
    assert error.code() == StatusCode.INVALID_ARGUMENT
    assert limit_in(error) == (limit, allowed)

    response = fetch(f"{strict.url}/translate", {"q": fields.pop("texts"), **fields})
    assert (response.status, response.json()["error"]) == (400, error.details())


def test_markup_may_not_nest_past_the_limit(strict):
    def nested(depth):
        return pb.TranslateRequest(texts=["<b>" * depth + "Hi" + "</b>" * depth], format="html")

    assert strict.stub.Translate(nested(3)).translations
    assert refusal(strict.stub.Translate, nested(4)).code() == StatusCode.INVALID_ARGUMENT


def test_a_message_past_the_limit_is_refused(strict):
    error = refusal(strict.stub.Translate, pb.TranslateRequest(texts=["a" * 6000]))
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED
    for size in (6000, 20_000_000):  # the second is still being sent when it is refused
        assert fetch(f"{strict.url}/translate", {"q": "a" * size}).status == 413
    assert fetch(f"{strict.url}/translate", iter([b"q=" + b"a" * 6000])).status == 413  # chunked
    assert fetch(f"{strict.url}/translate", b"", {"content-length": str(10**12)}).status == 413


def test_a_whole_test_set_fits_the_default_limits(server):
    texts = ["echo " + "word " * 40] * 3003
    assert [translation.text for translation in server.client.translate(texts)] == texts


def test_a_full_server_refuses_until_it_has_room(start):
    server = start(max_queued_requests=2)
    calls = [server.hold(), server.hold()]
    error = refusal(server.stub.Translate, pb.TranslateRequest(texts=["echo"]))
    assert error.code() == StatusCode.RESOURCE_EXHAUSTED
    assert limit_in(error) == ("max_queued_requests", 2)
    response = fetch(f"{server.url}/translate", {"q": "echo"})
    assert (response.status, response.headers["retry-after"]) == (429, "1")
    assert refusal(server.stub.Score, pb.ScoreRequest()).details() == error.details()
    assert server.metric("tsuyaku_requests_total", status="RESOURCE_EXHAUSTED") == 3

    server.translator.release()
    assert [call.code() for call in calls] == [StatusCode.OK] * 2
    assert server.client.translate(["echo"])[0].text == "echo"


def test_large_requests_leave_room_for_small_ones(start):
    server = start(max_queued_characters=1000)
    large = "hold" + "." * 400
    call = server.hold(large)
    error = refusal(server.stub.Translate, pb.TranslateRequest(texts=[large]))
    assert limit_in(error) == ("max_queued_characters", 1000)
    assert server.client.translate(["echo"])[0].text == "echo"
    call.cancel()


def test_streams_are_counted(start):
    server = start(max_streams=1)
    stream = server.stub.TranslateStream(messages("hold"))
    wait_until(lambda: server.translator.held)
    error = refusal(lambda *a, **k: list(server.stub.TranslateStream(*a, **k)), messages("echo"))
    assert limit_in(error) == ("max_streams", 1)
    stream.cancel()


def test_a_stream_waits_for_room_and_leaves_some_to_others(start):
    server = start(max_queued_requests=8)
    answers = server.stub.TranslateStream(messages(*["hold"] * 4, *["echo"] * 50))
    wait_until(lambda: len(server.translator.held) == 4)
    assert server.client.translate(["echo"])[0].text == "echo"
    assert server.translator.echoed == 1
    server.translator.release()
    assert [answer.WhichOneof("result") for answer in answers] == ["response"] * 54


def test_a_slow_reader_holds_its_stream_back(start):
    server = start()
    count = 100
    answers = server.stub.TranslateStream(messages(*["echo" + "." * 300_000] * count))
    wait_until(lambda: server.translator.echoed)
    seen = 0
    while seen < server.translator.echoed:
        seen = server.translator.echoed
        time.sleep(0.2)
    assert seen < count / 2  # what the windows of HTTP/2 and of the stream hold
    assert sum(answer.HasField("response") for answer in answers) == count
