"""Plain text, line for line. It streams: each run of whole lines is handed on as it arrives."""

import re
from collections.abc import Iterator

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, SourceFile


def extract(file: SourceFile) -> Iterator[Extract]:
    pending: list[str] = []
    length, line = 0, 1
    for part in file.stream_text():
        if cut := part.rfind("\n") + 1 or part.rfind("\r", 0, -1) + 1:
            yield (lines := _extract_lines("".join(pending) + part[:cut], line))
            pending, length, line = [], 0, line + len(lines.segments)
        pending.append(part[cut:])
        length += len(part) - cut
        if length > file.limits.max_bytes:
            raise InvalidRequestError(
                f"line {line}: a line may hold {file.limits.max_bytes:,} characters at most"
            )
    if length:
        yield _extract_lines("".join(pending), line)


def _extract_lines(source: str, first_line: int) -> Extract:
    if "\0" in source:
        raise InvalidRequestError("this is not a text file: it holds NUL characters")
    parts = re.split(r"(\r?\n|\r)", source)
    lines, ends = parts[::2], [*parts[1::2], ""]
    return Extract(
        [
            Segment(text, line=line)
            for line, text in enumerate(lines if lines[-1] else lines[:-1], first_line)
        ],
        lambda texts: "".join(text + end for text, end in zip(texts, ends, strict=False)),
    )
