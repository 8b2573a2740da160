"""Markdown documents."""

import re

from tsuyaku.files.extract import Extract, Segment, SourceFile

_FRONT_MATTER = re.compile(r"(?:---\r?\n.*?\n---\r?\n)?", re.DOTALL)


def extract(file: SourceFile) -> Extract:
    source = file.read_text()
    [front_matter] = _FRONT_MATTER.findall(source)[:1]
    body = Segment(source.removeprefix(front_matter), line=1 + front_matter.count("\n"))
    return Extract([body], lambda texts: front_matter + texts[0])
