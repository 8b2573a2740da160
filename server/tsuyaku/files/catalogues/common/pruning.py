"""Finds and removes the entries of an earlier output that its source no longer has."""

import re
from collections.abc import Iterator, Sequence

from tsuyaku.files.catalogues.common.entries import Entry, EntryPath
from tsuyaku.files.extract import splice
from tsuyaku.text.passage import Edit

_COMMA = re.compile(r"\s*,")
_SPACE = re.compile(r"\s*")


def find_left_over(
    old: Entry, new: Entry, path: EntryPath = ()
) -> Iterator[tuple[EntryPath, Entry, Entry]]:
    """Each with its path and its parent. A plural form that only the target has is not one."""
    current = {child.identity: child for child in new.children}
    stems = {child.key.removesuffix(child.plural) for child in new.children if child.plural}
    for child in old.children:
        if twin := current.get(child.identity):
            if child.children and twin.children and twin.translatable:
                yield from find_left_over(child, twin, (*path, child.identity))
        elif not (child.optional or _stem(child.key) in stems):
            yield (*path, child.identity), old, child


def remove_left_over(text: str, old: Entry, new: Entry, *, only_items: bool = False) -> str:
    """With `only_items`, just those of lists, which have no keys."""
    by_parent: dict[int, tuple[Entry, list[Entry]]] = {}
    for _, parent, entry in find_left_over(old, new):
        if not only_items or (
            entry.key.isdecimal() and parent.children[0].key == "0" and entry.key_range == (0, 0)
        ):
            by_parent.setdefault(id(parent), (parent, []))[1].append(entry)
    return splice(text, [edit for each in by_parent.values() for edit in removals(text, *each)])


def removals(text: str, parent: Entry, entries: Sequence[Entry]) -> Iterator[Edit]:
    """Each takes the white space in front of it along, and its comma."""
    gone, done = set(map(id, entries)), 0
    for entry in entries:
        start = entry.start
        while start > done and text[start - 1].isspace():
            start -= 1
        comma = _COMMA.match(text, entry.end) if parent.separator else None
        done = comma.end() if comma else entry.end
        if not start or (start == entry.start and not parent.separator):  # it began the file
            done = _SPACE.match(text, done).end()  # type: ignore[union-attr]
        yield start, done, ""
        kept = (
            [each for each in parent.children if id(each) not in gone]
            if entry is parent.children[-1]
            else []
        )
        if parent.separator and kept and not comma and (last := _COMMA.match(text, kept[-1].end)):
            yield last.end() - 1, last.end(), ""


def _stem(key: str) -> str | None:
    match = re.search(r"(?:^|(?<=_))(?:zero|one|two|few|many|other)\Z", key)
    return key[: match.start()] if match else None
