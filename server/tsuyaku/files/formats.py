"""File formats. Each finds the texts of a file, and changes nothing but those."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract

MAX_FILE_CHARACTERS = 64 << 20  # of a file that is read whole, or of one line of a text file

_DECLARED_ENCODING = re.compile(
    r"""(<meta\b[^<>]{0,200}?charset\s*=\s*["']?|<\?xml\b[^<>]{0,200}?encoding\s*=\s*["'])"""
    r"(?!utf-?8)[\w-]+",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"(?:---\r?\n.*?\n---\r?\n)?", re.DOTALL)


def _extract_markup(source: str, format: str) -> Extract:
    """The output is UTF-8, and must not say otherwise."""
    return Extract([source], lambda texts: _DECLARED_ENCODING.sub(r"\1utf-8", texts[0], 1), format)


def _extract_markdown(source: str) -> Extract:
    [front_matter] = _FRONT_MATTER.findall(source)[:1]
    return Extract([source.removeprefix(front_matter)], lambda texts: front_matter + texts[0])


def _extract_with(module: str, function: str, source: str) -> Extract:
    """Imported on first use, since most runs translate plain text and must start quickly."""
    return getattr(import_module(f"tsuyaku.files.{module}"), function)(source)


_WHOLE_FILES: dict[str, Callable[[str], Extract]] = {
    "html": partial(_extract_markup, format="html"),
    "xml": partial(_extract_markup, format="xml"),
    "markdown": _extract_markdown,
    "srt": partial(_extract_with, "documents.subtitles", "extract_srt"),
    "vtt": partial(_extract_with, "documents.subtitles", "extract_vtt"),
    "po": partial(_extract_with, "catalogues.gettext", "extract_po"),
    "json": partial(_extract_with, "catalogues.json_messages", "extract_json"),
}
FILE_FORMATS = ("text", *_WHOLE_FILES)
_ALIASES = {"htm": "html", "xhtml": "html", "md": "markdown", "webvtt": "vtt", "pot": "po"}
_ALIASES |= {"arb": "json", "txt": "text"}


def choose_format(name: str | None, path: Path | None) -> str:
    """The format that is named, or else the one that the file's suffix stands for."""
    format = (name or (path.suffix[1:] if path else "")).lower()
    format = _ALIASES.get(format, format)
    if name and format not in FILE_FORMATS:
        raise InvalidRequestError(f"format must be one of {', '.join(FILE_FORMATS)}, not {name!r}")
    return format if format in FILE_FORMATS else "text"


def extract(parts: Iterable[str], format: str) -> Iterator[Extract]:
    """Text streams, a run of whole lines at a time. Any other format is read to its end first."""
    pending: list[str] = []
    length = 0
    for part in parts:
        cut = (part.rfind("\n") + 1 or part.rfind("\r", 0, -1) + 1) if format == "text" else 0
        if cut:
            yield _extract_lines("".join(pending) + part[:cut])
            pending, length = [], 0
        pending.append(part[cut:])
        length += len(part) - cut
        if length > MAX_FILE_CHARACTERS:
            what = "a line" if format == "text" else f"a file in {format} format"
            raise InvalidRequestError(f"{what} may hold {MAX_FILE_CHARACTERS:,} characters at most")
    if length:
        yield _WHOLE_FILES.get(format, _extract_lines)("".join(pending))


def _extract_lines(source: str) -> Extract:
    if "\0" in source:
        raise InvalidRequestError("this is not a text file: it holds NUL characters")
    parts = re.split(r"(\r?\n|\r)", source)
    lines, ends = parts[::2], [*parts[1::2], ""]
    return Extract(
        lines if lines[-1] else lines[:-1],
        lambda texts: "".join(text + end for text, end in zip(texts, ends, strict=False)),
    )
