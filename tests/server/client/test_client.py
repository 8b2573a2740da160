import queue
import socket
import subprocess
import sys

import pandas
import pytest
from grpc import StatusCode

from tests.server.service.harness import TEXTS, on_loop, open_holding, serving, wait_until
from tsuyaku import AsyncClient, Client
from tsuyaku.client import ServerError
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.messages import TranslationOptions


@pytest.fixture(scope="module")
def server(tiny_model):
    with serving(lambda: open_holding(tiny_model)) as local:
        yield local


def failing_texts():
    yield "echo"
    raise OSError("the disk failed")


def test_a_client_loads_no_engine():
    script = "import sys; from tsuyaku import AsyncClient, Client; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "grpc" in modules
    assert not {"onnxruntime", "numpy", "torch", "tsuyaku.engine"} & set(modules)


def test_the_asynchronous_client_answers_as_the_blocking_one(server):
    async def arriving():
        for text in TEXTS:
            yield text

    async def use():
        async with AsyncClient(server.address) as client:
            with pytest.raises(NotFoundError):
                await client.translate(TEXTS, model="other")
            with pytest.raises(OSError, match="the disk failed"):
                [one async for one in client.translate_stream(failing_texts())]
            return (
                await client.translate(TEXTS),
                [one async for one in client.translate_stream(arriving())],
                await client.score(["Hello."], ["Hallo."]),
                await client.list_models(),
            )

    client = server.client
    assert on_loop(use()).result() == (
        client.translate(TEXTS),
        list(client.translate_stream(TEXTS)),
        client.score(["Hello."], ["Hallo."]),
        client.list_models(),
    )


def test_a_stream_answers_before_its_input_ends(server):
    outbox = queue.Queue()
    answers = server.client.translate_stream(iter(outbox.get, None))
    for text in ("echo 1", "echo 2"):
        outbox.put(text)
        assert next(answers).text == text
    outbox.put(None)
    assert list(answers) == []


def test_a_stream_raises_what_went_wrong(server):
    answers = server.client.translate_stream(failing_texts())
    assert next(answers).text == "echo"
    with pytest.raises(OSError, match="the disk failed"):
        next(answers)
    with pytest.raises(NotFoundError):
        list(server.client.translate_stream(["Hi."], target_language="xx"))


def test_submit_gives_a_future_that_reports_and_cancels(server):
    done = []
    future = server.client.submit(["echo", "two"], TranslationOptions(), done.append)
    assert ([one.text for one in future.result()], done) == (["echo", "two"], [2])
    with pytest.raises(InvalidRequestError):
        server.client.submit(["Hi."], TranslationOptions(beam_size=99)).result()

    future = server.client.submit(["hold"], TranslationOptions())
    wait_until(lambda: server.engine.held)
    assert future.cancel()
    wait_until(server.engine.held[0][0].cancelled)


@pytest.mark.parametrize(
    ("texts", "options"), [("Hello", {}), ([5], {}), (["\ud800"], {}), ([], {"beam_size": 2**40})]
)
def test_what_cannot_be_sent_is_an_invalid_request(server, texts, options):
    with pytest.raises(InvalidRequestError):
        server.client.translate(texts, **options)


def test_an_absent_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with Client(address) as client, pytest.raises(ServerError, match=address) as caught:
            client.list_models()
    assert caught.value.code == StatusCode.UNAVAILABLE


@pytest.mark.parametrize("bad", [None, "\ud800", "<b>"], ids=["none", "surrogate", "malformed"])
def test_an_error_in_a_batch_names_the_text(server, bad):
    with pytest.raises(InvalidRequestError, match=r"^text 2: ") as caught:
        server.client.translate(["The door.", bad], format="xml")
    assert (caught.value.text_index, caught.value.line) == (1, 1 if bad == "<b>" else None)
    assert str(caught.value).endswith(caught.value.reason)


def test_a_series_names_its_null_and_a_data_frame_is_refused(server):
    frame = pandas.DataFrame({"text": ["The door.", None]})
    with pytest.raises(InvalidRequestError, match=r"^text 2: "):
        server.client.translate(frame["text"])
    with pytest.raises(InvalidRequestError, match="not DataFrame"):
        server.client.translate(frame)


def test_more_texts_than_one_request_may_hold_go_in_batches(server):
    texts = ["echo", *[""] * 9_999, "echo again"]
    assert [each.text for each in server.client.translate(texts)] == texts
    with pytest.raises(InvalidRequestError, match=r"^text 10002: "):
        server.client.translate([*texts, "<b>"], format="xml")


def test_both_clients_detect_languages(server):
    async def detect():
        async with AsyncClient(server.address) as client:
            return await client.detect(texts)

    texts = ["The weather is very nice today.", "今日はとてもいい天気ですね。"]
    assert [each.language for each in server.client.detect(texts)] == ["en", "ja"]
    assert on_loop(detect()).result() == server.client.detect(texts)
