import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from tests.support.models import random_sources, tiny_checkpoint
from tsuyaku.cli.main import build_app
from tsuyaku.engine.jobs import Job
from tsuyaku.errors import DeviceError, ModelError, TsuyakuError
from tsuyaku.loading import publishing
from tsuyaku.loading.model import open_model
from tsuyaku.loading.verification import Check
from tsuyaku_export.checkpoint import save_checkpoint
from tsuyaku_export.errors import HubError

JOBS = [Job(source) for source in random_sources(3)]


def translate(source, **settings):
    with open_model(source, device="cpu", **settings) as model:
        return model.engine.submit(JOBS).result()


def export(*arguments):
    app = build_app("export")
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def bundle(tmp_path, tiny_model):
    return shutil.copytree(tiny_model, tmp_path / "bundle")


@pytest.fixture
def checkpoint(tmp_path):
    save_checkpoint(tiny_checkpoint(), tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


def test_a_checkpoint_is_exported_once_and_again_when_it_changes(cache, checkpoint, tiny_model):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(translate, [checkpoint] * 3)) == [translate(tiny_model)] * 3
    [graph] = cache.glob("*/decoder.onnx")
    written = graph.stat().st_mtime_ns
    translate(checkpoint)
    assert graph.stat().st_mtime_ns == written
    save_checkpoint(tiny_checkpoint(seed=1), checkpoint)
    assert translate(checkpoint) != translate(tiny_model)
    assert list(cache.glob("*/decoder.onnx")) == [graph]


def test_a_damaged_cache_mends_itself(cache, checkpoint):
    expected = translate(checkpoint)
    next(cache.glob("*/encoder.onnx")).write_bytes(b"")
    assert translate(checkpoint) == expected


def test_a_cache_that_cannot_be_written_is_done_without(cache, checkpoint, tiny_model):
    cache.write_text("a file in the way")
    assert translate(checkpoint) == translate(tiny_model)


def test_a_full_disk_is_reported_and_the_graphs_are_still_verified(
    cache, checkpoint, caplog, monkeypatch
):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(publishing, "write_manifest", fill_the_disk)
    translate(checkpoint)
    assert f"{cache} cannot be written (No space left on device)" in caplog.text
    assert [path.suffix for path in cache.iterdir()] in ([], [".lock"])

    monkeypatch.setattr(publishing, "write_graphs", fill_the_disk)
    monkeypatch.setattr(publishing, "verify_quickly", lambda *_: [Check("a", "failed", "b")])
    with pytest.raises(ModelError, match="failed a check"):
        translate(checkpoint)


def test_a_bundle_is_hashed_again_only_when_a_file_has_changed(cache, bundle, monkeypatch):
    monkeypatch.setattr("tsuyaku.loading.cache.ALWAYS_CHECKED_BYTES", 0)
    translate(bundle)
    with monkeypatch.context() as patch:
        patch.delattr("tsuyaku_export.bundle.sha256")
        translate(bundle)

    path = bundle / "decoder.onnx.data"
    before = path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ModelError, match="is corrupt"):
        translate(bundle)


def test_a_hub_model_is_rebuilt_from_its_older_entry_without_the_hub(
    cache, tiny_model, monkeypatch
):
    def refuse(*_):
        raise HubError("no network")

    monkeypatch.setattr("tsuyaku_export.importers.download", lambda *_: tiny_model)
    expected = translate("owner/name@v1")
    [entry] = cache.glob("name@v1-*/")
    entry.rename(entry.with_name(entry.name.rpartition("-")[0] + "-v1"))
    monkeypatch.setattr("tsuyaku_export.importers.download", refuse)
    assert translate("owner/name@v1") == expected
    with pytest.raises(HubError):
        translate("owner/name@v2")


def test_large_tables_are_mapped_from_files_that_cannot_be_overwritten(
    cache, checkpoint, tiny_model, monkeypatch
):
    monkeypatch.setattr("tsuyaku_export.graphs.builder.MAPPED_BYTES", 2000)
    assert translate(checkpoint) == translate(tiny_model)
    [tables] = cache.glob("*/encoder.onnx.tables")
    assert not tables.stat().st_mode & 0o222


def test_graphs_of_another_version_are_rebuilt_from_the_weights(cache, bundle, tiny_model):
    (bundle / "manifest.json").write_text(json.dumps({"graph_version": 0, "other": "fields"}))
    (bundle / "decoder.onnx").write_bytes(b"an older graph")
    assert translate(bundle) == translate(tiny_model)


def test_a_bundle_keeps_its_precision_unless_another_is_named(cache, checkpoint, tmp_path):
    export(checkpoint, "--output", tmp_path / "out", "--device", "cpu", "--precision", "fp32")
    with open_model(tmp_path / "out", device="cpu") as model:
        assert (model.name, model.precision, cache.exists()) == ("out", "fp32", False)
    assert translate(tmp_path / "out", precision="int8") == translate(checkpoint)


def test_a_cuda_bundle_is_exported_with_no_gpu_and_opens_on_the_cpu(cache, checkpoint, tmp_path):
    assert (
        "cuda-fp16" in export(checkpoint, "--output", tmp_path / "out", "--device", "cuda").stdout
    )
    assert translate(tmp_path / "out") == translate(checkpoint)


def test_export_replaces_a_bundle_and_nothing_else(checkpoint, bundle):
    assert export(checkpoint, "--output", bundle).exit_code == 0
    (bundle / "notes.txt").write_text("mine")
    for folder in (bundle, checkpoint):
        with pytest.raises(TsuyakuError, match="no part of a bundle"):
            export(checkpoint, "--output", folder)
    assert (bundle / "notes.txt").read_text() == "mine"


def test_a_running_model_survives_its_files_being_overwritten(bundle):
    with open_model(bundle, device="cpu") as model:
        expected = model.engine.submit(JOBS).result()
        for path in bundle.iterdir():
            path.write_bytes(bytes(path.stat().st_size))
        assert model.engine.submit(JOBS).result() == expected


@pytest.mark.parametrize("name", ["decoder.onnx", "encoder.onnx.data", "source.spm"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "is truncated"),
        (lambda path: path.write_bytes(path.read_bytes()[::-1]), "is corrupt"),
    ],
)
def test_a_damaged_bundle_gets_one_line(bundle, name, damage, message):
    damage(bundle / name)
    with pytest.raises(ModelError, match=rf"^\S+{name} {message}[^\n]*$"):
        translate(bundle)


def test_what_is_no_model_gets_one_line(tmp_path, bundle):
    for source, message in (
        (str(tmp_path / "absent"), "there is no model at"),
        (tmp_path, "holds no model"),
        (bundle / "decoder.onnx", "is a file: name the model's folder"),
    ):
        with pytest.raises(ModelError, match=message):
            open_model(source)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"device": "cpu", "precision": "fp16"}, "one of int8, fp32"),
        ({"threads": 0}, "from 1 to"),
    ],
)
def test_a_bad_setting_says_what_is_allowed(tiny_model, settings, message):
    with pytest.raises(DeviceError, match=message):
        open_model(tiny_model, **settings)
