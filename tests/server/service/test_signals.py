"""`tsuyaku serve` as a real process, under load and signals."""

import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from tests.server.service.harness import fetch, health, wait_until
from tests.server.service.real_servers import (
    CALLERS,
    SENTENCE,
    distinct_sentences,
    failures,
    gauge,
    save_terse_model,
    serve,
    under_load,
    wait_for_more,
)
from tests.support.server_process import SERVE
from tsuyaku import Client
from tsuyaku.messages import TranslationOptions


def test_sigterm_loses_no_accepted_request(terse_model):
    with (
        serve(terse_model, "--http-port", 0) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        url = f"{server.url}/translate"
        with under_load(server.address) as outcomes:
            by_grpc = client.submit(distinct_sentences(1500), TranslationOptions())
            by_http = pool.submit(fetch, url, {"q": distinct_sentences(1500)})
            wait_until(lambda: gauge(server, "queued_characters") > 150_000)  # both are accepted
            server.process.terminate()
            assert server.process.wait(60) == 0
        assert server.wait_for("draining")["requests"]
        assert [one.text for one in by_grpc.result()] == by_http.result().json()["translatedText"]
        assert set(failures(outcomes)) <= {StatusCode.UNAVAILABLE}
        # Each call that the server took up ended well, and its caller has the answer.
        log = server.log.read_text()
        answered = len(outcomes) - len(failures(outcomes)) + 1
        assert log.count('"method": "Translate"') == answered
        assert log.count('"method": "Translate", "status": "OK"') == answered


def test_sighup_swaps_models_with_no_failed_request_and_survives_a_broken_one(tmp_path):
    model = save_terse_model(tmp_path / "model", seed=1)
    with serve(model) as server, under_load(server.address) as outcomes:
        shutil.rmtree(model)
        save_terse_model(model, seed=2)
        server.process.send_signal(signal.SIGHUP)
        assert server.wait_for("reloaded")["failed"] == 0
        wait_for_more(outcomes)

        (model / "weights.safetensors").write_bytes(b"truncated")
        server.process.send_signal(signal.SIGHUP)
        assert "weights.safetensors" in server.wait_for("reload failed")["error"]
        wait_for_more(outcomes)
    assert not failures(outcomes)
    assert len(set(outcomes)) == 2
    assert outcomes[0] != outcomes[-1]


def test_killing_one_of_two_replicas_loses_no_request(terse_model):
    first, second = serve(terse_model, "--http-port", 0), serve(terse_model)
    with first, second, under_load(f"ipv4:{first.address},{second.address}") as outcomes:
        first.wait_for("request", occurrence=CALLERS)
        second.wait_for("request", occurrence=CALLERS)
        wait_until(lambda: gauge(first, "queued_requests"))
        first.process.kill()
        wait_for_more(outcomes)
    assert not failures(outcomes)


def test_a_short_call_overtakes_a_long_one_and_cancelling_frees_the_slots(terse_model):
    environment = {"TSUYAKU_HTTP_PORT": "0"}
    with serve(terse_model, environment=environment) as server, Client(server.address) as client:
        long = client.submit(distinct_sentences(10_000), TranslationOptions())
        wait_until(lambda: gauge(server, "running_sentences"))
        assert client.translate([SENTENCE])
        assert gauge(server, "queued_requests") == 1

        long.cancel()
        for name in ("queued_requests", "waiting_sentences", "running_sentences"):
            wait_until(lambda name=name: gauge(server, name) == 0)
        assert gauge(server, "sentences_total") < 10_000


def test_sigterm_in_the_middle_of_loading_ends_it_cleanly(terse_model):
    """ONNX Runtime is kept at work in the loading thread, as it is for a large model."""
    program = (
        "from tsuyaku.cli.main import main\n"
        "from tsuyaku.loading.model import StoredModel\n"
        "from tsuyaku.service.observability.logs import log\n"
        "def forever(*arguments, open_model=StoredModel.open):\n"
        "    while True: open_model(*arguments); log(20, 'opened')\n"
        "StoredModel.open = forever; main()"
    )
    server = serve(terse_model, command=[SERVE[0], "-c", program, "serve"])
    try:
        server.wait_for("opened")
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert server.wait_for("stopped")
    finally:
        server.__exit__()


def test_a_log_that_nobody_reads_holds_nothing_up(terse_model):
    command = [*SERVE, "--port", "0", "--model", terse_model, "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, pipesize=4096) as process:
        try:
            address = json.loads(process.stderr.readline())["grpc"]
            with Client(address, timeout=60) as client:
                for _ in range(400):  # more lines than any pipe holds
                    client.translate([""])
            assert health(address) == "SERVING"
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--port", "0", "--model", "./no/such/model"], "no/such/model"), (["--port", "x"], "port")],
)
def test_a_server_that_cannot_start_says_why_in_one_line(arguments, cause):
    result = subprocess.run([*SERVE, *arguments], capture_output=True, text=True, timeout=60)
    [line] = [line for line in result.stderr.splitlines() if not line.startswith("{")]
    assert result.returncode == 1
    assert line.startswith("error: ")
    assert cause in line
