"""HTML documents."""

import re

from tsuyaku.files.extract import Extract, Segment, SourceFile

_CHARSET = re.compile(r"""(<meta\b[^<>]{0,200}?charset\s*=\s*["']?)(?!utf-?8)[\w-]+""", re.I)


def extract(file: SourceFile) -> Extract:
    """The output is UTF-8, and must not say otherwise."""
    segment = Segment(file.read_text(), "html", line=1)
    return Extract([segment], lambda texts: _CHARSET.sub(r"\1utf-8", texts[0], 1))
