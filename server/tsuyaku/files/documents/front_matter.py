"""The YAML or TOML settings at the top of a Markdown or HTML page. Only a few are prose."""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import Value
from tsuyaku.files.catalogues.common.json_text import dump_json
from tsuyaku.files.catalogues.common.yaml_text import YamlReader
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice
from tsuyaku.text.languages import standard_tag

_FRONT_MATTER = re.compile(
    r"""\s*---[ \t]*\r?\n(?=\s*+(?:\#|["']?[\w.-]+["']?[ \t]*:))"""
    r"(?P<yaml>.*?)^(?:---|\.\.\.)[ \t]*(?=\r?$)"
    r"|\s*\+\+\+[ \t]*\r?\n(?P<toml>.*?)^\+\+\+[ \t]*(?=\r?$)",
    re.DOTALL | re.MULTILINE,
)
_PROSE_KEYS = {
    *("title", "subtitle", "linktitle", "shorttitle", "sidebar_label", "tagline"),
    *("description", "summary", "excerpt", "abstract", "intro"),
}
_LANGUAGE_KEYS = {"lang", "language"}
_TOML_STRING = re.compile(
    r"""^(\w+)[ \t]*=[ \t]*("(?:[^"\\\n]|\\.)++"|'[^'\n]++')|^\[""", re.MULTILINE
)
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_]\w+)*")


def without_front_matter(source: str) -> str:
    match = _find(source)
    return source[match.end() :] if match else source


def extract_page(
    source: str, file: SourceFile, extract_body: Callable[[str, int], Extract]
) -> Extract:
    """`extract_body` takes what follows any front matter, and the number of its first line."""
    if not (match := _find(source)):
        return extract_body(source, 1)
    head = _extract_settings(source[: match.end()], match, file)
    body = extract_body(source[match.end() :], match[0].count("\n") + 1)

    def rebuild(texts: Sequence[str]) -> str:
        count = len(head.segments)
        return f"{head.rebuild(texts[:count])!s}{body.rebuild(texts[count:])!s}"

    return Extract([*head.segments, *body.segments], rebuild)


def _find(source: str) -> re.Match[str] | None:
    match = _FRONT_MATTER.match(re.sub(r"\r(?!\n)", "\n", source))
    if match and match["yaml"] and not re.search(r"^[^#\s].*:", match["yaml"], re.MULTILINE):
        return None  # a heading between two rules
    return match


def _extract_settings(source: str, match: re.Match[str], file: SourceFile) -> Extract:
    syntax = "toml" if match["yaml"] is None else "yaml"
    offset, line_at = match.start(syntax), line_finder(source)
    prose: list[Value] = []
    segments = []
    languages: list[tuple[Value, str]] = []
    for key, value in (_yaml_values if syntax == "yaml" else _toml_values)(match[syntax]):
        if file.excludes(key):
            continue
        if key.lower() in _PROSE_KEYS:
            prose.append(value)
            text = " ".join(value.text.split())
            segments.append(Segment(text, line=line_at(offset + value.start), key=key))
        elif key in _LANGUAGE_KEYS and _LANGUAGE_TAG.fullmatch(value.text):
            languages.append((value, standard_tag(file.target_language)))

    def rebuild(texts: Sequence[str]) -> str:
        translated = zip(prose, segments, texts, strict=True)
        changed = [(value, text) for value, segment, text in translated if text != segment.text]
        edits = [
            (offset + value.start, offset + value.end, value.encode(text))
            for value, text in changed + languages
        ]
        return splice(source, edits)

    return Extract(segments, rebuild)


def _yaml_values(source: str) -> Iterator[tuple[str, Value]]:
    """The strings at the top level. Front matter that does not parse is left as it is."""
    reader = YamlReader(source)
    with suppress(InvalidRequestError):
        for entry in reader.read().children:
            # An anchor shares the string with other settings, which may not be prose.
            is_shared = any(entry is each for each in reader.anchors.values())
            if entry.value and entry.value.text and not is_shared:
                yield entry.key, entry.value


def _toml_values(source: str) -> Iterator[tuple[str, Value]]:
    """The one-line strings before the first table. tomllib gives no positions."""
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        values = tomllib.loads(source)
        for match in takewhile(lambda match: match[1], _TOML_STRING.finditer(source)):
            if isinstance(value := values.get(match[1]), str):
                yield match[1], Value(value, *match.span(2), dump_json)
