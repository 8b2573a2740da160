"""Finds the tags of HTML, XML and plain text, and pairs them.

Parsers that build a tree do not say where in the source each tag and attribute lies, which is
what leaving the markup as it was depends on.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.text.languages import UNSPACED
from tsuyaku.text.markup.templates import TEMPLATE_LOGIC
from tsuyaku.text.passage import malformed

MAX_MARKUP_DEPTH = 256


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VOID_ELEMENTS = {
    "html": names("area base br col embed hr img input link meta param source track wbr"),
    "text": names("br hr img"),
}
_PAIRED_EMPTY = ("bx", "ex")  # XLIFF's empty tags that begin and end a range

# The bound keeps the time linear on a tag that is never closed.
_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>={]++|\{%[^%]{0,200}+%\}|[={]){0,400}+"""
_DECLARATION = r"<!--.*?(?:-->|(?P<unended>\Z))|<![A-Za-z][^<>\[]*+(?:\[[^\[\]]*+\]\s*)?>"
_SCRIPT = rf"<(?P<script>(?i:script|style))(?=[\s>]){_ATTRIBUTES}(?<!/)>.*?"
_DATA = r"<!\[CDATA\[(?P<data>.*?)(?:\]\]>|(?P<unended_data>\Z))"
_INSTRUCTION = r"<\?.*?(?:\?>|(?P<unended_instruction>\Z))"
# A visible label between marks that stay: a link of reStructuredText or a wiki, or ==a highlight==.
_LABELLED = (
    r"(?P<labelled>(?:(?P<rst>(?::[\w:-]{1,30}:)?`)|(?P<wiki>\[\[[^\[\]|<>\n]{1,200}+\|)|(?<![\w=])==)"
    r"(?P<label>\w[^`<>\[\]=\n]{0,300}?)(?<! )"
    r"(?(rst) (?:<|&lt;)[^`<>\s]{1,500}?(?:>|&gt;)`_{0,2}|(?(wiki)\]\]|==(?![\w=]))))"
)
_UNSPACED = f"[{UNSPACED}、。]"
_STRONG = r"(?:\*{2,3}+|~~)"  # between letters, a single star is more often a footnote or a product


def _tag(name_start: str) -> str:
    return rf"<(?P<slash>/)?(?P<name>{name_start}[\w:-]*+)(?![@+]|//){_ATTRIBUTES}>"


_PATTERNS = {
    "html": (
        rf"{TEMPLATE_LOGIC}|{_LABELLED}|{_DATA}|{_DECLARATION}|{_INSTRUCTION}"  # XHTML has CDATA
        r"|<!\[[^<>]*+>|<\d+:[\d:.]+>"  # WebVTT has times
        rf"|{_SCRIPT}(?:</(?i:(?P=script))\s*>|(?P<unended_script>\Z))"
        rf"|{_tag('[A-Za-z]')}"
    ),
    "xml": (f"{_DATA}|{_DECLARATION}|{_INSTRUCTION}|{TEMPLATE_LOGIC}|" + _tag(r"[^\W\d][\w.]*+")),
    # Messages and notes hold tags too, and Markdown's code, links and emphasis.
    "text": (
        r"^[ ]{0,3}(?P<fence>```|~~~)[^`\n]*+\n.*?(?:^[ ]{0,3}(?P=fence)|\Z)"
        f"|{_LABELLED}"
        r"|(?P<code>(?<!`)(?P<ticks>`{1,3})(?!`)[^\n]{1,500}?(?<!`)(?P=ticks)(?!`))"
        r"|(?P<link>!?\[(?=[^\[\]\n]{1,500}+\]\())"
        r"|(?P<address>\]\((?:[^()\n]|\([^()\n]*+\))*+\))"
        rf"|(?P<unspaced_emphasis>(?<={_UNSPACED}){_STRONG}|(?<=[^\s*]){_STRONG}(?={_UNSPACED}))"
        r"|(?P<emphasis>(?<![^\s(\[\"“*])(?:\*{1,3}+|~~)(?=[\w\[`{%<\"“])"
        r"|(?<=[^\s*])(?:\*{1,3}+|~~)(?!\w))"
        f"|{TEMPLATE_LOGIC}"
        r"|(?<!(?<!\d)%(?=<\w))"  # Ruby's %<count>d is a placeholder
        + _tag(r"(?:[A-Za-z]|\d+(?=/?>))")
    ),
}
_SELF_CLOSING = re.compile(r"""(?:^[^=]*|["'\s])/>\Z""")  # but not <a href=/docs/>
_ATTRIBUTE = re.compile(r"""([^\s=/<>"']++)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+)))?""")


