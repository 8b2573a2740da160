"""Fetching Firefox's models from a local registry, and what happens where it has none."""

import json
import socket

import pytest
from typer.testing import CliRunner

from tests.support.firefox import LocalRegistry, seeded_firefox, small_vocabulary
from tsuyaku import Translator
from tsuyaku.cli.main import build_app
from tsuyaku.errors import ModelError, NotFoundError
from tsuyaku.loading import downloads
from tsuyaku.loading.sources import locate, name_sources
from tsuyaku.pipeline import default_models as defaults
from tsuyaku.pipeline.default_models import default_models
from tsuyaku_export.errors import HubError
from tsuyaku_export.importers import read_source


def run(command, *arguments):
    result = CliRunner().invoke(build_app(command), [command, *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def closed_port_url():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def registry(tmp_path, cache):
    registry = LocalRegistry(tmp_path / "registry")
    registry.add(seeded_firefox(pair=("de", "en")), bleu=40.12, comet22=0.88)
    registry.add(seeded_firefox(pair=("en", "de"), seed=1))
    registry.add(seeded_firefox(pair=("en", "ja"), target=small_vocabulary(64)), "base-memory")
    return registry


@pytest.fixture
def server(registry, monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with registry.served() as server:
        monkeypatch.setenv("TSUYAKU_REGISTRY", f"{server.url}/models.json")
        yield server


@pytest.fixture
def hub(monkeypatch):
    """The names that were asked of the hub. Once it holds None, the hub cannot be reached."""
    asked = []

    def fetch(name):
        if None in asked:
            raise HubError("the hub cannot be reached")
        asked.append(name)

    monkeypatch.setattr(defaults, "_fetch_from_hub", fetch)
    return asked


def test_two_languages_fetch_their_models_once_and_then_work_offline(server, monkeypatch, caplog):
    arguments = "translate", "der Hund", "--from", "de", "--to", "ja", "--json", "--threads", "1"
    first = run(*arguments).stdout
    assert json.loads(first)["models"] == ["firefox:de-en", "firefox:en-ja"]
    assert "Fetching firefox:de-en" in caplog.text and "Fetching firefox:en-ja" in caplog.text
    downloaded = [path for path in server.paths if path.endswith(".gz")]
    assert len(downloaded) == len(set(downloaded)) == 5

    server.paths.clear()
    assert run(*arguments).stdout == first and not server.paths
    monkeypatch.setenv("TSUYAKU_REGISTRY", closed_port_url())
    assert run(*arguments).stdout == first
    assert "firefox:en-de" in run("models").stdout


def test_a_source_is_a_pair_a_language_or_all(registry, monkeypatch):
    monkeypatch.setenv("TSUYAKU_REGISTRY", str(registry.file))
    registry.add(seeded_firefox(pair=("en", "zh_hant")))
    registry.add(seeded_firefox(pair=("en", "sq")), status="Nightly")

    def names(*sources):
        return [name.removeprefix("firefox:") for name in name_sources(sources)]

    assert names("firefox:de", "firefox:en-de") == ["de-en", "en-de"]
    assert names("firefox:all") == ["de-en", "en-de", "en-ja", "en-zh-Hant"]
    assert names("Firefox:ZH_HANT", "firefox:en-sq") == ["en-zh-Hant", "en-sq"]
    assert names("mine=firefox:en-ja", "builtin") == ["mine", "ja-en"]
    with pytest.raises(ModelError, match="no firefox:en-fr: Firefox has de-en, en-de, en-ja"):
        names("firefox:en-fr")
    with pytest.raises(ModelError, match="several models: name one"):
        locate("firefox:de")
    with Translator("firefox:de", threads=1) as translator:
        assert translator.languages() == {"de": ["en"], "en": ["de"]}


def test_the_best_released_model_is_taken(registry, server):
    def chosen(pair):
        return json.loads(run("models", f"firefox:{pair}", "--json").stdout)["architecture"]

    registry.add(seeded_firefox(pair=("de", "en")), "base", "Nightly", comet22=0.95)
    registry.add(seeded_firefox(pair=("de", "en")), "base", "Release Desktop", comet22=0.85)
    registry.add(seeded_firefox(pair=("de", "en")), "base-memory", "Release Android", comet22=0.9)
    registry.add(seeded_firefox(pair=("en", "de")), "base", comet22=0.5)  # the other has no score
    assert (chosen("de-en"), chosen("en-de")) == ("base-memory", "base")


def test_the_list_shows_what_is_cached_and_fetch_updates_it(registry, server):
    def row():
        return next(line for line in run("models").stdout.splitlines() if "de-en" in line).split()

    assert row() == ["firefox:de-en", "German", "to", "English", "tiny", "0", "40.1", "0.88"]
    old = dict(read_source(locate("firefox:de-en")).weights)
    assert row()[-1] == "yes"
    registry.add(seeded_firefox(pair=("de", "en"), seed=5), comet22=0.9)
    assert row()[-1] == "outdated"
    assert (read_source(locate("firefox:de-en")).weights["logits_bias"] == old["logits_bias"]).all()
    run("models", "de-en", "--fetch")
    assert row()[-1] == "yes"
    assert (read_source(locate("firefox:de-en")).weights["logits_bias"] != old["logits_bias"]).any()


def test_a_busy_server_and_a_cut_download_are_retried(server):
    server.faults += [503, "cut"]
    read_source(locate("firefox:en-de"))
    assert sum(".bin" in path for path in server.paths) == 3


@pytest.mark.parametrize(
    ("faults", "tries", "message"),
    [([503] * 9, 3, "answered 503"), (["cut"] * 9, 3, "cut short"), ([404] * 9, 1, "answered 404")],
)
def test_a_download_that_keeps_failing_leaves_nothing(server, cache, faults, tries, message):
    server.faults += faults
    with pytest.raises(ModelError, match=message):
        locate("firefox:en-de")
    assert sum(".bin" in path for path in server.paths) == tries
    assert not [path for path in (cache / "firefox").iterdir() if path.is_dir()]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("uncompressedHash", "0" * 64, "checksum"), ("uncompressedSize", 1000, "more than 1,000")],
)
def test_a_file_that_is_not_the_registrys_is_refused(
    registry, server, cache, hub, field, value, message
):
    registry.listing["models"]["en-de"][0]["files"]["model"][field] = value
    registry.save()
    with pytest.raises(ModelError, match=message):
        default_models("en", ["de"])
    assert not (cache / "firefox/en-de").exists() and not hub


def test_a_cached_file_that_was_cut_is_fetched_again(server):
    [model_file] = locate("firefox:en-de").glob("*.bin")
    model_file.write_bytes(b"")
    read_source(locate("firefox:en-de"))


def test_nothing_in_the_registry_leads_outside_the_cache(registry, server, cache, tmp_path):
    entry = registry.listing["models"]["en-de"][0]
    registry.listing["models"]["x"] = [entry | {"sourceLanguage": "../../escaped"}]
    entry["files"]["vocab"]["path"] = "../../../" + entry["files"]["vocab"]["path"]
    registry.save()
    before = set(tmp_path.rglob("*"))
    assert len(name_sources(["firefox:all"])) == 3
    assert all(path.is_relative_to(cache) for path in set(tmp_path.rglob("*")) - before)

    registry.listing["baseUrl"] = registry.folder.as_uri()
    registry.add(seeded_firefox(pair=("en", "fr")))
    with pytest.raises(ModelError, match="not on the web"):
        locate("firefox:en-fr")


def test_downloads_go_through_the_proxy(server, monkeypatch):
    unreachable = closed_port_url()
    monkeypatch.setenv("TSUYAKU_REGISTRY", f"{unreachable}/models.json")
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.delenv("NO_PROXY", raising=False)
    locate("firefox:en-de")
    assert len(server.paths) == 3 and all(path.startswith(unreachable) for path in server.paths)


def test_a_leg_that_firefox_lacks_falls_back_on_opus_mt(server, hub, caplog):
    found = default_models("de-AT", ["pt-BR", "pl", "en-GB", "de"])
    assert found == ["firefox:de-en", *hub]
    assert hub == ["Helsinki-NLP/opus-mt-tc-big-en-pt", "Helsinki-NLP/opus-mt-en-zlw"]
    assert "opus-mt-en-zlw from en to pl, since Firefox has no released model" in caplog.text
    with pytest.raises(NotFoundError, match=r"no model from en to ko: .*de-en, en-de, en-ja"):
        default_models("en", ["ko"])


def test_offline_japanese_gets_the_built_in_model_with_a_notice(cache, hub, monkeypatch, caplog):
    monkeypatch.setenv("TSUYAKU_REGISTRY", closed_port_url())
    assert default_models("ja", ["en"]) == ["Helsinki-NLP/opus-mt-ja-en"]
    assert "cannot be reached" in caplog.text
    hub.append(None)
    assert default_models("jpn", ["en-GB"]) == ["builtin"]
    assert "Using the built-in model" in caplog.text
    with pytest.raises(ModelError, match=r"no model from en to de can be fetched: .* the hub"):
        default_models("en", ["de"])
    with pytest.raises(NotFoundError, match=r"no model from en to ja: .*OPUS-MT has af-en"):
        default_models("en", ["ja"])
