import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from tests.support.models import FAMILIES, tiny_checkpoint
from tsuyaku.cli.main import main
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.errors import ModelError
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku_export.bundle import read_manifest, write_manifest
from tsuyaku_export.checkpoint import load_checkpoint, save_checkpoint, write_checkpoint
from tsuyaku_export.graphs.builder import Graph
from tsuyaku_export.graphs.transformer import StackBuilder

RUNNABLE = [("cpu", "int8"), ("cpu", "fp32"), ("cuda", "fp16"), ("cuda", "fp32")]


@pytest.fixture
def verify(monkeypatch, capsys):
    """Runs the command, and returns what it would exit with and the table's rows by outcome."""

    def run(model, *options):
        monkeypatch.setenv("COLUMNS", "400")
        arguments = ["verify", "--model", str(model), "--device", "cpu", *options]
        monkeypatch.setattr(sys, "argv", ["tsuyaku", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        heading, *lines = capsys.readouterr().out.splitlines() or [""]
        table = {"heading": heading}
        for outcome in ("passed", "failed", "skipped"):
            rows = [line.partition(f"  {outcome}  ") for line in lines]
            table[outcome] = {name.strip(): rest.strip() for name, found, rest in rows if found}
        return stop.value.code, table

    return run


@pytest.fixture
def bundle(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "bundle")


def published(folder, device="cpu", precision="int8", checkpoint=None):
    publish_bundle(checkpoint or tiny_checkpoint(), choose_target(device, precision), folder / "b")
    return folder / "b"


def sign_again(folder):
    write_manifest(read_manifest(folder).target, folder)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 8 * 4 + 2] ^= 0x40
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("family", "target"),
    [*zip(["paper", "marian", "t5", "t5"], RUNNABLE, strict=True), ("firefox", RUNNABLE[0])],
)
def test_a_sound_bundle_passes_every_check(verify, tmp_path, family, target):
    device, precision = target
    folder = published(tmp_path, device, precision, tiny_checkpoint(**FAMILIES[family]))
    status, table = verify(folder)
    assert not status
    assert table["heading"].startswith(f"{folder}: {device}-{precision}")
    assert (len(table["passed"]), table["failed"], table["skipped"]) == (6, {}, {})


def test_what_cannot_run_without_a_gpu_is_said_to_be_skipped(verify, tmp_path):
    [skipped] = publish_bundle(tiny_checkpoint(), choose_target("cuda", "bf16"), tmp_path / "b")
    status, table = verify(tmp_path / "b")
    assert not status
    assert list(table["passed"]) == ["checksums", "weights"]
    assert table["skipped"] == {skipped.name: "bf16 runs only on a GPU"}


def test_other_models_and_precisions_are_exported_first(verify, tiny_model, tmp_path):
    save_checkpoint(tiny_checkpoint(), tmp_path / "checkpoint")
    for model in (tmp_path / "checkpoint", tiny_model):
        status, table = verify(model, "--precision", "FP32")
        assert not status
        assert ": cpu-fp32" in table["heading"]


@pytest.mark.parametrize("name", ["weights.safetensors", "decoder.onnx.data", "source.spm"])
def test_a_damaged_file_fails_its_checksum(verify, bundle, name):
    flip_a_bit(bundle / name)
    status, table = verify(bundle)
    assert status == "error: verification failed: checksums"
    assert name in table["failed"]["checksums"]


@pytest.mark.parametrize(
    ("name", "target"),
    [("encoder.onnx.data", ("cpu", "int8")), ("decoder.onnx.data", ("cuda", "bf16"))],
)
def test_a_weight_damaged_before_the_checksums_were_taken_is_found(verify, tmp_path, name, target):
    bundle = published(tmp_path, *target)
    flip_a_bit(bundle / name)
    sign_again(bundle)
    status, table = verify(bundle)
    assert status
    assert name.removesuffix(".data") in table["failed"]["weights"]


