"""The one place where a user's text file becomes text."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tsuyaku.errors import InvalidRequestError

SAMPLE_BYTES = 1 << 20  # how much of a stream its encoding is detected from
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

# Among all encodings, a short file is often taken for the wrong one. Among these, it is refused.
_DETECTED = ["utf_8", "utf_16", "utf_32", "utf_16_le", "cp1252", "cp932"]


class FileError(InvalidRequestError):
    """Bad input, in a message that names its file."""


def detect_encoding(sample: bytes) -> str:
    """The name of a codec that also drops a byte order mark."""
    # Valid UTF-8 is UTF-8. Guessing takes a subtitle with ♪ in it for Japanese.
    if b"\0" not in sample and sample.decode(errors="ignore").encode() == sample:
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=_DETECTED).best()
    return match.encoding if match and match.encoding != "utf_8" else "utf-8-sig"


def decode_stream(stream: IO[bytes], name: object, encoding: str | None = None) -> Iterator[str]:
    """The text, in parts as they arrive, with its own line ends."""
    data = stream.read(SAMPLE_BYTES)
    # A sample must not end inside a character: it ends behind a space or a line end.
    whole = next((end for end in range(len(data) & ~3, 0, -4) if data[end - 1] <= 0x20), None)
    encoding = encoding or detect_encoding(data[:whole] if len(data) >= 4096 else data)
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text, such as hex
        decoder = codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise InvalidRequestError(f"there is no encoding named {encoding!r}") from None
    lines = 1
    try:
        text = decoder.decode(data).removeprefix("\ufeff")
        while data:
            yield text
            lines += text.count("\n")
            data = stream.read(SAMPLE_BYTES)
            text = decoder.decode(data, final=not data)
    except UnicodeError as error:
        lines += data.count(b"\n", 0, getattr(error, "start", 0))
        raise FileError(
            f"{name}, line {lines}: this is not {encoding.removesuffix('-sig')} text; "
            "save it as UTF-8, or name its encoding"
        ) from error


def read_text(path: Path, encoding: str | None = None) -> str:
    with path.open("rb") as stream:
        return "".join(decode_stream(stream, path, encoding))


def stream_lines(stream: IO[bytes], name: object, encoding: str | None = None) -> Iterator[str]:
    """The lines without their ends. Only a line feed ends a line, so parallel files stay paired."""
    unfinished = ""
    for text in decode_stream(stream, name, encoding):
        *lines, unfinished = (unfinished + text).split("\n")
        yield from (line.rstrip("\r") for line in lines)
    # A file with no line feed at all may be one whose lines end in carriage returns.
    yield from unfinished.removesuffix("\r").split("\r") if unfinished else ()


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    with path.open("rb") as stream:
        return list(stream_lines(stream, path, encoding))
