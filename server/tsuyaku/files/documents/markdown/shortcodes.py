"""The labels of a shortcode that has a line to itself: {{< figure caption="A red house" >}}."""

import re

from tsuyaku.files.documents.markdown.extensions import HiddenExtensions
from tsuyaku.text.passage import Range

_OPENING = re.compile(r"\{\{[<%][^{}]*+")
_LABEL = re.compile(r'\s(?:alt|caption|title)="([^"\\\r\n]++)"')


def find_labels(source: str, hidden: HiddenExtensions) -> list[Range]:
    own_lines = (start for start, _ in hidden.opaque if hidden.copy[start] == "_")
    openings = filter(None, (_OPENING.match(source, start) for start in own_lines))
    return [each.span(1) for tag in openings for each in _LABEL.finditer(source, *tag.span())]


def write_label(text: str) -> str:
    return " ".join(text.split()).replace("\\", "\\\\").replace('"', '\\"')
