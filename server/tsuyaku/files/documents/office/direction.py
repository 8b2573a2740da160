"""Gives translated paragraphs the target language's direction of writing."""

from lxml import etree

from tsuyaku.files.documents.archives import Element
from tsuyaku.files.documents.office.runs import local_name, qualified

# The properties that Word's schema puts behind each of the two.
_LATER = {
    "bidi": "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents "
    "suppressOverlap jc textDirection textAlignment textboxTightWrap outlineLvl divId "
    "cnfStyle rPr sectPr pPrChange",
    "rtl": "cs em lang eastAsianLayout specVanish oMath rPrChange",
}


def set_direction(paragraph: Element, is_right_to_left: bool, was_right_to_left: bool) -> None:
    """Where the source was right to left, a style may say so, and must be overruled."""
    is_marked = (
        paragraph.find("{*}pPr/{*}bidi") is not None
        or paragraph.find("{*}pPr[@rtl='1']") is not None
    )
    if not (is_right_to_left or was_right_to_left or is_marked):
        return
    value = str(int(is_right_to_left))
    if "drawingml" in paragraph.tag:
        properties = _properties(paragraph, "pPr")
        if properties.get("rtl", "0") != value and (side := properties.get("algn")) in ("l", "r"):
            properties.set("algn", "r" if side == "l" else "l")
        properties.set("rtl", value)
        return
    _switch(_properties(paragraph, "pPr"), "bidi", value)
    for run in paragraph.iter(qualified("r", paragraph)):
        if run.find("{*}rPr/{*}lang") is not None:  # as each run that we write has
            _switch(_properties(run, "rPr"), "rtl", value)


def _properties(parent: Element, name: str) -> Element:
    if (properties := parent.find(qualified(name, parent))) is None:
        parent.insert(0, properties := parent.makeelement(qualified(name, parent)))
    return properties


def _switch(properties: Element, name: str, value: str) -> None:
    if (switch := properties.find(qualified(name, properties))) is None:
        switch = etree.SubElement(properties, qualified(name, properties))
        if later := [each for each in properties if local_name(each) in _LATER[name].split()]:
            later[0].addprevious(switch)
    switch.set(qualified("val", properties), value)
