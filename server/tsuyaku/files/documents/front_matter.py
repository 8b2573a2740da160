"""The YAML or TOML settings at the top of a Markdown or HTML page. Only a few are prose."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence

import yaml

from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice
from tsuyaku.text.languages import standard_tag
from tsuyaku.text.passage import Edit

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
    is_yaml = match["yaml"] is not None
    values = _yaml_values(match["yaml"]) if is_yaml else _toml_values(match["toml"])
    offset = match.start("yaml" if is_yaml else "toml")
    line_at = line_finder(source)
    prose: list[Edit] = []
    segments = []
    languages: list[Edit] = []
    for key, (start, stop, value) in values:
        if file.excludes(key):
            continue
        start, stop = offset + start, offset + stop
        if key.lower() in _PROSE_KEYS:
            prose.append((start, stop, " ".join(value.split())))
            segments.append(Segment(prose[-1][2], line=line_at(start), key=key))
        elif key in _LANGUAGE_KEYS and _LANGUAGE_TAG.fullmatch(value):
            languages.append((start, stop, standard_tag(file.target_language)))

    def write(start: int, stop: int, text: str) -> Edit:
        is_plain = is_yaml and source[start] not in "\"'" and _reads_as_itself(text)
        return start, stop, text if is_plain else json.dumps(text, ensure_ascii=False)

    def rebuild(texts: Sequence[str]) -> str:
        changed = [(*old[:2], new) for old, new in zip(prose, texts, strict=True) if new != old[2]]
        return splice(source, [write(*edit) for edit in (*changed, *languages)])

    return Extract(segments, rebuild)


def _yaml_values(source: str) -> Iterator[tuple[str, Edit]]:
    """The strings at the top level. Front matter that does not parse is left as it is."""
    try:
        root = yaml.compose(source, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return
    for key, value in root.value if isinstance(root, yaml.MappingNode) else ():
        start, end = value.start_mark.index, value.end_mark.index
        is_shared = source[start:end].startswith(("&", "!"))  # by an anchor, or has a tag
        if value.tag.endswith(":str") and value.value and not is_shared:
            yield str(key.value), (start, start + len(source[start:end].rstrip()), value.value)


def _toml_values(source: str) -> Iterator[tuple[str, Edit]]:
    """The one-line strings before the first table. tomllib gives no positions."""
    try:
        values = tomllib.loads(source)
    except (tomllib.TOMLDecodeError, RecursionError):
        return
    for match in _TOML_STRING.finditer(source):
        if not match[1]:
            return
        if isinstance(value := values.get(match[1]), str):
            yield match[1], (*match.span(2), value)


def _reads_as_itself(text: str) -> bool:
    """Whether YAML needs no quotes around it."""
    try:
        return bool(yaml.safe_load(f"key: {text}") == {"key": text})
    except (yaml.YAMLError, ValueError, RecursionError):
        return False
