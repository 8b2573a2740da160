"""Translated files, kept in memory until their callers fetch them, as LibreTranslate's API asks."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field

from grpc import StatusCode

from tsuyaku.service.statuses import CallError

KEEP_SECONDS = 30 * 60
PROMISED_SECONDS = 60  # before which only a file that has been fetched gives way to a new one
FILE_OVERHEAD = 4096  # what a file costs to keep besides its own bytes


@dataclass
class _Download:
    data: bytes
    expiry: asyncio.TimerHandle
    promised_until: float = field(default_factory=lambda: time.monotonic() + PROMISED_SECONDS)


class Downloads:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = 0
        self._files: dict[str, _Download] = {}  # by token, oldest first

    def add(self, data: bytes) -> str:
        """Returns a token that nobody can guess, which is all that a download needs."""
        size, now = len(data) + FILE_OVERHEAD, time.monotonic()
        while self._files and self._bytes + size > self._max_bytes:
            spare = (token for token, file in self._files.items() if file.promised_until <= now)
            if (token := next(spare, None)) is None:
                message = "too many translated files are waiting to be fetched: try again shortly"
                raise CallError(StatusCode.RESOURCE_EXHAUSTED, message)
            self._remove(token)
        token = secrets.token_urlsafe(24)
        expiry = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._remove, token)
        self._files[token] = _Download(data, expiry)
        self._bytes += size
        return token

    def fetch(self, token: str) -> bytes | None:
        if not (file := self._files.get(token)):
            return None
        file.promised_until = 0
        return file.data

    def _remove(self, token: str) -> None:
        file = self._files.pop(token)
        file.expiry.cancel()
        self._bytes -= len(file.data) + FILE_OVERHEAD
