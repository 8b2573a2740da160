"""ICU plural and select arguments: the syntax stays, and each branch is a passage of its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.passage import OBJECT, Passage, Range

MAX_ICU_DEPTH = 16

_HEAD = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,(?:\s*offset:\s*\d+)?")
_SELECTOR = re.compile(r"\s*=?[\w.-]+\s*\{")
_END = re.compile(r"\s*\}")
_BRACE = re.compile(r"''|'[{}][^']{0,200}+'|[{}]")  # apostrophes quote a brace


def split_choices(passage: Passage, counted: bool = False, depth: int = 0) -> Iterator[Passage]:
    """The passage with each such argument as one object, then the passages of its branches."""
    text = passage.text
    head = _HEAD.search(text) if "{" in text else None
    if not head and not depth:
        yield passage
        return
    if depth > MAX_ICU_DEPTH:
        raise InvalidRequestError(f"ICU arguments are nested over {MAX_ICU_DEPTH} deep")
    closing = _pair_braces(text)
    edits = []
    while head:
        branches = _read_branches(text, head.end(), closing)
        end = head.end()
        if branches and head.start() in closing:
            end = closing[head.start()] + 1
            edits.append((head.start(), end, OBJECT))
            for branch in (passage.slice(*at) for at in branches if at[0] < at[1]):
                yield from split_choices(branch, counted or head[1] != "select", depth + 1)
        head = _HEAD.search(text, end)
    passage = passage.replace(edits)
    quoted_or_count = r"'[{}#][^']*'|#" if counted else r"'[{}][^']*'"
    passage = passage.hide(match.span() for match in re.finditer(quoted_or_count, passage.text))
    yield replace(passage, escape=_without_syntax(passage.escape, counted))


def _pair_braces(text: str) -> dict[int, int]:
    closing, opened = {}, []
    for match in _BRACE.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}" and opened:
            closing[opened.pop()] = match.start()
    return closing


def _read_branches(text: str, offset: int, closing: dict[int, int]) -> list[Range]:
    """None at all, unless the argument is well formed."""
    branches = []
    while (selector := _SELECTOR.match(text, offset)) and selector.end() - 1 in closing:
        end = closing[selector.end() - 1]
        branches.append((selector.end(), end))
        offset = end + 1
    return branches if _END.match(text, offset) else []


def _without_syntax(escape: Callable[[str], str], counted: bool) -> Callable[[str], str]:
    """A plain apostrophe, as in l'{name}, would quote the argument after it."""
    table = str.maketrans("'", "’", "{}#" if counted else "{}")
    return lambda text: escape(text.translate(table))
