"""What every file format comes down to."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tsuyaku.text.passage import Edit

_LINE = re.compile(r"([^\r\n]*)(?:\r*\n|\r|\Z)")


@dataclass(frozen=True)
class Extract:
    """The texts of a file or of a part of one, and the way to write it with their translations."""

    texts: Sequence[str]
    rebuild: Callable[[Sequence[str]], str]
    format: str = "text"  # of the texts


def splice(source: str, edits: Iterable[Edit]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, text in sorted(edits):
        parts += source[done:start], text
        done = end
    return "".join(parts) + source[done:]


def find_lines(source: str) -> Iterator[re.Match[str]]:
    """Group 1 is the line without its end."""
    return (match for match in _LINE.finditer(source) if match[0])


def line_end(source: str) -> str:
    match = re.search(r"\r*\n|\r", source)
    return match[0] if match else "\n"
