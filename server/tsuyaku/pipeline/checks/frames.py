"""Other ways to put a sentence to a model that has invented its translation, or copied it.

Models invent where a sentence looks like the misaligned pairs of their training data. Behind a
label or a dash, or in quotes, it looks like something else. The frame is then taken off again:

    The wifi was slow.  ->  X1: "The wifi was slow."  ->  X1: "Das WLAN war langsam".
"""

import re
from typing import NamedTuple

LABEL = "X1"  # or whichever stand-in the model can copy and the sentence does not use

_QUOTES = '"„“”«»「」'
_OPENING = {
    "-": re.compile(r"^[-–—]\s*"),
    '"': re.compile(rf"^[{_QUOTES}]\s*"),
    "(": re.compile(r"^[(（]\s*"),
}
_CLOSING = {
    '"': re.compile(rf"\s*[{_QUOTES}](?=[.!?。！？]*$)"),
    ")": re.compile(r"\s*[)）](?=[.!?。！？]*$)"),
}


class Frame(NamedTuple):
    label: str = ""
    opening: str = ""
    closing: str = ""

    @property
    def before(self) -> str:
        label = f"{self.label}: " if self.label else ""
        return label + ("- " if self.opening == "-" else self.opening)

    def suits(self, source: str) -> bool:
        """A sentence's own quotes or brackets could not be told from the frame's."""
        marks = {'"': _QUOTES, ")": "()（）"}.get(self.closing, "")
        return not any(mark in source for mark in marks)

    def remove(self, target: str) -> tuple[int, str] | None:
        """Where the sentence starts, and the sentence. None if the model has moved the frame."""
        rest = target
        if self.label:
            rest = re.sub(rf"^{re.escape(self.label)}\s*[:：]?\s*", "", rest, flags=re.IGNORECASE)
        if self.opening:
            rest = _OPENING[self.opening].sub("", rest)
        start = len(target) - len(rest)
        if self.closing:
            rest = _CLOSING[self.closing].sub("", rest)
        has_label = self.label and self.label.lower() in rest.lower()
        return (start, rest) if rest and self.suits(rest) and not has_label else None


NO_FRAME = Frame()
# In the order in which they are tried.
FRAMES = (
    Frame(LABEL),
    Frame("", "-"),
    Frame(LABEL, '"', '"'),
    Frame("", '"', '"'),
    Frame("", "(", ")"),
)
