import shutil
import signal
from dataclasses import replace

import pytest

from tests.server.service.harness import fetch, wait_until
from tests.server.service.real_servers import SENTENCE, save_terse_model, serve
from tests.support.models import tiny_checkpoint
from tsuyaku import Client
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.service.models import sources
from tsuyaku.service.models.local import ModelSettings
from tsuyaku.v1 import translation_pb2 as pb


@pytest.fixture(scope="module")
def german_to_french(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "de-fr"
    return save_terse_model(folder, language_pairs=[("de", "fr")])


def test_requests_are_routed_by_language_pair_and_name(start, terse_model, german_to_french):
    server = start(model=[f"one={terse_model}", f"two={terse_model}", str(german_to_french)])

    def route(**fields):
        return server.stub.Translate(pb.TranslateRequest(texts=["Hi."], **fields)).model

    assert route(source_language="en-US", target_language="deu") == "one"
    assert route(target_language="de", model="two") == "two"
    assert route(source_language="de", target_language="fr") == "de-fr"
    assert server.stub.Score(pb.ScoreRequest(model="two")).model == "two"
    with pytest.raises(InvalidRequestError, match="fr"):
        server.client.translate(["Hi."])
    with pytest.raises(NotFoundError):
        server.client.translate(["Hi."], target_language="fr", model="one")


def test_the_models_share_one_budget_of_threads(start, terse_model, monkeypatch):
    budgets, open_model = [], sources.open_model

    def record(source, **settings):
        budgets.append(settings["threads"])
        return open_model(source, **settings)

    monkeypatch.setattr("tsuyaku.service.models.local.open_model", record)
    start(model=[f"one={terse_model}", f"two={terse_model}"], threads=2)
    assert budgets[0] is budgets[1]
    assert budgets[0].threads == 2


def test_a_reload_follows_a_folder_of_models(start, terse_model, german_to_french, tmp_path):
    def serves(*names):
        server.reload()
        wait_until(lambda: [model.name for model in server.client.list_models()] == list(names))

    (tmp_path / "en-de").symlink_to(terse_model)
    (tmp_path / ".partial").symlink_to(german_to_french)
    (tmp_path / "notes").mkdir()
    server = start(model=[str(tmp_path)], threads=1)
    [first] = server.translator.models
    assert first.name == "en-de"

    (tmp_path / ".partial").rename(tmp_path / "de-fr")
    shutil.copytree(terse_model, tmp_path / "broken", ignore=shutil.ignore_patterns("*.spm"))
    serves("de-fr", "en-de")
    assert server.metric("tsuyaku_reloads_total", result="failed") == 1
    assert server.client.translate(["Hallo."], source_language="de", target_language="fr")
    assert "fr" in [each["code"] for each in fetch(f"{server.url}/languages").json()]

    last = server.translator.models[1]
    (tmp_path / "en-de").unlink()
    serves("de-fr")
    wait_until(lambda: not first.engine.healthy and not last.engine.healthy)
    assert "en" not in [each["code"] for each in fetch(f"{server.url}/languages").json()]


def test_a_request_never_makes_the_server_open_a_model(start, terse_model, monkeypatch):
    server, opened = start(model=[str(terse_model)]), []
    monkeypatch.setattr("tsuyaku.loading.model.cached_bundle", lambda *call: opened.append(call))
    for options in ({"source_language": "de", "target_language": "fr"}, {"model": "owner/name"}):
        with pytest.raises(NotFoundError):
            server.client.translate(["Hallo."], **options)
    assert not opened


def test_memory_returns_after_reloads(tmp_path):
    checkpoint = tiny_checkpoint(model_size=256, feed_forward_size=4096)  # 40 MB
    publish_bundle(checkpoint, choose_target("cpu", "fp32"), tmp_path / "model")
    with serve(tmp_path / "model") as server, Client(server.address) as client:
        client.score([SENTENCE], ["Die"])
        before = server.resident_megabytes()
        for count in range(1, 6):
            server.process.send_signal(signal.SIGHUP)
            assert server.wait_for("reloaded", count)["failed"] == 0
            client.score([SENTENCE], ["Die"])
        assert server.resident_megabytes() < 1.25 * before


def test_the_largest_model_decides_how_many_workers_fill_the_threads(terse_model, monkeypatch):
    settings = ModelSettings("cpu", None, threads=64, max_markup_depth=8, max_beam_size=4)
    assert sources.choose_workers(["not opened"], replace(settings, threads=9)) == 1
    for gigabytes, workers in ((3, 5), (100, 12)):
        monkeypatch.setattr(sources, "usable_memory", lambda size=gigabytes * 2**30: size)
        assert sources.choose_workers([str(terse_model)], settings) == workers
    monkeypatch.setattr(sources, "WEIGHTS_PER_CORE", 100)  # as if it were large
    assert sources.choose_workers([str(terse_model)], settings) == 1
