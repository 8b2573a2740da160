"""Finds a GPU and opens sessions on it. Nothing here ever falls back to the CPU."""

import ctypes
import io
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsuyaku.engine.cuda.capture_lock import calling_cuda
from tsuyaku.engine.runtime import Session, ort, session_options
from tsuyaku.errors import DeviceError

PROVIDER = "CUDAExecutionProvider"
DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76  # from CUdevice_attribute
NEVER_CAPTURED = -1  # the graph id of a run that launches its kernels one by one


class NoDriverError(DeviceError):
    """This machine has no NVIDIA GPU, or a container was given none."""


class Gpu(NamedTuple):
    free_bytes: int
    total_bytes: int
    compute_capability: tuple[int, int]

    @property
    def has_bf16(self) -> bool:
        return self.compute_capability >= (8, 0)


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
    _run_probe(number)


def _run_probe(number: int) -> None:
    """A session opens on any GPU. Only a kernel shows whether the wheel has code for this one."""
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(NEVER_CAPTURED))
    try:
        with calling_cuda():
            empty_session(number).run(None, {"x": np.ones(1, np.float32)}, options)
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower class in common
        reason = " ".join(str(error).split())
        if "NoKernelImage" not in reason:
            raise DeviceError(f"a first kernel failed on GPU {number} ({reason})") from error
        major, minor = inspect_gpu(number).compute_capability
        raise DeviceError(
            f"ONNX Runtime {ort.__version__} has no code for GPU {number}, of compute capability "
            f"{major}.{minor}: install a build of onnxruntime-gpu that has, or use the CPU"
        ) from error


def inspect_gpu(number: int) -> Gpu:
    """Asks the driver, since ONNX Runtime does not tell. CUDA must have started."""
    driver = _load_driver()
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    context = ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            raise DeviceError(f"{function} failed on GPU {number}, with CUDA's error {status}")

    with calling_cuda():
        call("cuInit", 0)
        call("cuDeviceGet", ctypes.byref(device), number)
        call("cuDeviceGetAttribute", ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        call("cuDeviceGetAttribute", ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device)
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)  # ONNX Runtime's own
        call("cuCtxPushCurrent_v2", context)
        try:
            call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        finally:
            call("cuCtxPopCurrent_v2", ctypes.byref(context))
            call("cuDevicePrimaryCtxRelease_v2", device)
    return Gpu(free.value, total.value, (major.value, minor.value))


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
