import socket
import threading

import grpc
import pytest
from google.rpc import error_details_pb2
from grpc import StatusCode
from grpc_status import rpc_status

from tests.server.service.harness import fetch, messages, refusal, serving, wait_until
from tsuyaku.engine.engine import Engine
from tsuyaku.service.grpc.streams import Stream
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1.translation_pb2_grpc import TranslationServiceStub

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

    server.engine.release()
    assert [call.code() for call in calls] == [StatusCode.OK] * 2
    assert server.client.translate(["echo"])[0].text == "echo"


def test_large_requests_leave_room_for_small_ones(start):
    server = start(max_queued_characters=1000)
    large = "hold" + " " * 400
    call = server.hold(large)
    error = refusal(server.stub.Translate, pb.TranslateRequest(texts=[large]))
    assert limit_in(error) == ("max_queued_characters", 1000)
    assert server.client.translate(["echo"])[0].text == "echo"
    call.cancel()


def test_streams_are_counted(start):
    server = start(max_streams=1)
    stream = server.stub.TranslateStream(messages("hold"))
    wait_until(lambda: server.engine.held)
    error = refusal(lambda *a, **k: list(server.stub.TranslateStream(*a, **k)), messages("echo"))
    assert limit_in(error) == ("max_streams", 1)
    stream.cancel()


def test_a_stream_waits_for_room_and_leaves_some_to_others(start, monkeypatch):
    server = start(max_queued_requests=8)
    is_waiting = watch_for_full_window(monkeypatch)
    answers = server.stub.TranslateStream(messages(*["hold"] * 4, *["echo"] * 50))
    wait_until(is_waiting.is_set)
    assert server.client.translate(["echo"])[0].text == "echo"
    assert (len(server.engine.held), server.engine.echoed) == (4, 1)
    server.engine.release()
    assert [answer.WhichOneof("result") for answer in answers] == ["response"] * 54


def watch_for_full_window(monkeypatch):
    """Set while a stream has chosen not to read on, which a mere stall would not show."""
    is_full, has_room = threading.Event(), Stream._has_room

    def watched(*arguments):
        room = has_room(*arguments)
        (is_full.clear if room else is_full.set)()
        return room

    monkeypatch.setattr(Stream, "_has_room", watched)
    return is_full


def test_a_slow_reader_holds_its_stream_back_and_its_responses_count(start, monkeypatch):
    server = start()
    is_waiting = watch_for_full_window(monkeypatch)
    small_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 65536)]
    with grpc.insecure_channel(server.address, small_window) as channel:
        sent = messages(*["echo" + " " * 300_000] * 40)
        answers = TranslationServiceStub(channel).TranslateStream(sent)
        for read in range(40):
            if read < 30:
                wait_until(lambda read=read: is_waiting.is_set() and server.engine.echoed > read)
                assert server.metric("tsuyaku_queued_characters") > 0
            assert server.engine.echoed <= read + 6  # three in the window, and those in transit
            assert next(answers).HasField("response")


def test_a_response_counts_until_it_is_read_or_its_time_is_up(start):
    server = start(max_transfer_seconds=1, max_characters=2 * 10**7, max_response_characters=10**8)
    body = b"q=echo" + b"+" * 12_000_000  # more than the kernel's buffers take
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
        head = f"POST /translate HTTP/1.1\r\nhost: x\r\ncontent-length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.gateway.admission.requests == 1
        wait_until(lambda: server.gateway.admission.requests == 0)


def test_alternatives_and_glossary_terms_count_toward_the_response(start):
    server = start(max_response_characters=1000)
    text = "echo" + "." * 96
    assert server.client.translate([text], alternatives=9)
    for fields in ({"alternatives": 10}, {"glossary": {".": "x" * 10}}):
        error = refusal(server.stub.Translate, pb.TranslateRequest(texts=[text], **fields))
        assert limit_in(error) == ("max_response_characters", 1000)


def test_alternatives_do_not_widen_the_beam_past_the_limit(start, tiny_model, monkeypatch):
    server, beams, submit = start(model=[str(tiny_model)], max_beam_size=2), set(), Engine.submit

    def record(engine, jobs, *arguments, **keywords):
        beams.update(job.options.beam_size for job in jobs)
        return submit(engine, jobs, *arguments, **keywords)

    monkeypatch.setattr(Engine, "submit", record)
    server.client.translate(["The door is open."], alternatives=15)
    assert max(beams) == 2


@pytest.mark.parametrize("method", ["Translate", "TranslateStream"])
def test_millions_of_values_are_refused_before_they_are_built(server, method):
    empty_texts = pb.TranslateRequest(texts=[""] * 200_000)
    if method == "Translate":
        message = refusal(server.stub.Translate, empty_texts).details()
    else:
        [answer] = server.stub.TranslateStream(
            iter([pb.TranslateStreamRequest(request=empty_texts)])
        )
        message = answer.error.message
    assert "too many values" in message
    for body in (b'{"q": [' + b"[]," * 200_000 + b"[]]}", b"q=&" * 200_000):
        assert fetch(f"{server.url}/translate", body).json()["error"] == message
    assert fetch(f"{server.url}/translate", {"q": 'echo ,[{\\"' * 90_000}).status == 200
