"""Android's string resources: <string>, <string-array> and <plurals>."""

import html
import re
from functools import partial

from tsuyaku.files.catalogues.common.entries import Entry, Value, join_surrogates
from tsuyaku.files.catalogues.common.monolingual import Catalogue, Syntax, extract_monolingual
from tsuyaku.files.catalogues.common.xml_tree import (
    Element,
    declare_namespaces,
    escape_text,
    parse_xml,
    read_xml,
)
from tsuyaku.files.extract import Extract, SourceFile
from tsuyaku.text.passage import malformed
from tsuyaku.text.plurals import CATEGORIES

# The arrays that hold what a preference stores, beside those that hold what it shows.
_STORED_VALUES = re.compile(r"(?:_|(?<=[a-z])(?=[A-Z]))(?i:values?|keys|ids|codes)\Z")
_CAMEL_CASE = re.compile(r"[A-Za-z][a-z]++[A-Z]\w*")  # in an array, the name of a class or a brand
_LOCALE = re.compile(r"""\stools:locale\s*=\s*["']([\w-]+)""")

_NEEDS_ESCAPE = re.compile(r"""[\\'"\0-\x1f\ufffe\uffff]|[^\S \xa0\u202f]|(?<= ) """)
# aapt2 drops the quotes of <a href="x"> in a string of HTML, but people expect them in the file.
_QUOTED_ATTRIBUTE = re.compile(r'(?<==)"[^\s"\\]*+"(?=[^<>]{0,500}>)')
_ESCAPED_ATTRIBUTE = re.compile(r'(?<==)\\"([^\s"\\]*+)\\"(?=[^<>]{0,500}>)')
_ESCAPE_QUOTE_OR_SPACE = re.compile(
    rf'{_QUOTED_ATTRIBUTE.pattern}|\\u[0-9A-Fa-f]{{4}}|\\.?|"|[ \t\r\n]++', re.DOTALL
)
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\\": r"\\", "'": r"\'", '"': r"\""}
# In XML a line break is a space, so Android's \n and \t travel as elements.
_BREAKS = {"\n": '<br escape="n"/>', "\t": '<br escape="t"/>'}
_BREAK_CHARACTERS = {element: character for character, element in _BREAKS.items()}
_MARKUP = re.compile(
    r"""(<!\[CDATA\[.*?\]\]>|<!--.*?-->|<(?:[^>"']|"[^"]*+"|'[^']*+')*+>"""
    r"|&(?!(?:amp|lt|gt|quot|apos);)[\w.:-]+;)",
    re.DOTALL,
)


def extract(file: SourceFile) -> Extract:
    return extract_monolingual(file, Syntax(_parse, read_xml, declare_missing=declare_namespaces))


def _parse(text: str) -> Catalogue:
    root = parse_xml(text)
    if root.name != "resources":
        raise malformed(text, root.start, f"the root is <{root.name:.40}>, not <resources>")
    entries = [_read_resource(text, element) for element in root.children]
    locale = _LOCALE.search(text, root.start, root.content_start)
    return Catalogue(
        text,
        Entry("", root.start, root.end, children=entries, is_empty=not entries),
        Value(locale[1], *locale.span(1), str) if locale else None,
    )


def _read_resource(text: str, element: Element) -> Entry:
    name = element.attributes.get("name", "")
    is_printf = element.attributes.get("formatted") != "false"
    kind = element.attributes.get("type") if element.name == "item" else element.name
    entry = Entry(name, element.start, element.end)
    if kind == "string":
        entry = _read_string(text, element, name, is_printf)
    elif kind in ("string-array", "plurals"):
        for index, item in enumerate(element.children):
            quantity = item.attributes.get("quantity")
            child = _read_string(text, item, quantity or str(index), is_printf)
            child.plural = quantity if quantity in CATEGORIES else None
            child.translatable = not _CAMEL_CASE.fullmatch(item.text)
            child.key_range = item.start, item.content_start
            entry.children.append(child)
        entry.is_empty = not entry.children
    # Each kind of resource has its own names, and a string may have a version for each product.
    entry.variant = f"{kind} {element.attributes.get('product', 'default')}"
    entry.translatable = element.attributes.get("translatable") != "false" and not (
        kind == "string-array" and _STORED_VALUES.search(name)
    )
    # For a resource that a translation lacks, Android takes the default one.
    has_text = any(each.value and each.translatable for each in (entry, *entry.children))
    entry.optional = not (entry.translatable and has_text)
    return entry


