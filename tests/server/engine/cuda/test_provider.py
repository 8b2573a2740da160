"""ONNX Runtime's real CUDA provider, over stand-in CUDA libraries that execute no kernel."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support.cuda import scenarios, stub
from tests.support.models import FAMILIES

pytestmark = pytest.mark.program


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a scenario, with those environment variables, in a process that has the libraries."""
    if not (shutil.which("g++") and stub.PROVIDER.exists()):
        pytest.skip("the stand-in CUDA libraries need g++ and onnxruntime-gpu, on Linux")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in stub.build(tmp_path_factory.mktemp("cuda")).items():
                patch.setenv(name, value)
            process.submit(int).result()  # starts it

        def run(scenario, *arguments, **settings):
            return process.submit(scenarios.with_settings, settings, scenario, *arguments).result()

        yield run


@pytest.mark.parametrize("precision", ["fp16", "bf16", "fp32"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_node_is_captured_and_a_step_is_one_launch(run, family, precision):
    start, admit, step = run(scenarios.trace, family, precision)
    assert start.count("BeginCapture") == 5  # a graph for each bucket
    assert not [event for event in start if "Fault" in event]
    captured = [event.split()[1:] for event in start if event.startswith("[captured]")]
    # A copy would be one of a whole cache, or from host memory that a replay no longer owns.
    assert {kind for kind, *_ in captured} == {"Kernel", "Blas"}

    kernels = [event[1] for event in captured if event[0] == "Kernel"]
    assert not [name for name in kernels if "ScatterND" in name]  # it writes serially
    # Each attention is one fused kernel, of the kind that stops at each sentence's own length.
    attentions = [name for name in kernels if "attention_kernel" in name]
    assert len(attentions) == 2 * 6 + 3 * 12
    assert all("right_padding" in name for name in attentions)

    def calls(events):
        return [" ".join(event.split()[:2]) for event in events if "Synchronize" not in event]

    assert calls(admit) == ["Memcpy H2D", "GraphLaunch"]
    assert calls(step) == ["Memcpy H2D", "GraphLaunch", "Memcpy D2H"]


def test_one_sentence_allocates_and_captures_only_what_it_needs(run, tiny_model):
    lazy = run(scenarios.one_sentence, tiny_model)
    whole = run(scenarios.one_sentence, tiny_model, TSUYAKU_GPU_PREALLOCATE="1")
    assert (lazy["captures"], whole["captures"]) == (2, 56)
    assert lazy["peak_mb"] < whole["peak_mb"] / 100


def test_reloads_disturb_no_other_model_and_return_their_memory(run, tiny_model):
    settings = {"TSUYAKU_GPU_PREALLOCATE": "1", "TSUYAKU_GPU_MEMORY_MB": "440"}
    result = run(scenarios.reloads, tiny_model, 10, **settings)
    assert result["requests"] > 0
    assert result["faults"] == []
    assert len(set(result["held_mb"])) == len(set(result["peak_mb"])) == 1
    assert result["left_mb"] == 0


def test_a_model_recovers_from_running_out_of_memory(run, tiny_model):
    message, answers = run(scenarios.memory_runs_out, tiny_model)
    assert "lower TSUYAKU_GPU_MEMORY_MB" in message
    assert answers == 500


@pytest.mark.hub
def test_t5_small_answers_at_every_beam_size_within_its_memory(run, t5_small):
    result = run(scenarios.every_beam_size, t5_small, TSUYAKU_GPU_MEMORY_MB="2048")
    assert result["answers"] == [2] * 16
    assert result["estimate_mb"] / 2 < result["peak_mb"] <= result["estimate_mb"] <= 2048
