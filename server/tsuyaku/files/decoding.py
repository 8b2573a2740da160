"""The one place where a user's text file becomes text."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from tsuyaku.errors import InvalidRequestError

CHUNK_BYTES = 1 << 20  # how much is read at a time; a stream's encoding is detected from the first
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)

_NOT_ASCII = bytes(range(0x80, 0x100))


@contextmanager
def naming_errors(name: object) -> Iterator[None]:
    """Puts a file's name on the errors that do not name a file yet."""
    try:
        yield
    except InvalidRequestError as error:
        error.file = error.file or str(name)
        raise


def detect_encoding(sample: bytes) -> str:
    import chardet

    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=max(len(sample), 1),
        compat_names=False,
    )["encoding"]
    # What follows an ASCII sample is most likely UTF-8. None stands for control characters.
    return "utf-8" if found is None or found == "ascii" else found


def decode_chunks(
    chunks: Iterable[bytes], name: object, encoding: str | None = None
) -> Iterator[str]:
    """The text of each chunk, with its own line ends and no byte order mark."""
    chunks = iter(chunks)
    chunk = next(chunks, b"")
    # A full buffer may end in half a character.
    encoding = encoding or detect_encoding(
        chunk.rstrip(_NOT_ASCII) if len(chunk) >= 4096 else chunk
    )
    try:
        b"a".decode(encoding, "ignore")  # refuses codecs that are not for text, such as hex
        decoder = codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError):
        raise InvalidRequestError(f"there is no encoding named {encoding!r:.40}") from None
    line = 1
    try:
        text = decoder.decode(chunk).removeprefix("\ufeff")
        while chunk:
            yield text
            line += text.count("\n")
            chunk = next(chunks, b"")
            text = decoder.decode(chunk, final=not chunk)
    except UnicodeError as error:
        line += chunk.count(b"\n", 0, getattr(error, "start", 0))
        found = f"this is not {encoding.removesuffix('-sig')} text"
        reason = f"{found}; save it as UTF-8, or name its encoding"
        raise InvalidRequestError(reason, line, file=name) from error


def read_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def read_text(path: Path, encoding: str | None = None) -> str:
    return "".join(decode_chunks([path.read_bytes()], path, encoding))


def stream_lines(stream: IO[bytes], name: object, encoding: str | None = None) -> Iterator[str]:
    """The lines without their ends. Only a line feed ends a line, so parallel files stay paired."""
    unfinished = ""
    for text in decode_chunks(read_chunks(stream), name, encoding):
        *lines, unfinished = (unfinished + text).split("\n")
        yield from (line.rstrip("\r") for line in lines)
    # A file with no line feed at all may be one whose lines end in carriage returns.
    yield from unfinished.removesuffix("\r").split("\r") if unfinished else ()


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    with path.open("rb") as stream:
        return list(stream_lines(stream, path, encoding))
