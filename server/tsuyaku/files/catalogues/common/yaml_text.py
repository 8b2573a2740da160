"""Finds where the strings of a YAML text lie, and writes new ones in the same style."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import yaml

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Entry, Value, check_depth
from tsuyaku.files.extract import line_end
from tsuyaku.text.passage import malformed

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_STRING_TAG, _NULL_TAG = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+\s++(?:#[^\r\n]*+\s*+)*+)*+")
_BLOCK = re.compile(r"(?P<header>[^\r\n]*+)\s*[\r\n](?P<indent> *+)\S")


class YamlReader:
    """Reads the parser's events, which have ranges, and so never expands an alias."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.events: Iterator[Any] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, Entry] = {}
        self.unknown_aliases: dict[str, int] = {}  # with their offsets

    def read(self) -> Entry:
        try:
            return self._read_document()
        except yaml.MarkedYAMLError as error:
            offset = getattr(error.problem_mark, "index", 0)
            raise malformed(self.text, offset, f"this is not YAML: {error.problem}") from error
        except yaml.YAMLError as error:
            raise InvalidRequestError(f"this is not YAML: {str(error).splitlines()[0]}") from error

    def _read_document(self) -> Entry:
        nodes: Iterator[Any] = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        first = next(nodes, None)
        if first is None:
            return Entry("", len(self.text), len(self.text), is_empty=True)
        root = self._read_node(first, depth=1, in_flow=False)
        if second := next(nodes, None):
            raise malformed(self.text, second.start_mark.index, "a catalogue has only one document")
        return root

    def _read_node(self, event: Any, depth: int, in_flow: bool) -> Entry:
        entry = Entry("", event.start_mark.index, event.end_mark.index)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.unknown_aliases.setdefault(str(event.anchor), entry.start)
            return entry
        if event.anchor:
            self.anchors[event.anchor] = entry
        if isinstance(event, yaml.ScalarEvent):
            self._read_scalar(event, entry, in_flow)
        else:
            check_depth(self.text, entry.start, depth)
            self._read_collection(event, entry, depth)
        return entry

    def _read_collection(self, opening: Any, parent: Entry, depth: int) -> None:
        in_flow = bool(opening.flow_style)
        for event in self.events:
            parent.end = event.end_mark.index
            if isinstance(event, yaml.CollectionEndEvent):
                break
            child = first = self._read_node(event, depth + 1, in_flow)
            if isinstance(opening, yaml.MappingStartEvent):
                child = self._read_node(next(self.events), depth + 1, in_flow)
                child.key = getattr(event, "value", self.text[first.start : first.end])
                child.start, child.key_range = first.start, (first.start, first.end)
                # A translation without the merge key has written out what it would bring in.
                child.optional = child.key == "<<"
            else:
                child.key = str(len(parent.children))
                if not in_flow:  # the item begins at its dash
                    child.start = self.text.rfind("-", 0, child.start)
            parent.children.append(child)
        if not in_flow:  # its end event comes after any comments that follow
            parent.end = parent.children[-1].end
        parent.separator = "," if in_flow else ""
        parent.is_empty = not parent.children and not opening.anchor

    def _read_scalar(self, event: Any, entry: Entry, in_flow: bool) -> None:
        tag = _tag_of(event)
        entry.is_empty = (tag == _NULL_TAG or not event.value) and not event.anchor
        properties = _ANCHOR_AND_TAG.match(self.text, entry.start, entry.end)
        start = properties.end() if properties else entry.start
        written = self.text[start : entry.end]
        if event.style in ("|", ">"):  # its range takes in the line breaks after it
            entry.end = start + len(written.rstrip("\r\n "))
        is_ruby_symbol = not event.style and event.value.startswith(":")
        if tag == _STRING_TAG and not is_ruby_symbol:
            encode = partial(encode_scalar, event.style, written, in_flow)
            entry.value = Value(event.value, start, entry.end, encode)


def _tag_of(event: Any) -> str:
    return event.tag or _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)


def encode_scalar(style: str | None, written: str, in_flow: bool, text: str) -> str:
    """In the style of the source if that reads back as the text, and else in double quotes."""
    after = ""
    if style in ("|", ">") and (block := _BLOCK.match(written)):
        after = written[len(written.rstrip("\r\n ")) :]
        body = text.rstrip("\n")
        # In the folded style, a line break is written as an empty line.
        lines = (re.sub(r"\n+", r"\g<0>\n", body) if style == ">" else body).split("\n")
        indented = [line and block["indent"] + line for line in lines]
        candidate = line_end(written).join([block["header"], *indented])
    elif style == "'":
        candidate = "'" + text.replace("'", "''") + "'"
    else:
        candidate = text if not style and text[:1].isalpha() else ""
    document = f"{{key: {candidate}}}" if in_flow else f"key: {candidate}{after}"
    if candidate and _reads_as(document, text):
        return candidate
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=1 << 30).rstrip("\n")


def _reads_as(document: str, text: str) -> bool:
    try:
        events = [
            each for each in yaml.parse(document, _LOADER) if isinstance(each, yaml.NodeEvent)
        ]
    except yaml.YAMLError:
        return False
    values = [getattr(event, "value", None) for event in events]
    return values == [None, "key", text] and _tag_of(events[2]) == _STRING_TAG
