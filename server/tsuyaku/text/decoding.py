"""The one place where a user's text file becomes text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsuyaku.errors import InvalidRequestError

SAMPLE_BYTES = 1 << 20  # how much of a stream its encoding is detected from


def detect_encoding(sample: bytes) -> str | None:
    """The name of a codec that also drops a byte order mark, or None if this is not text."""
    from charset_normalizer import from_bytes

    match = from_bytes(sample).best()
    if match is None:
        return None
    return "utf-8-sig" if match.encoding in ("ascii", "utf_8") else match.encoding


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InvalidRequestError(f"{name} cannot be read as text: {error}") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """The whole file, with its own line ends."""
    data = path.read_bytes()
    with _decoding(path):
        return data.decode(encoding or detect_encoding(data) or "utf-8")


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The lines without their ends. Only a line feed ends a line, so parallel files stay paired."""
    text = read_text(path, encoding)
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []
