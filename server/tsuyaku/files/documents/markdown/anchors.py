"""Points a file's links to its own headings at those headings' translations."""

import re
import unicodedata
from collections import Counter
from urllib.parse import unquote

from tsuyaku.files.documents.markdown.extensions import mask_extensions
from tsuyaku.files.documents.markdown.parser import parse

_FRAGMENT = re.compile(rb"""(?:\]\(\s*+<?|\]:\s*+<?|\bhref=["'])#([^\s"'<>()]++)""")
_EXPLICIT_ID = re.compile(rb"""\{:? *#([\w-]++)|\b(?:id|name)=["']([^"'<>]++)""")


def update_heading_links(source: bytes, translated: bytes) -> bytes:
    if not _FRAGMENT.search(translated):
        return translated
    old_slugs, _ = _read(source)
    new_slugs, is_code = _read(translated)
    renamed = dict(zip(old_slugs, new_slugs, strict=False))
    for match in _EXPLICIT_ID.finditer(translated):
        if not is_code[match.start()]:
            renamed.pop((match[1] or match[2]).decode(), None)

    def update(link: re.Match[bytes]) -> bytes:
        old = unquote(link[1].decode()).lower()
        if is_code[link.start()] or renamed.get(old, old) == old:
            return link[0]
        return link[0].removesuffix(link[1]) + renamed[old].encode()

    return _FRAGMENT.sub(update, translated)


def _read(source: bytes) -> tuple[list[str], bytearray]:
    """The slug of each heading, and for each byte whether it is in code."""
    masked = mask_extensions(source)
    is_code = bytearray(len(source))
    slugs = []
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
            slugs.append(f"{slug}-{uses[slug]}" if uses[slug] else slug)
            uses[slug] += 1
    return slugs, is_code


def _slug(heading: str) -> str:
    """GitHub's rule: lower case, no punctuation or symbols, and a hyphen for each space."""
    kept = (c for c in heading.lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).replace(" ", "-")