def _read_string(text: str, element: Element, key: str, is_printf: bool) -> Entry:
    entry = Entry(key, element.start, element.end)
    place = element.content_start, element.content_end
    content = element.content(text).strip()
    entry.is_empty = not content
    if element.has_markup:
        encode = partial(_encode_markup, "<![CDATA[" in content)
        entry.value = Value(_decode_markup(content), *place, encode, "xml", is_printf)
    elif not element.text.strip().startswith(("@", "?")):  # else it refers to another resource
        [decoded] = _unescape([element.text.strip(" \t\r\n")])
        encode = partial(_encode_plain, element.text, "<![CDATA[" in content)
        entry.value = Value(decoded, *place, encode, "text", is_printf)
    return entry


def _unescape(runs: list[str]) -> list[str]:
    """As aapt2 reads the runs of text between tags. Outside quotes, white space collapses."""
    quoted = False

    def replace(match: re.Match[str]) -> str:
        nonlocal quoted
        token = match[0]
        if token == '"':
            quoted = not quoted
            return ""
        if not token.startswith("\\"):
            return " " if token.isspace() and not quoted else token
        if len(token) == 6:
            return chr(int(token[2:], 16))
        return {"n": "\n", "t": "\t"}.get(token[1:], token[1:])

    return [join_surrogates(_ESCAPE_QUOTE_OR_SPACE.sub(replace, run)) for run in runs]


def _escape(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: _ESCAPES.get(match[0], f"\\u{ord(match[0]):04x}"), text)


def _escape_ends(written: str) -> str:
    """Spaces at the ends would be trimmed, and a first @ or ? would begin a reference."""
    return re.sub(r"\A[@?]", r"\\\g<0>", re.sub(r"\A | \Z", r"\\u0020", written))


def _encode_plain(source: str, in_cdata: bool, text: str) -> str:
    written = _escape_ends(_escape(text))
    if _QUOTED_ATTRIBUTE.search(source):
        written = _ESCAPED_ATTRIBUTE.sub(r'"\1"', written)
    return f"<![CDATA[{written}]]>" if in_cdata and "]]>" not in written else escape_text(written)


def _decode_markup(content: str) -> str:
    """An XML fragment without Android's escapes."""
    runs, tags = [""], []
    for index, part in enumerate(_MARKUP.split(content)):
        if index % 2 == 0:
            runs[-1] += html.unescape(part)
        elif part.startswith("<![CDATA["):
            runs[-1] += part.removeprefix("<![CDATA[").removesuffix("]]>")
        else:
            tags.append(part)
            runs.append("")
    breaks = str.maketrans(_BREAKS)
    decoded = (escape_text(run).translate(breaks) for run in _unescape(runs))
    return "".join(run + tag for run, tag in zip(decoded, [*tags, ""], strict=True))


def _encode_markup(has_cdata: bool, fragment: str) -> str:
    parts = _MARKUP.split(fragment)
    parts[::2] = [
        f"<![CDATA[{run}]]>" if has_cdata and "<" in run and "]]>" not in run else escape_text(run)
        for run in (_escape(html.unescape(each)) for each in parts[::2])
    ]
    parts[1::2] = [_ESCAPES.get(_BREAK_CHARACTERS.get(tag, ""), tag) for tag in parts[1::2]]
    return _escape_ends("".join(parts))
