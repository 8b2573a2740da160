"""ICU plural and select arguments: the syntax stays, and each branch is a passage of its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.passage import OBJECT, Count, Passage
from tsuyaku.text.plurals import CATEGORIES, plural_samples, singular_numbers

MAX_ICU_DEPTH = 16
MAX_GROWTH = 200  # of a message by added branches: three nested plurals in Arabic need 27 times

_HEAD = re.compile(
    r"\{\s*+(?P<name>[\w.]++)\s*+,\s*+(?P<kind>plural|selectordinal|select)\s*+,"
    r"(?:\s*+offset:\s*+(?P<offset>\d{1,9}))?"
)
_SELECTOR = re.compile(r"\s*+(=?[\w.-]++)\s*+\{")
_END = re.compile(r"\s*+\}")
_BRACE = re.compile(r"''|'[{}][^']{0,200}+'|[{}]")  # apostrophes quote a brace
_EXACT = re.compile(r"=\d{1,9}")


class _Branch(NamedTuple):
    selector: re.Match[str]  # from the space in front of the selector to the opening brace
    end: int  # where the closing brace is


class _Argument(NamedTuple):
    head: re.Match[str]
    branches: list[_Branch]
    end: int


def split_choices(
    passage: Passage, target_language: str, in_plural: bool = False, depth: int = 0
) -> Iterator[Passage]:
    """The passages of the branches, then the passage with each such argument as one object."""
    arguments = _find_arguments(passage.text, depth) if "{" in passage.text else []
    if not arguments and not depth:
        yield passage
        return
    for head, branches, _ in arguments:
        is_plural = head["kind"] != "select"
        for selector, end in branches:
            if selector.end() < end:
                branch = passage.slice(selector.end(), end)
                if is_plural:
                    branch = replace(branch, count=_count_of(head, selector[1], target_language))
                yield from split_choices(branch, target_language, in_plural or is_plural, depth + 1)
    passage = passage.replace([(each.head.start(), each.end, OBJECT) for each in arguments])
    quoted_or_count = r"'[{}#][^']*+'|#" if in_plural else r"'[{}][^']*+'"
    passage = passage.hide(match.span() for match in re.finditer(quoted_or_count, passage.text))
    yield replace(passage, escape=_without_syntax(passage.escape, in_plural))


def with_plural_forms(message: str, language: str, depth: int = 0) -> str:
    """Gives each plural argument the language's categories. A new branch is a copy of `other`."""
    parts: list[str] = []
    done = 0
    for head, branches, _ in _find_arguments(message, depth):
        written = [
            (selector, with_plural_forms(message[selector.end() : end], language, depth + 1))
            for selector, end in branches
        ]
        parts += message[done : head.end()], _write_branches(head["kind"], written, language)
        done = branches[-1].end + 1
    result = "".join(parts) + message[done:]
    if len(result) > MAX_GROWTH * len(message):
        raise InvalidRequestError("ICU plurals are nested too deep to be given every plural form")
    return result


def _write_branches(kind: str, branches: list[tuple[re.Match[str], str]], language: str) -> str:
    present = {selector[1]: text for selector, text in branches}
    is_plural = kind != "select" and "other" in present
    needed = plural_samples(language, ordinal=kind == "selectordinal") if is_plural else {}
    parts = []
    for selector, text in branches:
        if selector[1] == "other":
            for each in (each for each in needed if each not in present):
                copied = _text_for_one(present, language) if each == "one" else text
                if copied is not None:
                    parts.append(f"{selector[0].replace('other', each)}{copied}}}")
        # Flutter chooses `zero` for 0 in every language, so that branch stays.
        if not needed or selector[1] in needed or selector[1] not in CATEGORIES[1:]:
            parts.append(f"{selector[0]}{text}}}")
    return "".join(parts)


def _text_for_one(branches: dict[str, str], language: str) -> str | None:
    """Flutter lets `one` override `=1`, so it is left out where no other number selects it."""
    if "=1" not in branches:
        return branches["other"]
    if singular_numbers(language) <= {int(each[1:]) for each in branches if _EXACT.fullmatch(each)}:
        return None
    has_count = "#" in branches["=1"] or "{" in branches["=1"]
    return branches["=1" if has_count else "other"]


def _count_of(head: re.Match[str], selector: str, language: str) -> Count | None:
    if _EXACT.fullmatch(selector):
        return Count(max(int(selector[1:]) - int(head["offset"] or 0), 0), head["name"])
    samples = {"zero": 0, "one": 1, "two": 2}
    samples |= plural_samples(language, ordinal=head["kind"] == "selectordinal")
    return Count(samples[selector], head["name"]) if selector in samples else None


def _find_arguments(text: str, depth: int) -> list[_Argument]:
    """The outermost plural and select arguments that are well formed."""
    if depth > MAX_ICU_DEPTH:
        raise InvalidRequestError(f"ICU arguments are nested over {MAX_ICU_DEPTH} deep")
    head = _HEAD.search(text)
    closing = _pair_braces(text) if head else {}
    arguments = []
    while head:
        end = head.end()
        if head.start() in closing and (branches := _read_branches(text, end, closing)):
            end = closing[head.start()] + 1
            arguments.append(_Argument(head, branches, end))
        head = _HEAD.search(text, end)
    return arguments


def _pair_braces(text: str) -> dict[int, int]:
    closing, opened = {}, []
    for match in _BRACE.finditer(text):
        if match[0] == "{":
            opened.append(match.start())
        elif match[0] == "}" and opened:
            closing[opened.pop()] = match.start()
    return closing


def _read_branches(text: str, offset: int, closing: dict[int, int]) -> list[_Branch]:
    """Empty unless the argument is well formed."""
    branches = []
    while (selector := _SELECTOR.match(text, offset)) and selector.end() - 1 in closing:
        branches.append(_Branch(selector, closing[selector.end() - 1]))
        offset = branches[-1].end + 1
    return branches if _END.match(text, offset) else []


def _without_syntax(escape: Callable[[str], str], in_plural: bool) -> Callable[[str], str]:
    """A plain apostrophe, as in l'{name}, would quote the argument after it."""
    table = str.maketrans("'", "’", "{}#" if in_plural else "{}")
    return lambda text: escape(text.translate(table))
