import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from grpc import StatusCode

from tests.server.service.harness import TEXTS, messages, refusal, wait_until
from tests.support.models import sentences, tiny_checkpoint
from tsuyaku import Translator
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.model import model_from_checkpoint
from tsuyaku.v1 import translation_pb2 as pb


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


def test_a_large_request_is_prepared_off_the_event_loop(server, monkeypatch):
    preparing, proceed = threading.Event(), threading.Event()
    submit = server.translator.submit

    def slowly(*arguments, **keywords):
        preparing.set()
        proceed.wait()
        return submit(*arguments, **keywords)

    monkeypatch.setattr(server.translator, "submit", slowly)
    call = server.stub.Translate.future(pb.TranslateRequest(texts=["hold"] * 1000))
    wait_until(preparing.is_set)
    try:
        assert server.client.list_models() == [server.translator.info]
        call.cancel()
        wait_until(lambda: server.gateway.admission.requests == 0)
    finally:
        proceed.set()
    wait_until(lambda: server.translator.held and server.translator.held[-1][0].cancelled())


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
        ({"model": "犬" * 50_000}, StatusCode.NOT_FOUND, "has the models"),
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


def test_requests_are_routed_by_language_pair_and_name(start):
    def loader(name, *pairs):
        def load():
            translator = Translator(model_from_checkpoint(tiny_checkpoint(language_pairs=pairs)))
            translator.info = replace(translator.info, name=name)
            return translator

        return load

    server = start(loader("one", ("en", "de")), loader("two", ("en", "de"), ("de", "fr")))

    def route(**fields):
        return server.stub.Translate(pb.TranslateRequest(texts=["Hi."], **fields)).model

    assert route(source_language="en", target_language="de") == "one"
    assert route(target_language="fr") == "two"
    assert route(target_language="de", model="two") == "two"
    assert route(model="one") == "one"
    with pytest.raises(InvalidRequestError, match="fr"):
        server.client.translate(["Hi."])
    with pytest.raises(NotFoundError):
        server.client.translate(["Hi."], target_language="fr", model="one")


def test_a_stream_works_on_many_messages_and_answers_in_order(start):
    server = start()
    texts = [f"hold {number}" for number in range(200)]
    answers = server.stub.TranslateStream(messages(*texts))
    wait_until(lambda: len(server.translator.held) == len(texts))
    server.translator.release()  # the last first
    assert [answer.response.translations[0].text for answer in answers] == texts


def test_the_messages_of_a_stream_reach_the_engine_as_one_caller(start, monkeypatch):
    server, requests, add = start(), [], Scheduler.add
    monkeypatch.setattr(Scheduler, "add", lambda *pair: (requests.append(pair[1]), add(*pair)))
    for _ in range(2):
        list(server.stub.TranslateStream(messages("The door.", "The dog.", "The cat.")))
    counts = Counter(request.caller for request in requests)
    assert [count for count in counts.values() if count > 1] == [3, 3]


def test_a_bad_message_does_not_end_its_stream(server):
    sent = [*messages("echo 1"), *messages("Hi.", target_language="xx"), *messages("echo 2")]
    first, bad, last = server.stub.TranslateStream(iter(sent))
    assert bad.error.code == StatusCode.NOT_FOUND.value[0]
    assert [one.response.translations[0].text for one in (first, last)] == ["echo 1", "echo 2"]


def test_cancelled_and_expired_calls_withdraw_their_work(start):
    server = start()
    call = server.hold()
    stream = server.stub.TranslateStream(messages("hold", "hold"))
    wait_until(lambda: len(server.translator.held) == 3)
    expiring = server.stub.Translate.future(pb.TranslateRequest(texts=["hold"]), timeout=0.3)
    call.cancel()
    stream.cancel()
    assert expiring.code() == StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: all(future.cancelled() for future, _ in server.translator.held))
    admission = server.gateway.admission
    wait_until(lambda: (admission.requests, admission.characters, admission.streams) == (0, 0, 0))
