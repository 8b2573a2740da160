"""Builds the stand-in CUDA libraries of stub.cc, and reads what they log.

python -m tests.support.cuda.stub COMMAND...     runs any command over them
"""

import ctypes
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE = Path(__file__).with_name("stub.cc")
LIBRARY = "libcudastub.so"
PROVIDER = Path(find_spec("onnxruntime").origin).parent / "capi/libonnxruntime_providers_cuda.so"
MATRIX_PRODUCT = re.compile(r"cublas(\w*[gG]emm\w*|LtMatmul|.geam)")


def build(folder):
    """Returns the environment variables with which a new process loads the libraries."""
    source = SOURCE.read_text()
    imported = subprocess.check_output(["nm", "-D", "--undefined-only", PROVIDER], text=True)
    # Every function that the provider imports and stub.cc leaves out reports success.
    for name in set(re.findall(r" U ((?:__cuda|cu[A-Zdbr])\w+)", imported)):
        if not re.search(rf"[ *]{name}\(", source):
            result = 'record("Blas")' if MATRIX_PRODUCT.fullmatch(name) else "kSuccess"
            source += f'extern "C" int {name}() {{ return {result}; }}\n'
    compile_library = ["g++", "-std=c++17", "-shared", "-fPIC", "-x", "c++", "-", "-o"]
    subprocess.run([*compile_library, folder / LIBRARY], input=source, text=True, check=True)

    # Each library that the provider links is an empty one, of the right version, that links ours.
    headers = subprocess.check_output(["objdump", "-p", PROVIDER], text=True)
    for name in re.findall(r"NEEDED +(libcu\S+)", headers):
        (folder / "version").write_text(f"{name} {{}};")
        linking = f"-Wl,-soname,{name},--version-script=version,--no-as-needed,-L.,-lcudastub"
        subprocess.run([*compile_library, name, linking], input=b"", cwd=folder, check=True)
    # Preloading makes ours win even where NVIDIA's wheels are installed.
    return {"LD_LIBRARY_PATH": str(folder), "LD_PRELOAD": str(folder / LIBRARY)}


def take_events():
    """What was logged since the last call, in a process that runs over the libraries."""
    return _call("stub_take_events", ctypes.c_char_p).decode().splitlines()


def allocated_mb():
    return _call("stub_allocated_bytes", ctypes.c_size_t) / 2**20


def take_peak_mb():
    """The most that was allocated since the last call."""
    return _call("stub_take_peak_bytes", ctypes.c_size_t) / 2**20


def _call(name, result_type):
    function = getattr(ctypes.CDLL(LIBRARY), name)
    function.restype = result_type
    return function()


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | build(Path(temporary))).returncode)
