"""`tsuyaku serve` as a child process on free loopback ports, for benchmarks and tests."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

SERVE = [sys.executable, "-c", "from tsuyaku.cli.main import main; main()", "serve"]


class ServerProcess:
    def __init__(self, *arguments: object, environment: Mapping[str, str] | None = None) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "log")
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*SERVE, "--port", "0", *map(str, arguments)],
                env={**os.environ, **(environment or {})},
                stderr=log,
            )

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
