"""Finds a GPU and opens sessions on it. Nothing here ever falls back to the CPU."""

import ctypes
import io
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tsuyaku.engine.cuda.capture_lock import calling_cuda
from tsuyaku.engine.runtime import Session, ort, session_options
from tsuyaku.errors import DeviceError

PROVIDER = "CUDAExecutionProvider"
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
COMPUTE_CAPABILITY_MAJOR = 75  # from CUdevice_attribute


class NoDriverError(DeviceError):
    """This machine has no NVIDIA GPU, or a container was given none."""


class Gpu(NamedTuple):
    free_bytes: int
    total_bytes: int
    has_bf16: bool


def check_gpu(number: int) -> None:
    """Raises an error that says what to mend, unless ONNX Runtime can use that GPU."""
    _load_driver()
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
    with calling_cuda():
        empty_session(number)


def inspect_gpu(number: int) -> Gpu:
    """Asks the driver, since ONNX Runtime does not tell. `check_gpu` must have passed."""
    driver = _load_driver()
    device, major, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise DeviceError(f"{function} failed on GPU {number}, with CUDA's error {status}")

    with calling_cuda():
        call("cuInit", 0)
        call("cuDeviceGet", ctypes.byref(device), number)
        call("cuDeviceGetAttribute", ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)  # ONNX Runtime's own
        call("cuCtxPushCurrent_v2", context)
        try:
            call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        finally:
            call("cuCtxPopCurrent_v2", ctypes.byref(context))
            call("cuDevicePrimaryCtxRelease_v2", device)
    return Gpu(free.value, total.value, has_bf16=major.value >= 8)


def cuda_session(graph: Path | bytes, number: int) -> Session:
    options = session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {
        "device_id": number,
        "enable_cuda_graph": 1,
        "use_tf32": 0,
        "sdpa_kernel": 2,  # memory-efficient attention, the one fused kernel that takes a bias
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


def empty_session(number: int) -> Session:
    """A session with no weights, which shows that CUDA starts, and has a memory arena."""
    return cuda_session(_smallest_graph(), number)


@cache
def _smallest_graph() -> bytes:
    from onnx.parser import parse_model

    text = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    return parse_model(text).SerializeToString()


def _load_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(DRIVER)
    except OSError as error:
        raise NoDriverError(
            f"no NVIDIA driver was found ({DRIVER}): install one for CUDA 13, "
            "and start a container with --gpus all"
        ) from error