class Kind(Enum):
    OPEN = auto()
    CLOSE = auto()
    EMPTY = auto()
    COMMENT = auto()  # or a declaration or instruction
    SCRIPT = auto()  # or a style sheet, fenced code or a template's logic, with its contents
    CODE = auto()
    DATA = auto()  # a CDATA section


_KINDS_BY_GROUP = {"code": Kind.CODE, "data": Kind.DATA}
_KINDS_BY_GROUP |= dict.fromkeys(("script", "fence", "template"), Kind.SCRIPT)


@dataclass(slots=True)
class Token:
    start: int
    end: int
    kind: Kind
    name: str = ""  # Markdown's are named by their punctuation
    partner: int | None = None  # the index of the other tag of its pair

    def attributes(self, source: str) -> dict[str, re.Match[str]]:
        """By name. The last group that took part in a match is the value."""
        start = self.start + 1 + len(self.name)
        if self.end - start < 3 or source[self.start] != "<":
            return {}
        matches = _ATTRIBUTE.finditer(source, start, self.end)
        return {match[1].lower(): match for match in matches if match.lastindex != 1}


@cache
def _pattern(format: str) -> re.Pattern[str]:
    return re.compile(_PATTERNS[format], re.DOTALL | re.MULTILINE)


def _scan(source: str, format: str) -> Iterator[Token]:
    open_emphasis: dict[str, int] = {}  # where each kind of mark last opened
    for match in _pattern(format).finditer(source):
        start, end = match.span()
        group = match.lastgroup or ""
        if group.startswith("unended"):
            raise malformed(source, start, f"{match[0][:9]!r} is never closed")
        if group == "name":
            name = match["name"] if format == "xml" else match["name"].lower()
            void = name in _VOID_ELEMENTS.get(format, ())
            if name in _PAIRED_EMPTY and match[0].endswith("/>"):
                yield Token(start, end, Kind.OPEN if name == "bx" else Kind.CLOSE, "bx")
            elif match["slash"]:
                yield Token(start, end, Kind.CLOSE, name)
            else:
                empty = void or _SELF_CLOSING.search(match[0])
                yield Token(start, end, Kind.EMPTY if empty else Kind.OPEN, name)
        elif group == "labelled":
            yield Token(start, match.start("label"), Kind.OPEN, "=")
            yield Token(match.end("label"), end, Kind.CLOSE, "=")
        elif group in ("link", "address"):
            yield Token(start, end, Kind.OPEN if group == "link" else Kind.CLOSE, "[")
        elif group.endswith("emphasis"):
            opened = open_emphasis.pop(match[0], None)
            if group == "emphasis":
                opens = not start or source[start - 1].isspace() or source[start - 1] in '(["“'
            else:  # with no spaces to tell, a mark closes the one before it on its line
                opens = opened is None or "\n" in source[opened:start]
            if opens:
                open_emphasis[match[0]] = start
            yield Token(start, end, Kind.OPEN if opens else Kind.CLOSE, match[0])
        else:
            yield Token(start, end, _KINDS_BY_GROUP.get(group, Kind.COMMENT))


def read_tokens(source: str, format: str, max_depth: int) -> list[Token]:
    """The pairs are well nested. A tag that would cross one is left without a partner."""
    tokens: list[Token] = []
    stack: list[int] = []
    open_names: Counter[str] = Counter()
    for index, token in enumerate(_scan(source, format)):
        raise_if_cancelled()
        tokens.append(token)
        if token.kind is Kind.OPEN:
            stack.append(index)
            open_names[token.name] += 1
        elif token.kind is Kind.CLOSE and open_names[token.name]:
            if token.name == "bx" and tokens[stack[-1]].name != "bx":
                continue  # these may cross real elements, and must not undo them
            while token.partner is None:
                opened = stack.pop()
                open_names[tokens[opened].name] -= 1
                if tokens[opened].name == token.name:
                    token.partner, tokens[opened].partner = opened, index
    depth = 0
    for token in tokens:
        if token.partner is not None:
            depth += 1 if token.kind is Kind.OPEN else -1
            if depth > max_depth:
                raise malformed(source, token.start, f"tags are nested over {max_depth} deep")
        elif format == "xml" and token.kind in (Kind.OPEN, Kind.CLOSE) and token.name != "bx":
            missing = "closing" if token.kind is Kind.OPEN else "opening"
            raise malformed(source, token.start, f"<{token.name:.40}> has no {missing} tag")
    return tokens
