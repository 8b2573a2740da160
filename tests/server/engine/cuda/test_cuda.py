import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks import gpu_checks
from tests.support.models import FAMILIES, random_sources, tiny_checkpoint
from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.runner import Lane
from tsuyaku.errors import DeviceError, EngineError
from tsuyaku.loading import placement as devices
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku_export.architecture import Architecture

LANES = [Lane(20, source_tokens=8, beam_size=4, refill_at=3 / 4), Lane(3, 32, 6, 3 / 4)]
OPTIONS = [SearchOptions(1), SearchOptions(attention=True), SearchOptions(6, hypotheses=3)]
JOBS = [
    Job(source, OPTIONS[index % 7 % 3], max_length=3 + index % 11)
    for index, source in enumerate(random_sources(70, longest=10))
]
NARROW_JOBS = [job for job in JOBS if job.options.beam_size <= 4]


@pytest.fixture(params=[None, pytest.param(0, marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def gpu(request):
    """The CUDA graphs run on the CPU provider everywhere, and on a GPU where there is one."""
    if request.param is not None:
        try:
            cuda.check_gpu(request.param)
        except DeviceError as error:
            pytest.skip(str(error))
    return request.param


@pytest.mark.parametrize("family", FAMILIES)
def test_fixed_shapes_give_the_reference_results(family, gpu):
    """Sentences leave at different steps, so slots fall idle, are reused, and buckets change."""
    checkpoint = tiny_checkpoint(**FAMILIES[family])
    with model_from_checkpoint(checkpoint, precision="fp32") as model:
        expected = model.engine.submit(JOBS).result()
    with closing(gpu_checks.fixed_engine(checkpoint, "fp32", gpu, LANES)) as engine:
        results = engine.submit(JOBS).result()
    for hypotheses, references in zip(results, expected, strict=True):
        for found, reference in zip(hypotheses, references, strict=True):
            assert found.tokens == reference.tokens
            assert found.score == pytest.approx(reference.score, abs=1e-4)
            assert found.attention == pytest.approx(reference.attention, abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_stays_near_fp32(family, gpu):
    checkpoint = tiny_checkpoint(**FAMILIES[family])
    assert 0 < gpu_checks.log_probability_error(checkpoint, "fp16", gpu, NARROW_JOBS[:12]) < 0.05


def test_replay_equals_eager_runs(gpu):
    assert gpu_checks.replay_error(tiny_checkpoint(), "fp32", gpu, NARROW_JOBS) < 1e-4


def test_a_residual_stream_past_fp16_does_not_overflow(gpu):
    checkpoint = tiny_checkpoint(**FAMILIES["t5"])
    checkpoint.weights["encoder.layers.0.feed_forward.contract.weight"] *= 2e5
    assert gpu_checks.log_probability_error(checkpoint, "fp16", gpu, NARROW_JOBS[:12]) < 0.05


def test_an_overflow_fails_its_request_and_leaves_nothing_in_the_caches(gpu):
    checkpoint = tiny_checkpoint(tie_embeddings=False)
    checkpoint.weights["source_embedding.weight"][4] = 1e38
    sound = [Job([5, 6], max_length=4)]
    lanes = [replace(LANES[0], slots=1)]
    with (
        pytest.warns(RuntimeWarning, match="overflow"),
        closing(gpu_checks.fixed_engine(checkpoint, "fp32", gpu, lanes)) as engine,
    ):
        expected = engine.submit(sound).result()
        for _ in range(4):
            with pytest.raises(EngineError, match="overflowed"):
                engine.submit([Job([4, 4])]).result()
            assert engine.submit(sound).result() == expected


def test_lanes_shrink_to_the_memory_setting():
    base = Architecture(source_vocabulary_size=37_000, target_vocabulary_size=37_000)
    assert cuda.fit_lanes(base, "fp16", devices.DEFAULT_GPU_MEMORY_MB) == list(cuda.FULL_LANES)
    lanes = cuda.fit_lanes(base, "fp16", 4096)
    assert 2048 < cuda.WORKERS_PER_GPU * cuda.worker_bytes(base, 2, lanes) / 2**20 <= 4096
    with pytest.raises(DeviceError, match=r"needs TSUYAKU_GPU_MEMORY_MB of \d+ or more"):
        cuda.fit_lanes(base, "fp16", 500)


def test_cuda_never_falls_back_and_auto_does(tiny_model, monkeypatch):
    monkeypatch.setattr(cuda, "DRIVER", "absent")
    with pytest.raises(DeviceError, match="no NVIDIA driver"):
        open_model(tiny_model, device="cuda")
    with open_model(tiny_model, device="auto") as model:
        assert (model.device, model.precision) == ("cpu", "int8")


def test_each_fault_of_the_set_up_has_its_remedy(monkeypatch, capfd):
    monkeypatch.setattr(cuda, "DRIVER", None)  # loads this program, as if it were the driver
    if cuda.PROVIDER in cuda.ort.get_available_providers():
        with pytest.raises(DeviceError, match=r"GPU 99: pip install '\.\[cuda\]'.*nvidia-smi"):
            cuda.check_gpu(99)
        assert capfd.readouterr() == ("", "")
    monkeypatch.setattr(cuda.ort, "get_available_providers", list)
    with pytest.raises(DeviceError, match="has no CUDA: pip uninstall onnxruntime,"):
        cuda.check_gpu(0)
    wheels = {"onnxruntime": ["onnxruntime", "onnxruntime-gpu"]}
    monkeypatch.setattr("importlib.metadata.packages_distributions", lambda: wheels)
    with pytest.raises(DeviceError, match="overwrite each other"):
        cuda.check_gpu(0)


def test_each_of_several_gpus_gets_its_workers(monkeypatch):
    started = []

    def on_the_cpu(graphs, number, lanes):
        started.append(number)
        return cuda.fixed_runners(*gpu_checks.sessions_on(graphs, None), lanes)

    monkeypatch.setattr(cuda, "check_gpu", lambda number: None)
    monkeypatch.setattr(cuda, "gpu_runners", on_the_cpu)
    monkeypatch.setattr(cuda, "FULL_LANES", LANES)
    with model_from_checkpoint(tiny_checkpoint(), device="cuda:0,2") as model:
        assert (model.device, model.precision, sorted(started)) == (
            "cuda:0,2",
            "fp16",
            [0, 0, 2, 2],
        )
        assert all(model.engine.submit(JOBS[:9]).result())


@pytest.mark.program
def test_the_cuda_provider_captures_every_node_and_replays_a_step_as_one_launch():
    if not (launcher := os.environ.get("TSUYAKU_TEST_CUDA_STUB")):
        pytest.skip("TSUYAKU_TEST_CUDA_STUB names no launcher for stand-in CUDA libraries")
    cases = [
        f"{family}-{precision}" for family in FAMILIES for precision in ("fp16", "bf16", "fp32")
    ]
    command = [launcher, sys.executable, "-m", "tests.support.cuda_trace", *cases]
    traces = json.loads(subprocess.check_output(command))
    for case in cases:
        start, admit, step = (traces[case][part] for part in ("start", "admit", "step"))
        captured = [event.split()[1] for event in start if event.startswith("[captured]")]
        # Even an upload would be a fault: a replay would read host memory that is long reused.
        assert set(captured) <= {"Kernel", "Blas", "EndCapture"}, case
        assert sum("BeginCapture" in event for event in start) == 5, case  # a graph for each bucket
        kinds = [
            [" ".join(event.split()[:2]) for event in events if not event.startswith("StreamSync")]
            for events in (admit, step)
        ]
        launch = ["MemcpySYNC H2D", "GraphLaunch"]
        assert kinds == [launch, [*launch, "MemcpySYNC D2H"]], case
