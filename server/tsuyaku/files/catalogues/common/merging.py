"""Adds the entries that an earlier output lacks, and changes nothing that it has."""

import re
from collections.abc import Iterator, Sequence

from tsuyaku.files.catalogues.common.entries import Entry, indent_at
from tsuyaku.files.extract import line_end, splice
from tsuyaku.text.passage import Edit

_COMMENT_ON_SAME_LINE = re.compile(
    r"(?P<comma>[ \t]*+,)?[ \t]*+"
    r"(?:(?:#|//)[^\r\n]*+|(?:/\*[^\r\n]{0,500}?\*/|<!--[^\r\n]{0,500}?-->)(?=[\r\n]))"
)
_LINE_START = re.compile(r"(?:\r\n|\r|\n)([ \t]*)")


def add_missing(
    existing: str, existing_root: Entry, source: str, source_root: Entry, blank_lines: int = 0
) -> str:
    """The existing text, with a copy of each source entry that it lacks or has left empty.

    A copy goes after the entry that it follows in the source, behind `blank_lines`.
    """
    merger = _Merger(existing, source, blank_lines)
    return splice(existing, merger.merge(existing_root, source_root))


class _Merger:
    def __init__(self, existing: str, source: str, blank_lines: int) -> None:
        self.existing, self.source = existing, source
        self.newline = line_end(existing)
        self.line_break = self.newline * (1 + blank_lines)

    def merge(self, old: Entry, new: Entry) -> Iterator[Edit]:
        if old.is_empty and not new.is_empty and new.translatable and not new.optional:
            ends_in_comment = old.start == len(self.existing) and self.existing[-1:].strip()
            line_break = self.newline if ends_in_comment else ""
            yield old.start, old.end, line_break + self._copy(new, beside=old)
        if not old.children:
            return
        known = {child.identity: child for child in old.children}
        added_after: dict[tuple[str, str], list[Entry]] = {}
        # What comes before every known entry goes after the first, which keeps its comments.
        shared = (known[child.identity] for child in new.children if child.identity in known)
        previous = next(shared, old.children[-1])
        for identity, child in {child.identity: child for child in new.children}.items():
            if identity in known:
                previous = known[identity]
                yield from self.merge(previous, child)
            elif not child.optional:
                added_after.setdefault(previous.identity, []).append(child)
        for identity, entries in added_after.items():
            yield from self._insert(entries, known[identity], old.separator)

    def _insert(self, entries: Sequence[Entry], previous: Entry, separator: str) -> Iterator[Edit]:
        indent = indent_at(self.existing, previous.start)
        comment = _COMMENT_ON_SAME_LINE.match(self.existing, previous.end)
        space = " " if indent is None and not comment else self.line_break + (indent or "")
        copies = separator.join(space + self._copy(entry, beside=previous) for entry in entries)
        if not comment:
            yield previous.end, previous.end, separator + copies
            return
        # The comment stays on the line of the entry that it is about.
        before, after = ("", separator) if comment["comma"] else (separator, "")
        yield from [(previous.end, previous.end, before)] * bool(before)
        yield comment.end(), comment.end(), copies + after

    def _copy(self, entry: Entry, beside: Entry) -> str:
        """The entry's text, with the indentation and the line ends of its new place."""
        old_indent = indent_at(self.source, entry.start) or ""
        new_indent = indent_at(self.existing, beside.start) or ""

        def reindent(match: re.Match[str]) -> str:
            if not match[1].startswith(old_indent):
                return self.newline + match[1]
            return self.newline + new_indent + match[1].removeprefix(old_indent)

        return _LINE_START.sub(reindent, self.source[entry.start : entry.end])
