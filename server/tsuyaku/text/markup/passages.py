"""Divides a document into passages: the runs of text between block tags, and attributes."""

import html
import re
from array import array
from collections.abc import Callable
from functools import partial

from tsuyaku.concurrency.threads import raise_if_cancelled
from tsuyaku.text.languages import JOINING
from tsuyaku.text.markup.tags import Kind, Token, names, read_tokens
from tsuyaku.text.passage import (
    INDEX,
    OBJECT,
    SOFT_SPACE,
    WRAP,
    Passage,
    Role,
    Tag,
)
from tsuyaku.text.wrapping.function_words import function_words

FORMATS = ("text", "html", "xml")

BLOCKS = names(
    """address area article aside audio base blockquote body button canvas caption center col
    colgroup datalist dd desc details dialog dir div dl dt fieldset figcaption figure footer form
    frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html iframe label legend li link main
    menu meta nav noframes noscript object ol optgroup option output p pre progress search section
    select summary table tbody td template text textarea tfoot th thead title tr ul video"""
)
_TEXT_BLOCKS = names("blockquote div h1 h2 h3 h4 h5 h6 li ol p pre table td th tr ul")
_XML_INLINE = names("g x bx ph pc mrk sc ec sm cp bpt ept it a b i u em strong span sub sup")
_UNTOUCHED = names("code kbd samp var tt pre math svg rt rp script style bpt ept it ph xliff:g")
_DECORATIONS = names("svg rt rp bpt ept it")  # untouched, and no word of the sentence
_PICTURES = names("img input x ph")  # each is a word where spaces surround it
_TEXT_ATTRIBUTES = ("alt", "title", "placeholder", "aria-label", "aria-description", "label")
_TEXT_META = ("description", "keywords", "title")

_MAY_HOLD_TOKENS = re.compile(r"[<`*\[~{]|==")
_REFERENCE = re.compile(
    r"&(?:#\d{1,8};?|#[xX][\da-fA-F]{1,8};?|[A-Za-z][\w.-]{0,31};|nbsp|amp|copy)"
)
_WHITE_SPACE = str.maketrans({"\n": WRAP, "\r": WRAP, "\t": SOFT_SPACE, "\f": SOFT_SPACE})
_CONTINUES = re.compile(r"\s*(?:<[^<>]*>\s*){0,4}[a-zß-öø-ÿа-я]")
_escape_text = partial(html.escape, quote=False)


def _escape_unquoted(text: str) -> str:
    return re.sub(r"[\s=`]", lambda match: f"&#{ord(match[0])};", html.escape(text))


_ESCAPES_BY_QUOTE: dict[str, Callable[[str], str]] = {
    '"': lambda text: _escape_text(text).replace('"', "&quot;"),
    "'": lambda text: _escape_text(text).replace("'", "&#39;"),
}


def read_passages(source: str, format: str, max_depth: int) -> list[Passage]:
    if format == "text" and not _MAY_HOLD_TOKENS.search(source):
        return [Passage.verbatim(source)]
    tokens = read_tokens(source, format, max_depth)
    return _Reader(source, format, tokens).read()


class _Draft:
    """A passage while it is being read."""

    def __init__(self, source: str, escape: Callable[[str], str], decode: bool) -> None:
        self.source, self.escape, self.decode = source, escape, decode
        self.parts: list[str] = []
        self.starts, self.ends = array("q"), array("q")
        self.tags: list[Tag] = []

    def add(self, text: str, start: int, end: int) -> None:
        self.parts.append(text)
        self.starts.extend([start] * len(text))
        self.ends.extend([end] * len(text))

    def add_source(self, start: int, end: int) -> None:
        for match in _REFERENCE.finditer(self.source, start, end) if self.decode else ():
            self._add_verbatim(start, match.start())
            character = html.unescape(match[0])
            self.add(character if len(character) == 1 else OBJECT, *match.span())
            start = match.end()
        self._add_verbatim(start, end)

    def _add_verbatim(self, start: int, end: int) -> None:
        if start < end:
            self.parts.append(self.source[start:end])
            self.starts.extend(range(start, end))
            self.ends.extend(range(start + 1, end + 1))

    def finish(self) -> Passage:
        text = "".join(self.parts)
        text = text.translate(_WHITE_SPACE) if self.decode else text
        return Passage(text, self.starts, self.ends, self.tags, self.escape)


