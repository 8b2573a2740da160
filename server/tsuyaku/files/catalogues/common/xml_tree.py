"""An XML file as elements that know their ranges, which lxml's and ElementTree's do not."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.catalogues.common.entries import check_depth
from tsuyaku.files.documents.xml import XML_ENCODING, read_as_utf8
from tsuyaku.files.extract import SourceFile, splice
from tsuyaku.text.passage import Edit

_TAG = re.compile(r"""<(?:[^>"']|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(slots=True)
class Element:
    name: str  # with its prefix
    attributes: dict[str, str]
    start: int
    content_start: int
    content_end: int = 0
    end: int = 0
    children: list["Element"] = field(default_factory=list)
    character_data: list[str] = field(default_factory=list)  # its own, without escapes
    has_markup: bool = False  # elements, comments or declared entities in its content

    @property
    def local_name(self) -> str:
        return self.name.rpartition(":")[2]

    @property
    def text(self) -> str:
        return "".join(self.character_data)

    def content(self, document: str) -> str:
        """As it is written, with its elements and escapes."""
        return document[self.content_start : self.content_end]

    def find(self, local_name: str) -> "Element | None":
        return next((child for child in self.children if child.local_name == local_name), None)


def read_xml(file: SourceFile) -> str:
    """The text, with a declaration that is true of the output, which is UTF-8."""
    return read_as_utf8(file, XML_ENCODING)


def parse_xml(text: str) -> Element:
    """The root. No entity is expanded, and nothing outside the text is read."""
    return _Parser(text).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.data = text, text.encode()
        self.byte_offset = self.offset = 0
        self.open_elements = [Element("", {}, 0, 0)]
        self.expat = expat.ParserCreate("utf-8")
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = self._characters
        self.expat.DefaultHandler = self._other  # having one stops the expansion of entities

    def parse(self) -> Element:
        try:
            self.expat.Parse(self.data, True)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code)
            raise InvalidRequestError(f"this is not XML: {problem}", line=error.lineno) from error
        return self.open_elements[0].children[0]

    def _current_tag(self) -> tuple[int, int]:
        """expat counts bytes, and only moves forward."""
        byte_offset = self.expat.CurrentByteIndex
        self.offset += len(self.data[self.byte_offset : byte_offset].decode())
        self.byte_offset = byte_offset
        tag = _TAG.match(self.text, self.offset)
        return self.offset, tag.end() if tag else self.offset

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        element = Element(name, attributes, *self._current_tag())
        check_depth(self.text, element.start, len(self.open_elements))
        self.open_elements[-1].children.append(element)
        self.open_elements[-1].has_markup = True
        self.open_elements.append(element)

    def _end(self, _: str) -> None:
        element = self.open_elements.pop()
        if self.text.startswith("/>", element.content_start - 2):
            element.content_end = element.end = element.content_start
        else:
            element.content_end, element.end = self._current_tag()

    def _characters(self, data: str) -> None:
        self.open_elements[-1].character_data.append(data)

    def _other(self, data: str) -> None:
        self.open_elements[-1].has_markup |= data not in ("<![CDATA[", "]]>")


def escape_text(text: str) -> str:
    return escape(_FORBIDDEN.sub("", text), {"\r": "&#13;"})


def set_attributes(text: str, element: Element, attributes: dict[str, str]) -> Edit:
    """The rest of the start tag stays as it is written."""
    tag = text[element.start : element.content_start]
    ranges = {match[1]: match.span(2) for match in _ATTRIBUTE.finditer(tag)}
    end = len(tag.rstrip("/> \t\r\n"))
    edits = [
        (*ranges[name], quoteattr(value))
        if name in ranges
        else (end, end, f" {name}={quoteattr(value)}")
        for name, value in attributes.items()
    ]
    return element.start, element.content_start, splice(tag, edits)


def declare_namespaces(merged: str, source: str) -> str:
    """Declares the source's prefixes that entries copied from it use."""
    root = parse_xml(merged)
    missing = {
        name: uri
        for name, uri in parse_xml(source).attributes.items()
        if name.startswith("xmlns:")
        and name not in root.attributes
        and name.removeprefix("xmlns:") + ":" in merged
    }
    return splice(merged, [set_attributes(merged, root, missing)])
