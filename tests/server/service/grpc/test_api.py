import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from tests.server.service.harness import PATIENCE_SECONDS, TEXTS, messages, refusal, wait_until
from tests.support.models import sentences
from tsuyaku.concurrency import threads
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.service.grpc.api import SERVICE_NAME
from tsuyaku.text.document import Document
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku.v1 import wire


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"source_language": "en", "target_language": "de", "beam_size": 1},
        {"alternatives": 2, "alignments": True, "exact_beam": True, "length_penalty": 0.0},
        {"split_sentences": False, "glossary": {"dog": "Hund"}},
        {"format": "html"},
    ],
)
def test_it_answers_as_the_translator_does(server, options):
    assert server.client.translate(TEXTS, **options) == server.translator.translate(
        TEXTS, **options
    )


def test_a_cancelled_request_counts_until_its_work_has_ended(start, monkeypatch):
    server = start()
    preparing, proceed, cancellations = threading.Event(), threading.Event(), []

    def slow_document(*arguments):
        cancellations.append(threads._this_thread.cancelled)
        preparing.set()
        proceed.wait()
        return Document(*arguments)

    monkeypatch.setattr("tsuyaku.pipeline.requests.translation.Document", slow_document)
    call = server.stub.Translate.future(pb.TranslateRequest(texts=["The dog."] * 1000))
    try:
        wait_until(preparing.is_set)
        call.cancel()
        wait_until(lambda: cancellations[0].is_set())
        assert server.metric("tsuyaku_queued_requests") == 1  # and the event loop is free to say so
    finally:
        proceed.set()
    wait_until(lambda: server.gateway.admission.requests == 0)
    assert server.metric("tsuyaku_sentences_total") == 0


def test_concurrent_callers_get_their_own_answers(server):
    texts = sentences(12, longest=4)
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda text: server.client.translate([text])[0], texts))
    assert [one.text for one in answers] == [one.text for one in server.translator.translate(texts)]


def test_it_scores_as_the_translator_does(server):
    pair = (["The door is open."], ["Die Tür ist offen."])
    expected = server.translator.score(*pair, length_penalty=1.0)
    assert server.client.score(*pair, length_penalty=1.0) == expected


def test_no_texts_get_no_translations(server):
    assert server.client.translate([]) == []


@pytest.mark.parametrize(
    ("fields", "code", "allowed"),
    [
        ({"target_language": "xx"}, StatusCode.NOT_FOUND, "de"),
        ({"beam_size": 0}, StatusCode.INVALID_ARGUMENT, "16"),
        ({"beam_size": 17}, StatusCode.INVALID_ARGUMENT, "16"),
        ({"alternatives": -1}, StatusCode.INVALID_ARGUMENT, "alternatives"),
        ({"length_penalty": float("nan")}, StatusCode.INVALID_ARGUMENT, "length_penalty"),
        ({"format": "pdf"}, StatusCode.INVALID_ARGUMENT, "html"),
        ({"model": "犬" * 1000}, StatusCode.NOT_FOUND, "first"),
        ({"target_language": "犬" * 50_000}, StatusCode.NOT_FOUND, "50,000 characters"),
    ],
)
def test_a_bad_request_is_told_what_is_allowed(server, fields, code, allowed):
    error = refusal(server.stub.Translate, pb.TranslateRequest(texts=["Hello."], **fields))
    assert error.code() == code
    assert allowed in error.details()


def test_sources_and_targets_must_pair_up(server):
    error = refusal(server.stub.Score, pb.ScoreRequest(sources=["a", "b"], targets=["c"]))
    assert error.code() == StatusCode.INVALID_ARGUMENT


def test_a_request_cannot_open_a_model_by_its_path(server, tiny_model):
    request = pb.TranslateRequest(texts=["Hello."], model=str(tiny_model))
    assert refusal(server.stub.Translate, request).code() == StatusCode.NOT_FOUND


def test_it_detects_as_the_translator_does(server):
    texts = ["The door is open, and the dog is in the house.", "犬が好きです。", "123"]
    detections = wire.decode_detections(server.stub.Detect(pb.DetectRequest(texts=texts)))
    assert detections == server.translator.detect(texts)
    assert [each.language for each in detections] == ["en", "ja", "und"]


@pytest.mark.parametrize("data", [b"\xff\xff", b"\n\x02\xff\xfe", b"\n\x7f" * 20_000 + b"\x80"])
def test_bytes_that_are_no_message_are_refused(server, data):
    error = refusal(server.channel.unary_unary(f"/{SERVICE_NAME}/Translate"), data)
    assert (error.code(), "no valid" in error.details()) == (StatusCode.INVALID_ARGUMENT, True)


def test_a_stream_works_on_many_messages_and_answers_in_order(start):
    server = start()
    texts = [f"hold {number}" for number in range(200)]
    answers = server.stub.TranslateStream(messages(*texts))
    wait_until(lambda: len(server.engine.held) == len(texts))
    server.engine.release()  # the last first
    assert [answer.response.translations[0].text for answer in answers] == texts


def test_the_messages_of_a_stream_reach_the_engine_as_one_caller(start, monkeypatch):
    server, requests, add = start(), [], Scheduler.add
    monkeypatch.setattr(Scheduler, "add", lambda *pair: (requests.append(pair[1]), add(*pair)))
    sent = messages("The dog.", "A dog runs.", "The red dog.", glossary={"dog": "Katze"})
    list(server.stub.TranslateStream(sent))
    assert len(requests) > 3  # a random model leaves the term out, so second searches follow
    assert len({request.caller for request in requests}) == 1


def test_a_bad_message_does_not_end_its_stream(server):
    sent = [*messages("echo 1"), *messages("Hi.", target_language="xx"), *messages("echo 2")]
    first, bad, last = server.stub.TranslateStream(iter(sent))
    assert bad.error.code == StatusCode.NOT_FOUND.value[0]
    assert [one.response.translations[0].text for one in (first, last)] == ["echo 1", "echo 2"]


def test_cancelled_and_expired_calls_withdraw_their_work(start):
    server = start()
    call = server.hold()
    stream = server.stub.TranslateStream(messages("hold", "hold"))
    wait_until(lambda: len(server.engine.held) == 3)
    seconds = 0.1
    while len(server.engine.held) == 3:  # until one reaches the translator before it expires
        seconds *= 2
        expiring = server.stub.Translate.future(
            pb.TranslateRequest(texts=["hold"]), timeout=seconds
        )
        assert expiring.code() == StatusCode.DEADLINE_EXCEEDED
        assert seconds < PATIENCE_SECONDS
    call.cancel()
    stream.cancel()
    wait_until(lambda: all(future.cancelled() for future, _ in server.engine.held))
    admission = server.gateway.admission
    wait_until(lambda: (admission.requests, admission.characters, admission.streams) == (0, 0, 0))
