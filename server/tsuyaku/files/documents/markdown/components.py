"""Hides from the parser the JSX of MDX. What lies between a component's tags is Markdown."""

import re

from tsuyaku.text.passage import Range

_EXPRESSION = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_TAG = rf"""</?[A-Z]\w*?[a-z][\w.]*+(?:"[^"]*+"|'[^']*+'|{_EXPRESSION}|[^<>{{}}"']){{0,2000}}+>"""
_FENCE_OR_TAGS = re.compile(
    r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+).*?(?:^[ \t]*+(?P=fence)|\Z)"
    rf"|^[ \t]*+(?P<tags>(?:{_TAG}[ \t]*+)++)(?=\r?$)|^(?P<indent> {{4,}}+)(?=\S)",
    re.MULTILINE | re.DOTALL,
)
_HAS_COMPONENT = re.compile(r"^[ \t]*<[A-Z]\w*[a-z]", re.MULTILINE)


def mask_components(source: str, copy: str, opaque: list[Range]) -> str:
    """Tags that have their lines to themselves become a thematic break, and join `opaque`."""
    depth = 0

    def mask(match: re.Match[str]) -> str:
        nonlocal depth
        if match["indent"]:  # MDX has no indented code, so the parser is shown a quotation
            return ">" * len(match[0]) if depth else match[0]
        if match["fence"] and not depth:
            return match[0]
        for tag in re.findall(_TAG, match["tags"] or ""):
            depth = max(depth + (-1 if tag[1] == "/" else not tag.endswith("/>")), 0)
        opaque[:] = [each for each in opaque if not match.start() <= each[0] < match.end()]
        opaque.append(match.span())
        return "_" * len(match[0])

    return _FENCE_OR_TAGS.sub(mask, copy) if _HAS_COMPONENT.search(source) else copy
