import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.service.harness import fetch, wait_until
from tests.server.service.real_servers import SENTENCE, distinct_sentences, save_terse_model, serve
from tests.support.models import tiny_checkpoint
from tsuyaku import Client
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.loading.model import StoredModel, store_model
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.service.models import sources
from tsuyaku.v1 import translation_pb2 as pb
from tsuyaku_export.checkpoint import WEIGHTS_FILE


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


@pytest.fixture
def opened(monkeypatch):
    """Each model that is opened in this process, with its threads."""
    record, open_model = [], StoredModel.open

    def recording(stored, threads):
        record.append((open_model(stored, threads), threads))
        return record[-1][0]

    monkeypatch.setattr(StoredModel, "open", recording)
    return record


def names(opened, *, still_open=False):
    return [model.name for model, _ in opened if model.engine.healthy or not still_open]


def test_the_models_share_one_budget_of_threads(start, terse_model, opened):
    start(model=[f"one={terse_model}", f"two={terse_model}"], threads=2)
    (_, first), (_, second) = opened
    assert first is second and first.threads == 2


def test_the_least_recently_used_model_makes_room(start, terse_model, opened):
    room = 2 * store_model(terse_model).memory_bytes
    server = start(model=[f"{name}={terse_model}" for name in "abc"], max_model_memory_bytes=room)
    assert not opened
    for name in "abacb":
        assert server.client.translate([SENTENCE], model=name)[0].models == (name,)
    assert (names(opened), names(opened, still_open=True)) == (list("abcb"), list("cb"))
    assert server.metric("tsuyaku_sentences_total") >= 5  # closed engines still count


def test_a_model_is_never_closed_under_a_request(start, terse_model, opened):
    server = start(model=[f"{name}={terse_model}" for name in "abc"], max_model_memory_bytes=1)
    texts = distinct_sentences(50)
    with ThreadPoolExecutor(9) as pool:
        found = pool.map(lambda name: server.client.translate(texts, model=name), "abc" * 6)
        assert [len(each) for each in found] == [50] * 18
    assert len(names(opened, still_open=True)) == 1


def test_a_damaged_model_does_not_stop_the_others(start, terse_model, tmp_path):
    shutil.copytree(terse_model, tmp_path / "cut")
    (tmp_path / "cut" / WEIGHTS_FILE).write_bytes(b"cut")
    server = start(model=[str(tmp_path / "cut"), f"whole={terse_model}"])
    assert [model.name for model in server.client.list_models()] == ["whole"]
    assert server.client.translate([SENTENCE])


def test_a_reload_opens_only_what_changed_and_gives_it_a_new_version(
    start, terse_model, tmp_path, opened
):
    changing = save_terse_model(tmp_path / "changing", seed=1)
    server = start(model=[f"same={terse_model}", str(changing)])
    before = [model.version for model in server.client.list_models()]
    save_terse_model(changing, seed=2)
    server.reload()
    wait_until(lambda: server.metric("tsuyaku_reloads_total", result="ok") == 1)
    after = [model.version for model in server.client.list_models()]
    assert names(opened) == ["same", "changing", "changing"]
    assert before[0] == after[0] and len({*before, *after}) == 3


def test_a_reload_follows_a_folder_of_models(
    start, terse_model, german_to_french, tmp_path, opened
):
    def serves(*expected):
        server.reload()
        wait_until(lambda: [model.name for model in server.client.list_models()] == list(expected))

    (tmp_path / "en-de").symlink_to(terse_model)
    (tmp_path / ".partial").symlink_to(german_to_french)
    (tmp_path / "notes").mkdir()
    server = start(model=[str(tmp_path)], threads=1)
    assert names(opened) == ["en-de"]

    (tmp_path / ".partial").rename(tmp_path / "de-fr")
    shutil.copytree(terse_model, tmp_path / "broken", ignore=shutil.ignore_patterns("*.spm"))
    serves("de-fr", "en-de")
    assert server.metric("tsuyaku_reloads_total", result="failed") == 1
    assert server.client.translate(["Hallo."], source_language="de", target_language="fr")
    assert "fr" in [each["code"] for each in fetch(f"{server.url}/languages").json()]

    (tmp_path / "en-de").unlink()
    serves("de-fr")
    wait_until(lambda: names(opened, still_open=True) == ["de-fr"])
    assert "en" not in [each["code"] for each in fetch(f"{server.url}/languages").json()]


def test_a_request_never_makes_the_server_fetch_a_model(start, terse_model, monkeypatch):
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
        for count in range(1, 4):
            checkpoint.weights[next(iter(checkpoint.weights))][0] += 1
            publish_bundle(checkpoint, choose_target("cpu", "fp32"), tmp_path / "model")
            server.process.send_signal(signal.SIGHUP)
            assert server.wait_for("reloaded", count)["failed"] == 0
            client.score([SENTENCE], ["Die"])
        assert server.resident_megabytes() < 1.25 * before


def test_the_largest_model_decides_how_many_workers_fill_the_threads(terse_model, monkeypatch):
    models = [store_model(terse_model)]
    assert sources.choose_workers(models, threads=9) == 1
    for gigabytes, workers in ((3, 5), (100, 12)):
        monkeypatch.setattr(sources, "usable_memory", lambda size=gigabytes * 2**30: size)
        assert sources.choose_workers(models, threads=64) == workers
    monkeypatch.setattr(sources, "WEIGHTS_PER_CORE", 100)  # as if it were large
    assert sources.choose_workers(models, threads=64) == 1
