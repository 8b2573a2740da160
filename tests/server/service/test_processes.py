"""`tsuyaku serve` as a real process, under load and signals."""

import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from grpc import StatusCode

from tests.server.service.harness import fetch, wait_until
from tests.support.models import END, tiny_checkpoint
from tests.support.server_process import SERVE, ServerProcess
from tsuyaku import Client
from tsuyaku.client import ServerError
from tsuyaku.messages import TranslationOptions
from tsuyaku_export.checkpoint import save_checkpoint

SENTENCE = "The door is open."
CALLERS = 6


def save_terse_model(folder, seed=0):
    """Random weights that end a sentence early, so that load costs little."""
    checkpoint = tiny_checkpoint(seed, logits_bias=True, encoder_layers=1, decoder_layers=1)
    checkpoint.weights["logits_bias"][END] = 10
    save_checkpoint(checkpoint, folder)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_terse_model(tmp_path_factory.mktemp("models") / "terse")


def serve(model, *arguments, **keywords):
    return ServerProcess("--model", model, "--threads", 1, *arguments, **keywords)


def gauge(server, name):
    lines = fetch(f"http://{server.addresses['http']}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"tsuyaku_{name}"))


@contextmanager
def under_load(address):
    """Yields each call's translation or status. A caller gives up at its first failure."""
    outcomes, done = [], threading.Event()

    def call_repeatedly():
        while not done.is_set():
            try:
                outcomes.append(client.translate([SENTENCE])[0])
            except ServerError as error:
                outcomes.append(error.code)
                return

    with Client(address) as client, ThreadPoolExecutor(CALLERS) as pool:
        callers = [pool.submit(call_repeatedly) for _ in range(CALLERS)]
        try:
            wait_for_more(outcomes)
            yield outcomes
        finally:
            done.set()
        for caller in callers:
            caller.result()


def wait_for_more(outcomes):
    wanted = len(outcomes) + 4 * CALLERS
    wait_until(lambda: len(outcomes) >= wanted or failures(outcomes))


def failures(outcomes):
    return [outcome for outcome in outcomes if isinstance(outcome, StatusCode)]


def test_sigterm_loses_no_accepted_request(model):
    with (
        serve(model, "--http-port", 0) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        url = f"http://{server.addresses['http']}/translate"
        with under_load(server.address) as outcomes:
            by_grpc = client.submit([SENTENCE] * 2000, TranslationOptions())
            by_http = pool.submit(fetch, url, {"q": [SENTENCE] * 2000})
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


def test_killing_one_of_two_replicas_loses_no_request(model):
    first, second = serve(model, "--http-port", 0), serve(model)
    with first, second, under_load(f"ipv4:{first.address},{second.address}") as outcomes:
        first.wait_for("request", occurrence=CALLERS)
        second.wait_for("request", occurrence=CALLERS)
        wait_until(lambda: gauge(first, "queued_requests"))
        first.process.kill()
        wait_for_more(outcomes)
    assert not failures(outcomes)


def test_a_short_call_overtakes_a_long_one_and_cancelling_frees_the_slots(model):
    environment = {"TSUYAKU_HTTP_PORT": "0"}
    with serve(model, environment=environment) as server, Client(server.address) as client:
        long = client.submit([SENTENCE] * 10_000, TranslationOptions())
        wait_until(lambda: gauge(server, "running_sentences"))
        assert client.translate([SENTENCE])
        assert gauge(server, "waiting_sentences")

        long.cancel()
        for name in ("queued_requests", "waiting_sentences", "running_sentences"):
            wait_until(lambda name=name: gauge(server, name) == 0)
        assert gauge(server, "sentences_total") < 10_000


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
