"""JSON message catalogues. String values change, and keys, order and layout stay."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import Extract, Segment, SourceFile, splice

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_MESSAGE_KEYS = ("message", "defaultMessage")
# What Chrome's and FormatJS's catalogues keep beside a message, for translators and for programs.
_NOTE_KEYS = ("description", "placeholders", "id", "meaning")


def extract(file: SourceFile) -> Extract:
    source = file.read_text()
    try:
        # As tuples, objects keep their duplicate keys, so their strings pair with the source's.
        tree = json.loads(source, object_pairs_hook=tuple, parse_int=float)
        flags = list(_messages(tree, True, depth=0))
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"line {error.lineno}: this is not JSON: {error.msg}") from error
    except RecursionError as error:
        raise InvalidRequestError("the JSON is nested too deeply") from error
    found = [
        match
        for match, is_message in zip(_STRING.finditer(source), flags, strict=True)
        if is_message
    ]
    texts = [json.loads(match[0]) for match in found]
    ascii_only = source.isascii() and "\\u" in source

    def rebuild(translations: Sequence[str]) -> str:
        edits = [
            (*match.span(), json.dumps(translation, ensure_ascii=ascii_only))
            for match, text, translation in zip(found, texts, translations, strict=True)
            if translation != text
        ]
        return splice(source, edits)

    return Extract([Segment(text) for text in texts], rebuild)


def _messages(node: Any, translatable: bool, depth: int) -> Iterator[bool]:
    """For each string of the document in turn, keys included, whether it is a message."""
    if isinstance(node, str):
        yield translatable
    elif isinstance(node, list):
        for item in node:
            yield from _messages(item, translatable, depth + 1)
    elif isinstance(node, tuple):
        keys = {key for key, _ in node}
        has_notes = (
            depth > 0
            and not keys.isdisjoint(_MESSAGE_KEYS)
            and keys <= {*_MESSAGE_KEYS, *_NOTE_KEYS}
        )
        for key, value in node:
            is_note = key.startswith("@") or key == "$schema" or (has_notes and key in _NOTE_KEYS)
            yield False
            yield from _messages(value, translatable and not is_note, depth + 1)
