"""The events of pulldown-cmark, in one shape."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import pyromark
from pyromark import Options

_OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_MATH
)
_UTF8_CONTINUATION = re.compile(rb"[\x80-\xbf]")


class Event(NamedTuple):
    kind: str  # "Text", "Code" and so on. An element gives "Link" and later "/Link".
    value: Any
    start: int  # both events of an element have its whole range
    end: int


def parse(source: str) -> Iterator[Event]:
    return _parse(source, _OPTIONS, labels=())


def parse_fragment(source: str, labels: Collection[str]) -> Iterator[Event]:
    """Part of a file, whose footnotes and link labels are defined elsewhere."""
    return _parse(source, _OPTIONS | Options.ENABLE_OLD_FOOTNOTES, labels)


def link_labels(source: str) -> set[str]:
    return {label.casefold() for label in pyromark.reference_definitions(source, options=_OPTIONS)}


def _parse(source: str, options: Options, labels: Collection[str]) -> Iterator[Event]:
    def resolve(link: Any) -> tuple[str, str] | None:
        """[text][label] is a link even if undefined: another file may define the label."""
        label = link["reference"].casefold()
        is_link = label in labels or link["link_type"] != "Shortcut"
        return (label, "") if is_link else None

    continuations = [match.start() for match in _UTF8_CONTINUATION.finditer(source.encode())]

    def in_characters(byte_offset: int) -> int:
        return byte_offset - bisect_left(continuations, byte_offset)

    events = pyromark.events_with_range(source, options=options, broken_link_callback=resolve)
    for event, at in events:
        kind, value = _name_and_value(event)
        if kind in ("Start", "End"):
            name, value = _name_and_value(value)
            kind = name if kind == "Start" else f"/{name}"
        yield Event(kind, value, in_characters(at["start"]), in_characters(at["end"]))


def _name_and_value(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
