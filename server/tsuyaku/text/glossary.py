"""Finds a glossary's terms in a text."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.languages import UNIT
from tsuyaku.text.passage import Edit

MAX_TERM_LENGTH = 200


def _key(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).casefold().replace("’", "'")


def _clean(term: str) -> str:
    return unicodedata.normalize("NFC", " ".join(term.split()))


class Glossary:
    """A small letter in a source term matches either case; a capital matches only a capital."""

    def __init__(self, entries: tuple[tuple[str, str], ...]) -> None:
        self._entries: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)  # in units, by the first unit
        for source, target in entries:
            source, target = _clean(source), _clean(target)
            if not 0 < len(source) <= MAX_TERM_LENGTH or len(target) > MAX_TERM_LENGTH:
                raise InvalidRequestError(
                    f"glossary entry {source[:40]!r}: a source term has 1 to {MAX_TERM_LENGTH} "
                    f"characters, and a target term at most {MAX_TERM_LENGTH}"
                )
            key = tuple(map(_key, UNIT.findall(source)))
            self._entries[key].append((source, target))
            self._lengths[key[0]].add(len(key))

    def find(self, text: str) -> list[Edit]:
        """Each term's range and its target, in order. Of two that overlap, the longer wins."""
        units = list(UNIT.finditer(text))
        keys = tuple(_key(unit[0]) for unit in units)
        matches = []
        for first, key in enumerate(keys):
            for length in self._lengths.get(key, ()):
                if first + length <= len(keys):
                    start, end = units[first].start(), units[first + length - 1].end()
                    target = self._target(keys[first : first + length], text[start:end])
                    matches += [(start, end, target)] if target else []
        chosen = []
        taken = bytearray(len(text))
        for start, end, target in sorted(matches, key=lambda match: match[0] - match[1]):
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                chosen.append((start, end, target))
        return sorted(chosen)

    def _target(self, key: tuple[str, ...], found: str) -> str | None:
        fitting = [
            (source == found, found if target in ("", source) else target)
            for source, target in self._entries.get(key, ())
            if not any(a.isupper() and b.islower() for a, b in zip(source, found, strict=False))
        ]
        return max(fitting)[1] if fitting else None


_compile = lru_cache(maxsize=4)(Glossary)  # a stream brings the same glossary with every batch


def compile_glossary(entries: Mapping[str, str]) -> Glossary | None:
    if not isinstance(entries, Mapping) or not all(
        isinstance(source, str) and isinstance(target, str) for source, target in entries.items()
    ):
        raise InvalidRequestError("a glossary maps each source term to its target term, as strings")
    return _compile(tuple(entries.items())) if entries else None