class _Reader:
    def __init__(self, source: str, format: str, tokens: list[Token]) -> None:
        self.source, self.format, self.tokens = source, format, tokens
        self.drafts: list[_Draft] = []
        self.among_text = self._find_tags_among_text() if format == "xml" else set()
        # Ranges of tokens to read, and of the source around them. translate="yes" adds more.
        self.regions = [(0, len(tokens), 0, len(source))]

    def read(self) -> list[Passage]:
        while self.regions:
            index, stop, done, end = self.regions.pop()
            self._begin_passage()
            while index < stop:
                raise_if_cancelled()
                self.draft.add_source(done, self.tokens[index].start)
                index, done = self._read_token(index, stop, end)
            self.draft.add_source(done, end)
        return [draft.finish() for draft in self.drafts if draft.parts]

    def _begin_passage(self) -> None:
        marked_up = self.format != "text"
        self.draft = _Draft(self.source, _escape_text if marked_up else str, decode=marked_up)
        self.drafts.append(self.draft)

    def _read_token(self, index: int, stop: int, end: int) -> tuple[int, int]:
        """Returns the next token to read, and where in the source to go on from."""
        token = self.tokens[index]
        attributes = token.attributes(self.source) if token.kind is not Kind.CLOSE else {}
        if self._is_untouched(token, attributes):
            following, done = self._skip_element(index, stop, end)
            if self._is_block(index):
                self._begin_passage()
            elif token.name in _DECORATIONS:
                self._add_point(token.start, done)
            else:
                self.draft.add(INDEX if token.name in ("sub", "sup") else OBJECT, token.start, done)
            return following, done
        self._read_attributes(token, attributes)
        if token.kind is Kind.DATA:
            self._read_data(token)
        elif token.kind is Kind.SCRIPT or self._is_block(index):
            self._begin_passage()
        elif token.partner == index + 1 and self.tokens[index + 1].start == token.end:
            self._add_point(token.start, self.tokens[index + 1].end)  # an empty pair
            return index + 2, self.tokens[index + 1].end
        elif token.partner is not None:
            if self._starts_new_item(index):
                self._begin_passage()
            role = Role.OPEN if token.kind is Kind.OPEN else Role.CLOSE
            self.draft.tags.append(
                Tag(token.start, token.end, role, self.tokens[token.partner].start)
            )
        else:
            self._read_single(token)
        return index + 1, token.end

    def _read_single(self, token: Token) -> None:
        before = self.source[token.start - 1 : token.start]
        after = self.source[token.end : token.end + 1]
        # Without spaces around it, XLIFF's <x/> stands for a line break or a tab.
        breaks = token.name == "br" or (
            token.name == "x" and before.strip() and after.strip(" .,;:!?)")
        )
        if breaks and not (_CONTINUES.match(self.source, token.end) or self._is_unfinished(token)):
            self._begin_passage()
        elif token.name == "br":
            self.draft.add(SOFT_SPACE, token.start, token.end)
        elif token.kind is not Kind.CODE and self.source[token.start] != "<":
            self.draft.add_source(token.start, token.end)  # a stray asterisk or bracket
        elif self.format == "text" or (token.name in _PICTURES and before == after == " "):
            self.draft.add(OBJECT, token.start, token.end)
        else:
            self._add_point(token.start, token.end)

    def _is_unfinished(self, line_break: Token) -> bool:
        """Whether a line ends in a word such as "the" or "from"."""
        *_, last = ["", *self.source[max(line_break.start - 20, 0) : line_break.start].split()]
        words = function_words(None)
        return last in words.never_last or last in words.seldom_last

    def _add_point(self, start: int, end: int) -> None:
        trails = self.source[start - 1 : start].strip() and not JOINING.match(self.source, end)
        role, tags = Role.TRAILER if trails else Role.LEADER, self.draft.tags
        if tags and tags[-1].end == start and tags[-1].partner < 0:  # a run of them moves as one
            previous = tags.pop()
            start, role = previous.start, role if previous.role is Role.TRAILER else Role.LEADER
        tags.append(Tag(start, end, role))

    def _read_data(self, token: Token) -> None:
        data = _Draft(self.source, lambda text: text.replace("]]>", "]] >"), decode=False)
        data.add_source(token.start + len("<![CDATA["), token.end - len("]]>"))
        self.drafts.append(data)
        self._begin_passage()

    def _read_attributes(self, token: Token, attributes: dict[str, re.Match[str]]) -> None:
        if not attributes:
            return
        wanted = list(_TEXT_ATTRIBUTES)
        about = _value(attributes, "name") or _value(attributes, "property")
        if token.name == "meta" and about.rpartition(":")[2] in _TEXT_META:
            wanted.append("content")
        if token.name == "input" and _value(attributes, "type") in ("submit", "button", "reset"):
            wanted.append("value")
        for match in (attributes[name] for name in wanted if name in attributes):
            start, end = match.span(match.lastindex or 0)
            escape = _ESCAPES_BY_QUOTE.get(self.source[start - 1], _escape_unquoted)
            self.drafts.append(_Draft(self.source, escape, decode=True))
            self.drafts[-1].add_source(start, end)

    def _is_block(self, index: int) -> bool:
        token = self.tokens[index]
        if self.format == "xml":
            return index not in self.among_text and token.name not in _XML_INLINE
        if self.format == "text":  # where a lone <p> is a placeholder
            return token.partner is not None and token.name in _TEXT_BLOCKS
        if token.name in ("button", "label") and token.partner is not None:
            closing = self.tokens[max(index, token.partner)]
            return not _CONTINUES.match(self.source, closing.end)
        return token.name in BLOCKS

    def _is_untouched(self, token: Token, attributes: dict[str, re.Match[str]]) -> bool:
        if attributes and (
            _value(attributes, "translate") == "no"
            or _value(attributes, "translatable") == "false"
            or _value(attributes, "mtype") == "protected"
            or "notranslate" in _value(attributes, "class").split()
        ):
            return True
        if token.kind is not Kind.OPEN or token.partner is None:
            return False
        length = self.tokens[token.partner].start - token.end
        if token.name in ("sub", "sup"):  # an index or a footnote's mark
            return length <= 4
        return token.name in _UNTOUCHED

    def _skip_element(self, index: int, stop: int, end: int) -> tuple[int, int]:
        token = self.tokens[index]
        if token.kind is not Kind.OPEN:
            return index + 1, token.end
        inner = index + 1
        while inner < stop:
            other = self.tokens[inner]
            if inner == token.partner:
                return inner + 1, other.end
            closes_parent = other.partner is not None and other.partner < index
            if token.partner is None and (closes_parent or other.name == token.name):
                return inner, other.start  # HTML lets the end tags of <p> and <li> be left out
            opens = other.kind is Kind.OPEN and other.partner
            if opens and _value(other.attributes(self.source), "translate") == "yes":
                self.regions.append((inner + 1, opens, other.end, self.tokens[opens].start))
                inner = opens
            inner += 1
        return stop, end

    def _starts_new_item(self, index: int) -> bool:
        """Whether this element follows another as the entries of a menu do, not as words do."""
        token, previous = self.tokens[index], self.tokens[index - 1]
        if not index or token.kind is not Kind.OPEN or previous.kind is not Kind.CLOSE:
            return False
        between = self.source[previous.end : token.start]
        following = self.source[token.end : token.end + 200]
        if token.name == previous.name == "a" and not between.strip():
            return not _CONTINUES.match(following)
        last_text = self.draft.parts[-1] if self.draft.parts else ""
        return not between and last_text[-1:].islower() and following[:1].isupper()

    def _find_tags_among_text(self) -> set[int]:
        """XML has no list of inline elements: they are those whose parent holds text too."""
        among_text: set[int] = set()
        children: list[list[int]] = [[]]
        has_text = [False]
        done = 0
        for index, token in enumerate(self.tokens):
            has_text[-1] |= bool(self.source[done : token.start].strip())
            done = token.end
            if token.partner is not None and token.kind is Kind.CLOSE:
                inner = children.pop()
                among_text.update(inner if has_text.pop() else ())
            children[-1].append(index)
            if token.partner is not None and token.kind is Kind.OPEN:
                children.append([])
                has_text.append(False)
        return among_text.union(children[0] if has_text[0] or self.source[done:].strip() else ())


def _value(attributes: dict[str, re.Match[str]], name: str) -> str:
    match = attributes.get(name)
    return match[match.lastindex or 0].strip().lower() if match else ""
