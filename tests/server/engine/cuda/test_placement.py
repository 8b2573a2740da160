"""Choosing a device, and lanes that fit it."""

import pytest

from tests.support.cuda import checks
from tests.support.models import random_sources, tiny_checkpoint
from tsuyaku.engine.cuda import device, start
from tsuyaku.engine.cuda.lanes import MEBIBYTE, full_lanes, needed_bytes
from tsuyaku.engine.cuda.sessions import fixed_runners
from tsuyaku.engine.jobs import Job
from tsuyaku.errors import DeviceError
from tsuyaku.loading import placement
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku_export.architecture import Architecture

BASE = Architecture(source_vocabulary_size=37_000, target_vocabulary_size=37_000)
CONFIG = tiny_checkpoint().config.model_copy(update={"architecture": BASE})


@pytest.fixture
def install_gpu(monkeypatch):
    """Pretends that there are GPUs, whose graphs then run on the CPU. Returns each worker's GPU."""
    workers = []

    def on_the_cpu(graphs, number, lanes, preallocate):
        workers.append(number)
        return fixed_runners(*checks.sessions_on(graphs, None), lanes)

    def install(free_mb, total_mb=None, capability=(9, 0)):
        gpu = device.Gpu(free_mb * MEBIBYTE, (total_mb or free_mb) * MEBIBYTE, capability)
        monkeypatch.setattr(start, "inspect_gpu", lambda _: gpu)
        return workers

    monkeypatch.delenv("TSUYAKU_GPU_MEMORY_MB", raising=False)
    monkeypatch.setattr(placement, "check_gpu", lambda _: None)
    monkeypatch.setattr(start, "gpu_runners", on_the_cpu)
    return install


def base_model_mb():
    return needed_bytes(BASE, "fp16", start.choose_lanes(CONFIG, "fp16", [0])) / MEBIBYTE


def test_lanes_fit_the_free_memory_and_leave_room_for_a_reload(install_gpu):
    install_gpu(81_920)
    assert start.choose_lanes(CONFIG, "fp16", [0]) == full_lanes(4)
    install_gpu(8192)
    first = base_model_mb()
    assert 3000 < first < 4096
    install_gpu(8192 - int(first), 8192)
    assert base_model_mb() == first
    install_gpu(2500, 81_920)
    assert 2000 < base_model_mb() < 2500
    install_gpu(500, 81_920)
    with pytest.raises(DeviceError, match=r"needs \d+ MB, and GPU 0 has 450 MB to spare"):
        base_model_mb()


def test_lanes_shrink_to_the_memory_setting(install_gpu, monkeypatch):
    install_gpu(8192)
    monkeypatch.setenv("TSUYAKU_GPU_MEMORY_MB", "6000")
    assert 5500 < base_model_mb() <= 6000
    for setting, message in [("500", r"_MB of \d+ or more"), ("0", "above 0"), ("4G", "not 4G")]:
        monkeypatch.setenv("TSUYAKU_GPU_MEMORY_MB", setting)
        with pytest.raises(DeviceError, match=message):
            base_model_mb()


def test_memory_that_an_open_model_may_still_take_is_not_free(install_gpu):
    install_gpu(1500)
    checkpoint = tiny_checkpoint()
    with (
        model_from_checkpoint(checkpoint, device="cuda"),
        model_from_checkpoint(checkpoint, device="cuda"),
        pytest.raises(DeviceError, match="to spare"),
    ):
        model_from_checkpoint(checkpoint, device="cuda")
    model_from_checkpoint(checkpoint, device="cuda").engine.close()


def test_bf16_is_refused_where_it_has_no_fused_attention(install_gpu):
    install_gpu(16_384, capability=(7, 5))
    with pytest.raises(DeviceError, match=r"bf16 needs .* 8\.0"):
        model_from_checkpoint(tiny_checkpoint(), device="auto", precision="bf16")


def test_each_of_several_gpus_gets_its_workers(install_gpu):
    workers = install_gpu(8192)
    with model_from_checkpoint(tiny_checkpoint(), device="cuda:0,2") as model:
        assert (model.device, model.precision) == ("cuda:0,2", "fp16")
        assert sorted(workers) == [0, 0, 2, 2]
        assert all(model.engine.submit([Job(source) for source in random_sources(9)]).result())


def test_with_no_driver_cuda_fails_and_auto_is_silent(tiny_model, monkeypatch, caplog):
    monkeypatch.setattr(device, "DRIVER", "absent")
    for name, precision in [("cuda", None), ("auto", "fp16")]:
        with pytest.raises(DeviceError, match="no NVIDIA driver"):
            open_model(tiny_model, device=name, precision=precision)
    with open_model(tiny_model, device="auto") as model:
        assert (model.device, model.precision, caplog.text) == ("cpu", "int8", "")


def test_auto_says_why_it_passes_over_a_gpu(tiny_model, install_gpu, monkeypatch, caplog):
    install_gpu(100, 8192)
    with open_model(tiny_model, device="auto") as model:
        assert (model.device, model.precision) == ("cpu", "int8")
    assert "has 90 MB to spare" in caplog.text

    monkeypatch.setattr(placement, "check_gpu", device.check_gpu)
    monkeypatch.setattr(device, "DRIVER", None)  # loads this program, as if it were the driver
    monkeypatch.setattr(device.ort, "get_available_providers", list)
    assert placement.choose_placement("auto", None, None).device == "cpu"
    assert "this ONNX Runtime has no CUDA" in caplog.text


def test_each_fault_of_the_set_up_has_its_remedy(monkeypatch, capfd):
    monkeypatch.setattr(device, "DRIVER", None)
    if device.PROVIDER in device.ort.get_available_providers():
        with pytest.raises(DeviceError, match=r"GPU 99: pip install '\.\[cuda\]'.*nvidia-smi"):
            device.check_gpu(99)
        assert capfd.readouterr() == ("", "")
    monkeypatch.setattr(device.ort, "get_available_providers", list)
    with pytest.raises(DeviceError, match="has no CUDA: pip uninstall onnxruntime,"):
        device.check_gpu(0)
    wheels = {"onnxruntime": ["onnxruntime", "onnxruntime-gpu"]}
    monkeypatch.setattr("importlib.metadata.packages_distributions", lambda: wheels)
    with pytest.raises(DeviceError, match="overwrite each other"):
        device.check_gpu(0)
