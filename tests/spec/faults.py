"""Plants classic faults, one at a time, and checks that this suite catches every one.

    python -m tests.spec.faults [PART OF A FAULT'S NAME]...

Each fault of faults.toml goes into a temporary copy of the packages. The tests of the property
that it should break run first, and the others only if those pass.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
import tempfile
import tomllib
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

SUITE = Path(__file__).parent
ROOT = SUITE.parents[1]
PACKAGES = ("export", "server", "training")


class Fault(NamedTuple):
    name: str
    breaks: str  # such as "A2"
    file: str
    old: str
    new: str

    def planted(self):
        """The file's text with the fault in it."""
        path = ROOT / self.file
        source = path.read_text("utf-8") if path.exists() else ""
        if (count := source.count(self.old)) != 1:
            raise LookupError(f"{self.name}: {self.file} has {self.old!r} {count} times, not once")
        return source.replace(self.old, self.new)

    def is_likely_caught_by(self, test_name):
        """Faults of the model show in PyTorch, and others in anything else."""
        in_pytorch = self.file.startswith("training/")
        own_property = test_name.startswith(f"test_{self.breaks.lower()}_")
        return own_property, "[" not in test_name or ("PyTorch" in test_name) == in_pytorch


def read_faults():
    entries = tomllib.loads((SUITE / "faults.toml").read_text("utf-8"))
    return [Fault(name, **fields) for name, fields in entries.items()]


class Observer:
    """A pytest plugin that puts the likeliest tests first, and notes the one that fails."""

    def __init__(self, fault):
        self.fault, self.failure = fault, None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.fault:
            items.sort(key=lambda item: self.fault.is_likely_caught_by(item.name), reverse=True)

    def pytest_runtest_makereport(self, item, call):
        if call.when == "call" and call.excinfo:
            self.failure = f"{item.name} ({call.excinfo.typename})"


def first_failure(fault):
    """The first test to fail with that fault, or with none. It needs a process of its own."""
    with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("w") as silence:
        for package in PACKAGES:
            unneeded = shutil.ignore_patterns("__pycache__", "builtin")
            shutil.copytree(ROOT / package, Path(folder, package), ignore=unneeded)
            sys.path.insert(0, str(Path(folder, package)))
        if fault:
            Path(folder, fault.file).write_text(fault.planted(), "utf-8")
        observer = Observer(fault)
        options = ["-x", "--tb=no", "--hypothesis-profile=unshrunk", "-p", "no:cacheprovider"]
        with redirect_stdout(silence):
            status = pytest.main([str(SUITE), *options], plugins=[observer])
        assert sys.modules["tsuyaku"].__file__.startswith(folder), "the copy was not what ran"
    if status and not observer.failure:  # a fault that cannot even be imported proves nothing
        raise RuntimeError(f"pytest could not run the suite with {fault}: {status!r}")
    return observer.failure


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", help="plant only the faults with one of these in it")
    parser.add_argument("--jobs", type=int, default=1, help="how many to try at once")
    parser.add_argument("--no-control", action="store_true", help="trust that the suite passes")
    parser.add_argument("--check", action="store_true", help="only see that each still applies")
    arguments = parser.parse_args()
    faults = [f for f in read_faults() if any(part in f.name for part in arguments.names or [""])]
    stale = []
    for fault in faults:
        try:
            fault.planted()
        except LookupError as error:
            stale.append(f"no longer applies: {error}")
    if stale or not faults:
        sys.exit("\n".join(stale) or "no fault has such a name")
    if arguments.check:
        print(f"all {len(faults)} faults apply")
        return

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["onnx", "pytest", "torch"])  # imported once, not for each
    with ProcessPoolExecutor(arguments.jobs, context, max_tasks_per_child=1) as pool:
        if not arguments.no_control and (failure := pool.submit(first_failure, None).result()):
            sys.exit(f"the suite fails with no fault planted: {failure}")
        caught = 0
        for fault, failure in zip(faults, pool.map(first_failure, faults), strict=True):
            caught += failure is not None
            print(f"{fault.name:56} {failure or 'SURVIVED'}", flush=True)
    print(f"{caught} of {len(faults)} faults were caught")
    sys.exit(caught < len(faults))


if __name__ == "__main__":
    main()
