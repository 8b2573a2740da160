"""Finds a glossary's terms in a text, in time and memory that are linear in the text."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping
from itertools import accumulate, islice

from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.languages import UNIT
from tsuyaku.text.passage import Edit

MAX_TERM_LENGTH = 200
MAX_GROWTH = 10  # target terms may add so many times a text's length to it

_LONG_TERM = 8  # units; terms of this many or more share one automaton
_MAX_SPELLINGS = 16  # of one term, that are tried where none matches exactly
_NOT_A_GLOSSARY = "a glossary maps each source term to its target term, as strings"


def _key(units: list[str]) -> str:
    """Each unit between two line feeds, without case, so that only whole words can match."""
    joined = "\n" + "\n\n".join(units) + "\n"
    valid = joined if joined.isascii() else joined.encode(errors="replace").decode()
    return unicodedata.normalize("NFKC", valid).casefold().replace("’", "'")


def _clean(term: str) -> str:
    return unicodedata.normalize("NFC", " ".join(term.split()))


class Glossary:
    """A small letter in a source term matches either case; a capital matches only a capital."""

    def __init__(self, entries: dict[str, str]) -> None:
        from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

        self.entries = entries
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)  # by key: source to target
        keys_by_length: dict[int, list[str]] = defaultdict(list)
        for entry in entries.items():
            source, target = _checked(*entry)
            units = UNIT.findall(source)
            key = _key(units)
            if key not in self._spellings:
                keys_by_length[min(len(units), _LONG_TERM)].append(key)
            self._spellings[key][source] = target
        # One automaton for each length, the longest first: within one, matches never overlap.
        self._automata = [
            AhoCorasick(
                keys,
                MatchKind.LeftmostLongest,
                store_patterns=False,
                implementation=Implementation.ContiguousNFA,
            )
            for _, keys in sorted(keys_by_length.items(), reverse=True)
        ]

    def find(self, text: str) -> list[Edit]:
        """Each term's range and its target, in order. Of two that overlap, the longer wins."""
        haystack = _key(UNIT.findall(text))
        found: list[Edit] = []
        spans: list[tuple[int, int]] = []
        offsets: list[int] = []  # of each unit in the haystack
        for automaton in self._automata:
            matches = automaton.find_matches_as_indexes(haystack)
            if not matches:
                continue
            if not spans:
                spans = [unit.span() for unit in UNIT.finditer(text)]
                offsets = [0, *accumulate(len(key) + 2 for key in haystack[1:-1].split("\n\n"))]
            remaining = list(haystack)
            for _, first, last in matches:
                start = spans[bisect_left(offsets, first)][0]
                end = spans[bisect_left(offsets, last) - 1][1]
                if target := self._target(haystack[first:last], text[start:end]):
                    found.append((start, end, target))
                    remaining[first:last] = "\t" * (last - first)  # in no key
            haystack = "".join(remaining)
        return sorted(found)

    def _target(self, key: str, found: str) -> str | None:
        spellings = self._spellings[key]
        fitting = (
            source
            for source in islice(spellings, _MAX_SPELLINGS)
            if not any(a.isupper() and b.islower() for a, b in zip(source, found, strict=False))
        )
        # Capitals sort first, so this is the spelling that asks for the most of them.
        source = found if found in spellings else min(fitting, default=None)
        if source is None:
            return None
        return " ".join(found.split()) if spellings[source] in ("", source) else spellings[source]


def _checked(source: object, target: object) -> tuple[str, str]:
    if not isinstance(source, str) or not isinstance(target, str):
        raise InvalidRequestError(_NOT_A_GLOSSARY)
    source, target = _clean(source), _clean(target)
    if not 0 < len(source) <= MAX_TERM_LENGTH or len(target) > MAX_TERM_LENGTH:
        raise InvalidRequestError(
            f"glossary entry {source[:40]!r}: a source term has 1 to {MAX_TERM_LENGTH} "
            f"characters, and a target term at most {MAX_TERM_LENGTH}"
        )
    return source, target


_recent: deque[Glossary] = deque(maxlen=4)  # a caller sends the same glossary with every request


def compile_glossary(entries: Mapping[str, str]) -> Glossary | None:
    if not isinstance(entries, Mapping):
        raise InvalidRequestError(_NOT_A_GLOSSARY)
    if not entries:
        return None
    entries = entries if isinstance(entries, dict) else dict(entries)
    for glossary in _recent.copy():
        if glossary.entries == entries:
            return glossary
    glossary = Glossary(dict(entries))
    _recent.appendleft(glossary)
    return glossary


def check_growth(text_length: int, term_length: int) -> None:
    if term_length > MAX_GROWTH * text_length + 2 * MAX_TERM_LENGTH:
        raise InvalidRequestError(
            f"the glossary's target terms would make the text over {MAX_GROWTH} times as long"
        )
