"""ONNX Runtime's real CUDA provider, over stand-in CUDA libraries that execute no kernel."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support.cuda import scenarios, stub
from tests.support.models import FAMILIES
from tsuyaku.errors import DeviceError

pytestmark = pytest.mark.program

VOCABULARY = {"source_vocabulary_size": 256_000, "target_vocabulary_size": 256_000}
MADLAD_3B = VOCABULARY | {"model_size": 1024, "feed_forward_size": 8192, "gated": True}
MADLAD_3B |= {"heads": 16, "attention_size": 2048, "encoder_layers": 32, "decoder_layers": 32}
NLLB_3B = VOCABULARY | {"model_size": 2048, "feed_forward_size": 8192, "heads": 16}
NLLB_3B |= {"encoder_layers": 24, "decoder_layers": 24}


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
    assert len(attentions) == 2 * 6 + 3 * (6 if family == "firefox" else 12)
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


@pytest.mark.parametrize("beam_size", [1, 4, 6])
def test_the_default_beam_uses_every_lane_and_gets_the_large_ones(run, beam_size):
    result = run(scenarios.default_beam, beam_size)
    assert result["used"] == result["lanes"]
    first, second, *_ = result["lanes"]
    assert (first.beam_size, second.beam_size) == (beam_size, beam_size)
    assert (first.slots, second.slots) == (1024 // beam_size, 512 // beam_size)
    assert result["captures"] > 2 * len(result["lanes"])


@pytest.mark.parametrize("sizes", [MADLAD_3B, NLLB_3B])
def test_a_large_model_gets_real_batches_or_says_that_it_has_none(run, sizes):
    slots, warnings = run(scenarios.planned_slots, sizes)
    assert slots[0] >= 64 and slots[1] >= 32 and not warnings
    # On a card of 24 GB, it gives up the room for a reload.
    slots, warnings = run(scenarios.planned_slots, sizes, CUDA_STUB_MEMORY_MB="24576")
    assert slots[0] == 32 and not warnings
    slots, [warning] = run(scenarios.planned_slots, sizes, TSUYAKU_GPU_MEMORY_MB="14000")
    assert f"only {slots[0]}, " in warning and "Raise TSUYAKU_GPU_MEMORY_MB" in warning
    _, [warning] = run(scenarios.planned_slots, sizes, CUDA_STUB_MEMORY_MB="16384")
    assert "Free the GPU's memory" in warning


@pytest.mark.parametrize(("sm", "capability"), [("70", "7.0"), ("100", "10.0")])
def test_a_gpu_that_the_wheel_has_no_code_for_is_passed_over(run, tiny_model, sm, capability):
    reason = f"has no code for GPU 0, of compute capability {capability}"
    device, [warning] = run(scenarios.chosen_device, tiny_model, "auto", CUDA_STUB_SM=sm)
    assert device == "cpu" and reason in warning
    with pytest.raises(DeviceError, match=reason):
        run(scenarios.chosen_device, tiny_model, "cuda", CUDA_STUB_SM=sm)
    assert run(scenarios.chosen_device, tiny_model, "auto") == ("cuda:0", [])


def test_a_nan_fails_only_its_own_request_and_clears_only_its_own_slot(run):
    (before, error, after), cleared_slots = run(scenarios.one_slot_overflows)
    assert "overflowed" in error
    assert (before, after, cleared_slots) == (None, None, {(1,)})


@pytest.mark.hub
def test_t5_small_answers_at_every_beam_size_within_its_memory(run, t5_small):
    result = run(scenarios.every_beam_size, t5_small, TSUYAKU_GPU_MEMORY_MB="2048")
    assert result["answers"] == [2] * 16
    assert result["estimate_mb"] / 2 < result["peak_mb"] <= result["estimate_mb"] <= 2048
