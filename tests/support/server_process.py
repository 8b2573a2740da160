"""`tsuyaku serve` as a child process on free loopback ports, for benchmarks and tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

SERVE = [sys.executable, "-c", "from tsuyaku.cli.main import main; main()", "serve"]


class ServerProcess:
    def __init__(
        self,
        *arguments: object,
        environment: Mapping[str, str] | None = None,
        limits: Mapping[int, int] | None = None,
        command: Sequence[str] = SERVE,
    ) -> None:
        """`limits` are by the `resource` module's numbers, such as RLIMIT_NOFILE."""
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "log")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "--port", "0", *map(str, arguments)],
                env={**os.environ, **(environment or {})},
                stderr=log,
            )
        for kind, limit in (limits or {}).items():
            import resource

            resource.prlimit(self.process.pid, kind, (limit, limit))

    def wait_for(self, event: str, occurrence: int = 1, seconds: float = 300) -> dict[str, Any]:
        """The log's entry for an event, once it is there."""
        deadline = time.monotonic() + seconds
        while True:
            over = self.process.poll() is not None or time.monotonic() > deadline
            lines = self.log.read_text().split("\n")[:-1]
            found = [line for line in lines if f'"event": "{event}"' in line]
            if len(found) >= occurrence:
                return json.loads(found[occurrence - 1])
            if over:
                raise RuntimeError(f"the server did not log {event!r}: {lines[-5:]}")
            time.sleep(0.02)

    @property
    def url(self) -> str:
        return f"http://{self.addresses['http']}"

    # The rest reads Linux's /proc.

    def children(self) -> list[int]:
        pid = self.process.pid
        with suppress(FileNotFoundError):  # not every kernel has this list, which is faster
            return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
        pids = [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
        return [each for each in pids if _status(each)[1:2] == [str(pid)]]

    def cpu_seconds(self) -> float:
        """Of the server and its children, ended ones too."""
        ticks = (sum(map(int, _status(pid)[11:15])) for pid in [self.process.pid, *self.children()])
        return sum(ticks) / os.sysconf("SC_CLK_TCK")

    def resident_megabytes(self) -> float:
        """Of the server and its children."""
        pages = (sum(map(int, _status(pid)[21:22])) for pid in [self.process.pid, *self.children()])
        return sum(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def __enter__(self) -> Self:
        try:
            self.addresses = self.wait_for("listening")
            self.address: str = self.addresses["grpc"]
            self.wait_for("serving")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the name, or none if the process has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []
