"""Sessions and lanes on an NVIDIA GPU. Nothing here ever falls back to the CPU."""

import ctypes
import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from itertools import count
from pathlib import Path

from tsuyaku.engine.cuda.runner import FixedRunner, Place
from tsuyaku.engine.runner import Lane, Runner
from tsuyaku.engine.runtime import Graphs, Session, Sessions, ort, session_options
from tsuyaku.errors import DeviceError
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS

PROVIDER = "CUDAExecutionProvider"
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
MEBIBYTE = 2**20

# While one worker waits for the GPU, the other does its share of the host's work.
WORKERS_PER_GPU = 2

# Attention costs what its buffers could hold, so each length has a lane to its measure.
FULL_LANES = (
    Lane(slots=256, source_tokens=32, beam_size=4, refill_at=3 / 4),
    Lane(slots=128, source_tokens=64, beam_size=4, refill_at=3 / 4),
    Lane(slots=32, source_tokens=128, beam_size=8, refill_at=3 / 4),
    Lane(slots=4, source_tokens=MAX_SOURCE_TOKENS, beam_size=MAX_BEAM_SIZE, refill_at=3 / 4),
)


def check_gpu(number: int) -> None:
    """Raises an error that says what to mend, unless ONNX Runtime can use that GPU."""
    try:
        ctypes.CDLL(DRIVER)
    except OSError as error:
        raise DeviceError(
            f"no NVIDIA driver was found ({DRIVER}): install one for CUDA 13, "
            "and start a container with --gpus all"
        ) from error
    from importlib.metadata import packages_distributions

    if len(wheels := set(packages_distributions().get("onnxruntime", ()))) > 1:
        raise DeviceError(
            f"{' and '.join(sorted(wheels))} overwrite each other: "
            "pip uninstall both, then pip install onnxruntime-gpu"
        )
    if PROVIDER not in ort.get_available_providers():
        raise DeviceError(
            "this ONNX Runtime has no CUDA: pip uninstall onnxruntime, "
            "then pip install onnxruntime-gpu"
        )
    with redirect_stdout(io.StringIO()):  # it prints what the session below will raise
        ort.preload_dlls(cudnn=False)
    from onnx.parser import parse_model

    probe = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    cuda_session(parse_model(probe).SerializeToString(), number)


def cuda_session(graph: Path | bytes, number: int) -> Session:
    options = session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {
        "device_id": number,
        "enable_cuda_graph": 1,
        "use_tf32": 0,
        "sdpa_kernel": 3,  # flash or memory-efficient attention, never cuDNN's
        "arena_extend_strategy": "kSameAsRequested",
    }
    ort.set_default_logger_severity(4)
    remedy = "pip install '.[cuda]' brings NVIDIA's libraries, and nvidia-smi lists the GPUs"
    try:
        session = ort.InferenceSession(graph, options, [(PROVIDER, settings)], enable_fallback=0)
    except Exception as error:
        reason = " ".join(str(error).split())
        raise DeviceError(f"CUDA did not start on GPU {number}: {remedy} ({reason})") from error
    if PROVIDER not in session.get_providers():
        raise DeviceError(f"CUDA did not start on GPU {number}: {remedy}")
    return session


def cuda_sessions(graphs: Graphs, number: int) -> Sessions:
    return Sessions(*(cuda_session(graphs[name], number) for name in Sessions._fields))


def fixed_runners(sessions: Sessions, place: Place, lanes: Sequence[Lane]) -> dict[Lane, Runner]:
    graph_ids = count(1)
    return {lane: FixedRunner(sessions, lane, place, graph_ids) for lane in lanes}


def gpu_runners(graphs: Graphs, number: int, lanes: Sequence[Lane]) -> dict[Lane, Runner]:
    """One worker's. Its graphs share scratch memory, so no other worker may use its sessions."""
    sessions = cuda_sessions(graphs, number)
    try:
        return fixed_runners(sessions, Place("cuda", number), lanes)
    except Exception as error:
        reason = " ".join(str(error).split())
        raise DeviceError(
            f"the model did not start on GPU {number}; if memory ran out, "
            f"lower TSUYAKU_GPU_MEMORY_MB ({reason})"
        ) from error


def fit_lanes(architecture: Architecture, precision: str, memory_mb: int) -> list[Lane]:
    """The largest lanes with which all of a GPU's workers stay within that much memory."""
    value_bytes = 4 if precision == "fp32" else 2
    for sixteenths in range(16, 0, -1):
        lanes = [replace(lane, slots=max(1, lane.slots * sixteenths // 16)) for lane in FULL_LANES]
        needed = WORKERS_PER_GPU * worker_bytes(architecture, value_bytes, lanes) // MEBIBYTE + 1
        if needed <= memory_mb:
            return lanes
    raise DeviceError(f"this model needs TSUYAKU_GPU_MEMORY_MB of {needed} or more")


def worker_bytes(architecture: Architecture, value_bytes: int, lanes: Sequence[Lane]) -> int:
    """An upper estimate: weights, caches, and the scratch memory of every captured graph."""
    attention, vocabulary = (
        architecture.heads * architecture.head_size,
        architecture.target_vocabulary_size,
    )
    shapes = architecture.weight_shapes().values()
    # Tied or not, the graphs hold the target's embedding and the output projection apart.
    values = sum(shape[0] * shape[-1] for shape in shapes if len(shape) == 2)
    values += 2 * vocabulary * architecture.model_size
    logits = 0
    for lane in lanes:
        columns = lane.beam_size * lane.target_tokens
        cache = 2 * architecture.decoder_layers * attention * (columns + lane.source_tokens)
        biases = 4 * architecture.heads * lane.beam_size * columns
        values += (lane.slots + 1) * (cache + biases)
        logits = max(logits, lane.slots * lane.beam_size * vocabulary)
    # The logits exist several times over, in fp32.
    return values * value_bytes + 6 * 4 * logits + 128 * MEBIBYTE
