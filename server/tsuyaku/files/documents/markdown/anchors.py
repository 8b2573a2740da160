"""Makes links follow translated headings: #first-steps becomes #erste-schritte."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import unquote

from tsuyaku.files.decoding import read_text
from tsuyaku.files.documents.front_matter import without_front_matter
from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.parser import parse
from tsuyaku.files.extract import line_end, splice
from tsuyaku.files.output import open_output

NewAnchors = Mapping[str, str]  # of one file's headings, by their old anchors

_LINK = re.compile(
    r"""(?:\]\(\s*+<?|\]:\s*+<?|\bhref=["']"""
    r"""|ref ["']|\{\{ *["']|\}\}(?=/)|\{% *link )"""  # in Hugo's and Jekyll's templates
    r"""(?P<address>[^\s"'<>(){}#]*+)(?: *%\})?#(?P<anchor>[^\s"'<>()]++)"""
)
_EXPLICIT_ID = re.compile(r"""\{:? *#([\w-]++)|\b(?:id|name)=["']([^"'<>]++)""")
_OTHER_SITE = re.compile(r"[A-Za-z]+:|//")


def update_own_links(source: str, translated: str) -> str:
    if not _LINK.search(translated):
        return translated
    anchors = _new_anchors(source, translated)
    updated = _update_links(translated, lambda address: {} if address else anchors)
    return _with_explicit_ids(
        updated, {link["anchor"] for link in _LINK.finditer(updated) if not link["address"]}
    )


def _with_explicit_ids(text: str, linked: Container[str]) -> str:
    """MkDocs spells letters outside ASCII otherwise, so a linked heading with any gets an id."""
    anchors, _, starts = _read(text)
    edits = [
        (start, start, f'<a id="{anchor}"></a>{line_end(text) * 2}')
        for anchor, start in zip(anchors, starts, strict=True)
        if anchor in linked and not anchor.isascii() and f'id="{anchor}"' not in text
        if text[start - 2 : start] in ("", "\n\n") or text[start - 3 : start] == "\n\r\n"
    ]
    return splice(text, edits)


def update_links_between(outputs: Mapping[Path, Path], encoding: str | None = None) -> None:
    """Rewrites the links in translated files. `outputs` has the output of each source."""
    anchors: dict[Path, NewAnchors] = {}
    pages: defaultdict[str, list[Path]] = defaultdict(list)
    for source, output in outputs.items():
        old = without_front_matter(read_text(source, encoding))
        new = without_front_matter(read_text(output, "utf-8"))
        anchors[source.resolve()] = _new_anchors(old, new)
        pages[_page_name(source)].append(source.resolve())

    def anchors_at(source: Path, address: str) -> NewAnchors:
        if not address or _OTHER_SITE.match(address):
            return {}
        if os.path.isfile(path := source.parent / address):  # noqa: PTH113
            return anchors.get(path.resolve(), {})
        # An address on the built site, such as /docs/install/, tells only the name of the page.
        namesakes = pages[_page_name(PurePath(address))]
        return anchors[namesakes[0]] if len(namesakes) == 1 else {}

    texts = {source: output.read_bytes().decode() for source, output in outputs.items()}
    relinked = {
        each: _update_links(text, partial(anchors_at, each)) for each, text in texts.items()
    }
    linked = {link["anchor"] for text in relinked.values() for link in _LINK.finditer(text)}
    for source, output in outputs.items():
        if (updated := _with_explicit_ids(relinked[source], linked)) != texts[source]:
            with open_output(output) as file:
                file.write(updated.encode())


def _page_name(path: PurePath) -> str:
    return path.parent.name if path.stem.lower() in ("index", "_index", "readme") else path.stem


def _update_links(text: str, anchors_at: Callable[[str], NewAnchors]) -> str:
    _, is_code, _ = _read(text)

    def update(link: re.Match[str]) -> str:
        new = anchors_at(unquote(link["address"])).get(unquote(link["anchor"]).lower())
        if new is None or is_code[link.start()]:
            return link[0]
        return link[0].removesuffix(link["anchor"]) + new

    return _LINK.sub(update, text)


def _new_anchors(source: str, translated: str) -> NewAnchors:
    old_anchors, _, _ = _read(source)
    new_anchors, is_code, _ = _read(translated)
    changed = {old: new for old, new in zip(old_anchors, new_anchors, strict=False) if old != new}
    for match in _EXPLICIT_ID.finditer(translated):
        if not is_code[match.start()]:
            changed.pop(match[1] or match[2], None)
    return changed


def _read(source: str) -> tuple[list[str], bytearray, list[int]]:
    """Each heading's anchor, for each character whether it is in code, and each heading's start."""
    masked = mask_extensions(source)
    is_code = bytearray(len(source))
    anchors, starts = [], []
    uses: Counter[str] = Counter()
    words: list[str] = []
    image_depth = 0
    for kind, value, start, end in parse(masked.copy):
        image_depth += (kind == "Image") - (kind == "/Image")
        if kind in ("Code", "CodeBlock"):
            is_code[start:end] = b"\1" * (end - start)
        if kind == "Heading":
            words = []
        elif kind in ("Text", "Code") and not image_depth:
            words.append(value)
        elif kind == "/Heading" and start not in masked.titles:
            slug = _slug("".join(words))
            anchors.append(f"{slug}-{uses[slug]}" if uses[slug] else slug)
            starts.append(start)
            uses[slug] += 1
    return anchors, is_code, starts


def _slug(heading: str) -> str:
    """GitHub's rule: lower case, no punctuation or symbols, and a hyphen for each space."""
    kept = (c for c in heading.lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).replace(" ", "-")
