"""The YAML or TOML settings at the top of a Markdown file. Only a few of them are prose."""

import json
import re
import tomllib
from collections.abc import Iterator, Sequence

import yaml

from tsuyaku.files.documents.markdown.extensions import with_line_feeds
from tsuyaku.files.extract import Extract, Segment, SourceFile, line_finder, splice
from tsuyaku.text.languages import standard_tag
from tsuyaku.text.passage import Edit

_FRONT_MATTER = re.compile(
    r"""\s*---[ \t]*\r?\n(?=\s*+(?:\#|["']?[\w.-]+["']?[ \t]*:))"""
    r"(?P<yaml>.*?)^(?:---|\.\.\.)[ \t]*\r?$"
    r"|\s*\+\+\+[ \t]*\r?\n(?P<toml>.*?)^\+\+\+[ \t]*\r?$",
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


def split_front_matter(source: str) -> tuple[str, str]:
    """The front matter with its fences, if there is any, and the rest."""
    match = _FRONT_MATTER.match(with_line_feeds(source))
    if not match or (match["yaml"] and not re.search(r"^[^#\s].*:", match["yaml"], re.MULTILINE)):
        return "", source  # a heading between two rules
    return source[: match.end()], source[match.end() :]


def extract_front_matter(source: str, file: SourceFile) -> Extract:
    match = _FRONT_MATTER.match(with_line_feeds(source))
    if not match:
        return Extract([], lambda _: "")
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
