"""Reads from a URL, with retries. urllib honours the usual variables for proxies."""

import gzip
import hashlib
import time
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import IO, TypeVar
from urllib.error import HTTPError, URLError
from urllib.request import build_opener

from tsuyaku.errors import ModelError
from tsuyaku.terminal.progress import progress_bar

T = TypeVar("T")

RETRY_SECONDS = (0.5, 2, 4)  # before each further try
TIMEOUT_SECONDS = 15  # of silence
CHUNK_BYTES = 2**20


class UnreachableError(ModelError):
    """A server cannot be reached, or does not supply a file."""


class _WrongContentError(ModelError):
    """What arrived is not what was promised."""


def read_url(url: str, max_bytes: int) -> bytes:
    def read(response: IO[bytes]) -> bytes:
        content = response.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise ModelError(f"{url} has more than {max_bytes:,} bytes")
        return content + response.read()  # which raises if the response was cut short

    return _with_retries(url, read)


def download_gzipped(url: str, path: Path, max_bytes: int, sha256: str | None = None) -> None:
    """Unpacks it as it arrives. Without a `sha256`, gzip's own checksum still finds damage."""

    def unpack(response: IO[bytes]) -> None:
        digest = hashlib.sha256()
        with (
            gzip.open(response) as unpacked,
            path.open("wb") as file,
            progress_bar(path.name, max_bytes if sha256 else None, counts=False) as advance,
        ):
            while chunk := unpacked.read(CHUNK_BYTES):
                digest.update(chunk)
                advance(file.write(chunk))
                if file.tell() > max_bytes:
                    raise ModelError(f"{url} unpacks to more than {max_bytes:,} bytes")
            if not file.tell():
                raise EOFError("it is empty")
        if sha256 and digest.hexdigest() != sha256:
            raise _WrongContentError("its checksum is not the registry's")

    _with_retries(url, unpack)


def _with_retries(url: str, read: Callable[[IO[bytes]], T]) -> T:
    """A machine that is offline fails at once. A busy server or a damaged transfer may recover."""
    delays = iter(RETRY_SECONDS)
    while True:
        failure: ModelError
        try:
            with build_opener().open(url, timeout=TIMEOUT_SECONDS) as response:
                return read(response)
        except HTTPError as error:
            failure = UnreachableError(f"{url} answered {error.code} {error.reason}")
            may_recover = error.code in (408, 429) or error.code >= 500
        except URLError as error:
            failure = UnreachableError(f"{url} cannot be reached: {error.reason}")
            may_recover = isinstance(error.reason, ConnectionResetError)
        except (ConnectionError, TimeoutError, HTTPException, EOFError) as error:
            failure = UnreachableError(f"the download of {url} was cut short: {error}")
            may_recover = True
        except (_WrongContentError, gzip.BadGzipFile, zlib.error) as error:
            failure = ModelError(f"{url} arrived damaged: {error}")
            may_recover = True
        if not may_recover or (delay := next(delays, None)) is None:
            raise failure
        time.sleep(delay)
