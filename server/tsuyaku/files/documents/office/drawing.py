"""The paragraphs of DrawingML: the text of slides, notes, charts and diagrams."""

from copy import deepcopy

from lxml import etree

from tsuyaku.files.documents.archives import Element
from tsuyaku.files.documents.office.runs import (
    Acts,
    Fixed,
    Node,
    Paragraph,
    Run,
    is_monospace,
    is_properties,
    is_symbol_font,
    local_name,
    qualified,
)


class DrawingParagraph(Paragraph):
    def read_content(self, parent: Element) -> list[Node]:
        nodes: list[Node] = []
        for child in parent.iterchildren(etree.Element):
            if local_name(child) == "r":
                nodes += self._read_run(child)
            elif not is_properties(child):  # a line break, a field or a formula
                acts = Acts.AS_BREAK if local_name(child) == "br" else Acts.AS_WORD
                nodes.append(Fixed([child], acts))
        return nodes

    def _read_run(self, run: Element) -> list[Node]:
        is_symbol = any(is_symbol_font(font.get("typeface", "")) for font in run.iter("{*}latin"))
        if is_symbol or (self.keeps_monospace and is_monospace(run)):
            return [Fixed([run], Acts.AS_WORD)]
        properties = run.find("{*}rPr")
        baseline = "0" if properties is None else properties.get("baseline", "0")
        tag_name = "g" if baseline in ("0", "0%") else "sub" if baseline[:1] == "-" else "sup"
        is_link = run.find("{*}rPr/{*}hlinkClick") is not None
        nodes: list[Node] = []
        for index, text in enumerate((run.findtext("{*}t") or "").split("\t")):
            if index:
                tab = run.makeelement(run.tag)
                self.append_run(tab, "\t", properties)
                nodes.append(Fixed(list(tab), Acts.AS_BOUNDARY))
            if text:
                nodes.append(Run(text, properties, tag_name, is_link))
        return nodes

    def append_run(self, parent: Element, text: str, properties: Element | None) -> None:
        run = etree.SubElement(parent, qualified("r", self.element))
        new = run.makeelement(qualified("rPr", run)) if properties is None else deepcopy(properties)
        new.set("lang", self.language)
        new.attrib.pop("err", "")  # marks a spelling mistake
        run.append(new)
        etree.SubElement(run, qualified("t", run)).text = text
