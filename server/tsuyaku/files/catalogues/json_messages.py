"""JSON message catalogues, with or without comments, and Flutter's ARB."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tsuyaku.files.catalogues.common.conventions import apply_conventions
from tsuyaku.files.catalogues.common.entries import Entry, Value, check_depth
from tsuyaku.files.catalogues.common.json_text import STRING, dump_json, load_json, strict_json
from tsuyaku.files.catalogues.common.monolingual import Catalogue, Syntax, extract_monolingual
from tsuyaku.files.extract import Extract, SourceFile

# In valid JSON: a closing bracket, or the first token of a value with its key, if it has one.
_ITEM = re.compile(
    rf"[\]}}]|(?:(?P<key>{STRING})\s*+:\s*+)?(?P<value>{STRING}|[\[{{]|[^\s,\]}}]++)"
)


def extract(file: SourceFile) -> Extract:
    return extract_monolingual(file, Syntax(_parse))


def _parse(text: str) -> Catalogue:
    if not text.strip():
        return Catalogue(text, Entry("", 0, len(text), is_empty=True))
    strict = strict_json(text)
    load_json(strict, parse_int=float)
    encode = partial(dump_json, ensure_ascii=text.isascii() and "\\u" in text)
    root = _locate_entries(strict, encode)
    for entry in root.children:
        if entry.key == "@@locale" and entry.value:
            language = replace(entry.value, encode=lambda tag: encode(tag.replace("-", "_")))
            return replace(apply_conventions(text, root, encode), language=language)
    return apply_conventions(text, root, encode)


def _locate_entries(text: str, encode: Callable[[str], str]) -> Entry:
    """Python's parser has checked the text, but does not say where its values lie."""
    open_entries = [Entry("", 0)]
    for match in _ITEM.finditer(text):
        token = match["value"]
        if token is None:
            closed = open_entries.pop()
            closed.end, closed.is_empty = match.end(), not closed.children
            continue
        siblings = open_entries[-1].children
        entry = Entry(str(len(siblings)), *match.span(), separator=",")
        entry.is_empty = token in ('""', "null")
        siblings.append(entry)
        if match["key"]:
            entry.key, entry.key_range = json.loads(match["key"]), match.span("key")
        if token in ("[", "{"):
            check_depth(text, entry.start, len(open_entries))
            open_entries.append(entry)
        elif token.startswith('"'):
            entry.value = Value(json.loads(token), *match.span("value"), encode)
    return open_entries[0].children[0]
