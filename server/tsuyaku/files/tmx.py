"""Translation memories in TMX and term bases in TBX, read as streams."""

import re
from collections.abc import Container, Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError, XMLParser, iterparse
from xml.parsers import expat

from tsuyaku.errors import InvalidRequestError

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = ("bpt", "ept", "it", "ph", "ut")  # these hold the original file's markup
_NOT_TO_USE = re.compile("deprecated|superseded|notRecommended|forbidden", re.IGNORECASE)

Variants = list[tuple[str, str]]  # one unit's text in each language, after that language's tag


def read_tmx(stream: IO[bytes], encoding: str | None = None) -> Iterator[Variants]:
    for unit in read_elements(stream, {"tu"}, encoding):
        yield [(_language(each), _text(each.find("{*}seg"))) for each in unit.findall("{*}tuv")]


def read_tbx(stream: IO[bytes]) -> Iterator[Variants]:
    """The terms of each concept, less those that are marked as not to be used."""
    for concept in read_elements(stream, {"termEntry", "conceptEntry"}):
        yield [
            (_language(section), _text(term))
            for section in concept
            for group in section
            if not any(
                _NOT_TO_USE.search(each.text or "") for each in group.iterfind(".//{*}termNote")
            )
            for term in group.iterfind(".//{*}term")
        ]


def _language(element: Element) -> str:
    return element.get(_XML_LANG) or element.get("lang", "")


def read_elements(
    stream: IO[bytes], names: Container[str], encoding: str | None = None
) -> Iterator[Element]:
    open_elements: list[Element] = []
    try:
        for event, element in iterparse(stream, ("start", "end"), XMLParser(encoding=encoding)):
            if event == "start":
                open_elements.append(element)
                continue
            open_elements.pop()
            if open_elements and _name(element) in names:
                yield element
                open_elements[-1].remove(element)  # or the tree would hold the whole file
    except ParseError as error:
        problem = expat.ErrorString(error.code)
        raise InvalidRequestError(f"this is not XML: {problem}", line=error.position[0]) from error
    except (ValueError, LookupError) as error:
        raise InvalidRequestError(f"{error}: save it as UTF-8 or UTF-16") from error


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(segment: Element | None) -> str:
    if segment is None:
        return ""
    for element in list(segment.iter()):
        if _name(element) in _FORMATTING_CODES:
            del element[:]
            element.text = "\0" if _name(element) == "ph" else ""  # XML cannot hold a NUL
    # A placeholder between two letters, such as a line break, divides two words.
    return re.sub(r"(?<=\w)\0+(?=\w)", " ", "".join(segment.itertext())).replace("\0", "")