def test_graphs_of_other_weights_disagree_with_fp32(verify, bundle):
    write_checkpoint(replace(load_checkpoint(bundle), weights=tiny_checkpoint(1).weights), bundle)
    sign_again(bundle)
    assert list(verify(bundle)[1]["failed"]) == ["weights", "agreement with fp32"]


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
@pytest.mark.parametrize(("device", "precision"), RUNNABLE[::2])
def test_a_graph_that_ignores_its_padding_mask_fails(verify, tmp_path, stack, device, precision):
    folder = published(tmp_path, device, precision)
    model = onnx.load(folder / f"{stack}.onnx", load_external_data=False)
    if device == "cuda":
        for node in model.graph.node:
            if node.op_type == "Attention":
                del node.input[4:]  # each sentence's number of keys
    else:
        within_source = next(node.output[0] for node in model.graph.node if node.op_type == "Less")
        [mask] = [node for node in model.graph.node if within_source in node.input]
        mask.input[2] = mask.input[1]  # hidden becomes visible
    (folder / f"{stack}.onnx").write_bytes(model.SerializeToString())
    sign_again(folder)

    status, table = verify(folder)
    assert status
    assert "padding invariance" in table["failed"]


def test_a_scale_shared_by_the_batch_fails(verify, tmp_path, monkeypatch):
    def shared_peak(self, x, axes=None, **attributes):
        own = self.node("ReduceMax", [x, axes], 1, **attributes)[0]
        return self.Max(own, self.Mul(self.node("ReduceMax", [x], 1)[0], np.float32(0.9)))

    monkeypatch.setattr(Graph, "ReduceMax", shared_peak, raising=False)
    assert "batch invariance" in verify(published(tmp_path))[1]["failed"]


def test_beams_that_mix_their_histories_fail_teacher_forcing(verify, tmp_path, monkeypatch):
    step = PackedRunner.step
    monkeypatch.setattr(
        PackedRunner,
        "step",
        lambda self, beams: step(self, replace(beams, parents=0 * beams.parents)),
    )
    folder = published(tmp_path, "cpu", "fp32", tiny_checkpoint(tie_output=False))
    assert list(verify(folder)[1]["failed"]) == ["teacher forcing"]


def test_a_graph_that_cannot_be_read_is_named(verify, bundle):
    (bundle / "decoder.onnx").write_bytes(b"not a graph")
    sign_again(bundle)
    assert "decoder.onnx is truncated or corrupt" in verify(bundle)[0]


def test_faulty_graphs_are_not_published_and_the_old_bundle_stays(bundle, monkeypatch):
    manifest = read_manifest(bundle)

    def hide_nothing(self, visible):
        return self.graph.Where(visible, self.visible, self.visible)

    monkeypatch.setattr(StackBuilder, "mask", hide_nothing)
    with pytest.raises(ModelError, match=r"not published.*padding invariance"):
        publish_bundle(tiny_checkpoint(1), choose_target("cpu", "fp32"), bundle)
    assert read_manifest(bundle) == manifest
    assert list(bundle.parent.iterdir()) == [bundle]


@pytest.mark.parametrize("gain", [0, 5])
@pytest.mark.parametrize(("device", "precision"), RUNNABLE[::2])
def test_a_sound_model_is_published_however_odd_its_weights(tmp_path, gain, device, precision):
    checkpoint = tiny_checkpoint(**FAMILIES["t5"])
    scaled = {name: w * gain if w.ndim == 2 else w for name, w in checkpoint.weights.items()}
    assert read_manifest(
        published(tmp_path, device, precision, replace(checkpoint, weights=scaled))
    )


def test_verify_needs_no_pytorch(tiny_model):
    program = "import sys; sys.modules['torch'] = None; from tsuyaku.cli.main import main; main()"
    command = [sys.executable, "-c", program, "verify", "--model", tiny_model]
    assert (
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("passed")
        == 6
    )
