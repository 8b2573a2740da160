"""The events of pulldown-cmark, in one shape."""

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
    | Options.ENABLE_DEFINITION_LIST
)


class Event(NamedTuple):
    kind: str  # "Text", "Code" and so on. An element gives "Link" and later "/Link".
    value: Any
    start: int  # in bytes. Both events of an element have its whole range.
    end: int


def parse(source: bytes | bytearray) -> Iterator[Event]:
    return _parse(source, _OPTIONS, labels=())


def parse_fragment(source: bytes | bytearray, labels: Collection[str]) -> Iterator[Event]:
    """Part of a file, whose footnotes and link labels are defined elsewhere."""
    return _parse(source, _OPTIONS | Options.ENABLE_OLD_FOOTNOTES, labels)


def link_labels(source: bytes | bytearray) -> set[str]:
    definitions = pyromark.reference_definitions(source.decode(), options=_OPTIONS)
    return {label.casefold() for label in definitions}


def _parse(source: bytes | bytearray, options: Options, labels: Collection[str]) -> Iterator[Event]:
    def resolve(link: Any) -> tuple[str, str] | None:
        """[text][label] is a link even if undefined: another file may define the label."""
        label = link["reference"].casefold()
        is_link = label in labels or link["link_type"] != "Shortcut"
        return (label, "") if is_link else None

    events = pyromark.events_with_range(
        source.decode(), options=options, broken_link_callback=resolve
    )
    for event, at in events:
        kind, value = _name_and_value(event)
        if kind in ("Start", "End"):
            name, value = _name_and_value(value)
            kind = name if kind == "Start" else f"/{name}"
        yield Event(kind, value, at["start"], at["end"])


def _name_and_value(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
