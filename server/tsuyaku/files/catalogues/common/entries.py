"""A catalogue as a tree of entries, each with its range in the file's text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tsuyaku.files.extract import line_end
from tsuyaku.text.passage import Range, malformed

MAX_DEPTH = 100
_MAX_PATH_LENGTH = 1000  # bounds the memory that a huge key with many children takes
_INDENT = re.compile(r"[\r\n]([ \t-]*)\Z")  # YAML's dashes count as indentation


@dataclass(slots=True)
class Value:
    """A string of a catalogue: its text without escapes, and where and how to write another."""

    text: str
    start: int
    end: int
    encode: Callable[[str], str]
    format: str = "text"  # the markup of `text`
    is_printf: bool = False  # whether the program may use it as a printf format


@dataclass(slots=True)
class Entry:
    """A key with its value, or with the entries under it. Its range covers both."""

    key: str
    start: int
    end: int = 0
    value: Value | None = None  # None also for a number or another literal
    children: list["Entry"] = field(default_factory=list)
    separator: str = ""  # between its children, apart from white space
    key_range: Range = (0, 0)
    is_empty: bool = False  # written with nothing in it, as "", {} or null
    translatable: bool = True
    optional: bool = False  # a translated catalogue works without it
    plural: str | None = None  # the CLDR category that it is the form for; its key ends in it
    variant: str = ""  # tells apart entries with the same key, as gettext's context does

    @property
    def identity(self) -> tuple[str, str]:
        return self.key, self.variant


def walk(parent: Entry, path: str = "") -> Iterator[tuple[str, Entry]]:
    """The entries under this one with their dotted keys, each before its children."""
    for child in parent.children:
        child_path = join_keys(path, child.key)
        yield child_path, child
        yield from walk(child, child_path)


EntryPath = tuple[tuple[str, str], ...]  # the identities of an entry's ancestors, and its own


def by_path(parent: Entry, path: EntryPath = ()) -> Iterator[tuple[EntryPath, Entry]]:
    for child in parent.children:
        yield (*path, child.identity), child
        if child.children:
            yield from by_path(child, (*path, child.identity))


def join_keys(path: str, key: str) -> str:
    return f"{path}.{key}"[-_MAX_PATH_LENGTH:] if path else key[-_MAX_PATH_LENGTH:]


def check_depth(text: str, offset: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise malformed(text, offset, f"the file is nested over {MAX_DEPTH} deep")


def indent_at(text: str, offset: int) -> str | None:
    """The indentation of what starts here, or None if it is not the first thing on its line."""
    before = text[offset - 256 : offset] if offset > 256 else "\n" + text[:offset]
    match = _INDENT.search(before)
    return match[1].replace("-", " ") if match else None


def sibling_spacer(text: str) -> Callable[[int], str]:
    """The function from where an entry starts to the white space that puts another beside it."""
    newline = line_end(text)
    return lambda start: " " if (indent := indent_at(text, start)) is None else newline + indent


def flat_root(text: str, entries: list[Entry]) -> Entry:
    """The root of a file that is a plain list. With no entries, it is the end of the file."""
    return Entry("", 0 if entries else len(text), len(text), children=entries, is_empty=not entries)


def join_surrogates(text: str) -> str:
    """Escapes count in UTF-16, so an emoji is written as two of them."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
