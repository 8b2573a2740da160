"""`tsuyaku serve --workers 2`, as real processes."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from grpc import StatusCode

from tests.server.service.harness import TEXTS, fetch, health, wait_until
from tests.server.service.real_servers import (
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
from tsuyaku import Client, Translator
from tsuyaku.errors import InvalidRequestError
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.messages import TranslationOptions
from tsuyaku_export.checkpoint import load_checkpoint


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z " not in status.read_text()


def bundle(folder, seed):
    checkpoint = load_checkpoint(save_terse_model(folder.with_name("checkpoint"), seed))
    publish_bundle(checkpoint, choose_target("cpu", "int8"), folder)
    return folder


@pytest.fixture(scope="module")
def pool(terse_model):
    with serve(terse_model, "--workers", 2, "--http-port", 0) as server:
        yield server


def test_workers_answer_as_the_translator_does(pool, terse_model):
    options = {"alternatives": 2, "alignments": True, "glossary": {"dog": "Hund"}}
    with Translator(terse_model, threads=1) as translator, Client(pool.address) as client:
        expected = translator.translate(TEXTS, **options)
        assert client.translate(TEXTS, **options) == expected
        assert list(client.translate_stream(TEXTS, **options)) == expected
        assert client.score(["The dog."], ["Hund"]) == translator.score(["The dog."], ["Hund"])
        assert client.list_models() == translator.list_models()
        with pytest.raises(InvalidRequestError, match="text 2"):
            client.translate(["<a/>", "<a>"], format="xml")
    answer = fetch(f"{pool.url}/translate", {"q": TEXTS, **options}).json()
    assert answer["translatedText"] == [each.text for each in expected]


def test_one_connection_reaches_every_worker_and_cancelling_stops_them(pool):
    def cpu_seconds():
        return [gauge(pool, "worker_cpu_seconds_total", pid=str(pid)) for pid in pool.children()]

    before, finished = cpu_seconds(), gauge(pool, "sentences_total")
    with Client(pool.address) as client:
        calls = [client.submit(distinct_sentences(10_000), TranslationOptions()) for _ in range(2)]
        wait_until(
            lambda: all(now > then + 0.2 for now, then in zip(cpu_seconds(), before, strict=True))
        )
        for call in calls:
            call.cancel()
    for name in ("queued_requests", "waiting_sentences", "running_sentences"):
        wait_until(lambda name=name: gauge(pool, name) == 0)
    assert len(before) == 2
    assert gauge(pool, "sentences_total") - finished < 10_000


def test_a_dead_worker_is_replaced_and_no_request_is_lost(pool):
    with under_load(pool.address) as outcomes:
        sentences, victim = gauge(pool, "sentences_total"), pool.children()[0]
        os.kill(victim, signal.SIGSTOP)  # so that it dies with requests in hand
        wait_for_more(outcomes)
        os.kill(victim, signal.SIGKILL)
        assert pool.wait_for("worker died")["pid"] == victim
        assert health(pool.address) == "SERVING"
        wait_for_more(outcomes)
    assert not failures(outcomes)
    wait_until(lambda: (gauge(pool, "workers"), gauge(pool, "worker_restarts_total")) == (2, 1))
    assert gauge(pool, "sentences_total") > sentences


def test_a_worker_that_stops_answering_is_replaced_and_its_calls_are_retried(terse_model):
    program = "from tsuyaku.service.processes import child; child.MAX_MISSED_BEATS = 3; " + SERVE[2]
    with serve(terse_model, "--workers", 2, command=[*SERVE[:2], program, "serve"]) as server:
        with under_load(server.address) as outcomes:
            os.kill(victim := server.children()[0], signal.SIGSTOP)
            server.process.send_signal(signal.SIGHUP)
            assert server.wait_for("worker died")["pid"] == victim
            server.wait_for("reloaded")
            server.wait_for("worker ready", 3)
        assert outcomes and not failures(outcomes)


def test_a_replacement_that_finds_other_weights_brings_all_workers_to_them(tmp_path):
    with serve(bundle(tmp_path / "model", seed=1), "--workers", 2) as server:
        bundle(tmp_path / "model", seed=2)
        os.kill(server.children()[0], signal.SIGKILL)
        server.wait_for("worker ready", 3)
        with under_load(server.address) as outcomes:
            wait_for_more(outcomes)
        with Translator(tmp_path / "model", threads=1) as translator:
            assert {each.text for each in outcomes} == {translator.translate([SENTENCE])[0].text}


def test_one_signal_reloads_every_worker_and_another_drains_them(tmp_path):
    model = save_terse_model(tmp_path / "model", seed=1)
    with serve(model, "--workers", 2) as server:
        workers = server.children()
        with under_load(server.address) as outcomes:
            shutil.rmtree(model)
            save_terse_model(model, seed=2)
            server.process.send_signal(signal.SIGHUP)
            assert server.wait_for("reloaded")["models"] == 1
            wait_for_more(outcomes)
            reloaded = len(outcomes)
            wait_for_more(outcomes)
            assert not failures(outcomes)
            assert outcomes[0] not in outcomes[reloaded:]

            for pid in [*workers, server.process.pid]:  # as systemd does
                os.kill(pid, signal.SIGTERM)
            assert server.process.wait(60) == 0
        assert set(failures(outcomes)) <= {StatusCode.UNAVAILABLE}
        log = server.log.read_text()
        assert log.count('"method": "Translate"') == log.count('"Translate", "status": "OK"')
    assert not any(map(is_running, workers))


def test_the_server_ends_if_no_worker_can_be_started(tmp_path):
    with serve(bundle(tmp_path / "model", seed=1), "--workers", 2) as server:
        shutil.rmtree(tmp_path / "model")
        for pid in server.children():
            os.kill(pid, signal.SIGKILL)
        assert server.process.wait(60) == 1
        assert "no worker is left" in server.log.read_text().splitlines()[-1]


def test_workers_end_with_a_server_that_is_killed(terse_model):
    with serve(terse_model, "--workers", 2) as server:
        workers = server.children()
    assert len(workers) == 2
    wait_until(lambda: not any(map(is_running, workers)))
