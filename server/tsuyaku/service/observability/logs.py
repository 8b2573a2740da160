"""One JSON object a line on standard error. Users' text and keys are never passed to it."""

import json
import logging
import os
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

logger = logging.getLogger("tsuyaku.service")

MAX_WAITING_RECORDS = 10_000
BATCH_SECONDS = 0.02  # between writes, so that a busy server's lines go out together
FLUSH_SECONDS = 2
STANDARD_ERROR = 2


class RemoteFault(Exception):
    """An unexpected exception in a child process. Its argument is `describe_fault`'s result."""


def log(level: int, event: str, **fields: Any) -> None:
    if logger.isEnabledFor(level):
        # As logger.log, without its search of the stack for the caller.
        record = logging.LogRecord(logger.name, level, "", 0, event, None, None)
        record.fields = fields
        logger.handle(record)


def describe_fault(error: BaseException) -> dict[str, Any]:
    """What was raised and where, without the message, which may quote a user's text."""
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, RemoteFault):
        return error.args[0]
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in frames]
    return {"exception": type(error).__name__, "traceback": places}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "fields", {"logger": record.name}),
        }
        if record.exc_info and record.exc_info[1]:
            entry |= describe_fault(record.exc_info[1])
        return json.dumps(entry, default=str)


class BackgroundHandler(logging.Handler):
    """Writes on a thread of its own. If nobody reads the log, it drops lines and counts them."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[logging.LogRecord] = deque()  # each stays until it is written
        self._arrived = threading.Event()
        self._dropped = 0
        threading.Thread(target=self._write_forever, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._waiting) >= MAX_WAITING_RECORDS:
            self._dropped += 1
            return
        self._waiting.append(record)
        if not self._arrived.is_set():
            self._arrived.set()

    def flush(self) -> None:
        deadline = time.monotonic() + FLUSH_SECONDS
        while self._waiting and time.monotonic() < deadline:
            time.sleep(BATCH_SECONDS / 4)

    def _write_forever(self) -> None:
        while self._arrived.wait():
            self._arrived.clear()
            records = self._waiting.copy()
            _write("".join(map(self._line, records)).encode())
            for _ in records:
                self._waiting.popleft()
            if self._dropped:
                dropped, self._dropped = self._dropped, 0
                log(logging.WARNING, "log lines dropped", lines=dropped)
            time.sleep(BATCH_SECONDS)

    def _line(self, record: logging.LogRecord) -> str:
        try:
            return f"{self.format(record)}\n"
        except (TypeError, ValueError):  # a library's message does not fit its arguments
            return ""


def _write(data: bytes) -> None:
    """Not through sys.stderr, whose lock a blocked thread would hold at exit."""
    with suppress(OSError):
        while data:
            data = data[os.write(STANDARD_ERROR, data) :]


def configure_logging(level: str) -> logging.Handler:
    handler = BackgroundHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("tsuyaku").setLevel(level.upper())
    return handler
