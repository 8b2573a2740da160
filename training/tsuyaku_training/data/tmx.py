"""Translation memories in TMX, read as a stream."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import IO
from xml.etree.ElementTree import Element, ParseError, XMLParser, iterparse
from xml.parsers import expat

from tsuyaku.errors import InvalidRequestError
from tsuyaku_training.data.tables import Row, find_columns
from tsuyaku_training.recipes.settings import DataSettings

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_FORMATTING_CODES = ("bpt", "ept", "it", "ph", "ut")  # these hold the original file's markup


def read_tmx_rows(stream: IO[bytes], data: DataSettings) -> Iterator[Row]:
    """A unit may lack a language. It is an error only if none has both."""
    by_language = data.model_copy(update={"columns": ()})
    columns_among = lru_cache(maxsize=1024)(lambda tags: find_columns(tags, by_language))
    seen: set[str] = set()
    found_any = False
    for unit in _read_units(stream, data.encoding):
        variants = unit.findall("{*}tuv")
        tags = tuple(each.get(_XML_LANG) or each.get("lang", "") for each in variants)
        if columns := columns_among(tags):
            found_any = True
            yield [_text(variants[index].find("{*}seg")) for index in columns]
        else:
            seen.update(tags)
            yield "", ""
    if not found_any:
        raise InvalidRequestError(
            f"no unit has both {data.source_language} and {data.target_language}; "
            f"its languages are {', '.join(sorted(seen)[:20]) or 'none'}"
        )


def _read_units(stream: IO[bytes], encoding: str | None) -> Iterator[Element]:
    open_elements: list[Element] = []
    try:
        for event, element in iterparse(stream, ("start", "end"), XMLParser(encoding=encoding)):
            if event == "start":
                open_elements.append(element)
                continue
            open_elements.pop()
            if open_elements and _name(element) == "tu":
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
