"""The paragraphs of Word: runs, links, fields, tracked changes and content controls."""

import re
from collections.abc import Sequence
from copy import deepcopy

from lxml import etree

from tsuyaku.files.documents.archives import Element
from tsuyaku.files.documents.office.runs import (
    Acts,
    Fixed,
    Group,
    Node,
    Paragraph,
    Run,
    is_monospace,
    is_properties,
    is_symbol_font,
    local_name,
    qualified,
)

_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_HOLDS_RUNS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "bdo", "dir"}
_DROPPED = {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # these describe the old words
_ACTS = {
    **dict.fromkeys(("fldSimple", "oMath", "oMathPara", "object", "pgNum"), Acts.AS_WORD),
    **dict.fromkeys(("br", "cr"), Acts.AS_BREAK),
    **dict.fromkeys(("tab", "ptab"), Acts.AS_BOUNDARY),
    # The parts of a field that goes on in another paragraph, as a table of contents does
    **dict.fromkeys(("fldChar", "instrText"), Acts.AS_RANGE_MARK),
}
_SCRIPTS = {"superscript": "sup", "subscript": "sub"}
_AFTER_LANG = {"eastAsianLayout", "specVanish", "oMath", "rPrChange"}  # in the schema's order
_CODE_STYLE = re.compile(
    r"(?:source|html|inline)?(?:code|verbatim|preformatted)(?:block|text)?(?:char)?", re.IGNORECASE
)
_MAX_NESTED_FIELDS = 8  # each level reads its content again
# Fields whose result is the author's text, or a copy of it. With \n, \r or \w it is a number.
_PROSE_FIELD = re.compile(r"\s*(?:HYPERLINK|FORMTEXT|TOC|(?:STYLE)?REF(?!.*\\[nrw]\b))\b")


class WordParagraph(Paragraph):
    def read_content(self, parent: Element) -> list[Node]:
        if _is_code(parent.find("{*}pPr/{*}pStyle")):
            return []
        for run in parent.findall(qualified("r", self.element)):
            _drop_readings(run)
            _split_run(run)
        children = parent.iterchildren(etree.Element)
        return self._read_children([each for each in children if not is_properties(each)])

    def _read_children(self, children: Sequence[Element], depth: int = 0) -> list[Node]:
        fields = _find_fields(children)
        nodes: list[Node | None] = []
        index = 0
        while index < len(children):
            if index in fields:
                result, end = fields[index]
                parts = children[index:result], children[result:end], children[end]
                nodes.append(self._read_field(*parts, depth))
                index = end
            else:
                nodes.append(self._read_child(children[index]))
            index += 1
        return _group_ranges([node for node in nodes if node])

    def _read_field(
        self, code: Sequence[Element], result: Sequence[Element], end: Element, depth: int
    ) -> Node:
        """Most results, such as a page number or a citation, are computed and must stay."""
        instruction = "".join(run.findtext("{*}instrText") or "" for run in code)
        if _PROSE_FIELD.match(instruction) and depth < _MAX_NESTED_FIELDS:
            content = self._read_children(result, depth + 1)
            if not all(isinstance(node, Fixed) for node in content):
                return Group(content, list(code), [end])
        return Fixed([*code, *result, end], Acts.AS_WORD if result else Acts.AS_POINT)

    def _read_child(self, child: Element) -> Node | None:
        name = local_name(child)
        if child.tag == qualified("r", self.element):
            return _read_run(child, is_code=self.keeps_monospace and is_monospace(child))
        is_prose = name == "fldSimple" and _PROSE_FIELD.match(_attribute(child, "instr"))
        holder = child if name in _HOLDS_RUNS or is_prose else child.find("{*}sdtContent")
        if holder is None:
            return _read_other(child, name)
        content = self.read_content(holder)
        if all(isinstance(node, Fixed) for node in content):
            return Fixed([child], Acts.AS_POINT if holder.find(".//{*}t") is None else Acts.AS_WORD)
        return Group(content, [child], [], holder)

    def write(self, translation: str) -> None:
        """Word would fill a bound content control with its old text again, from the file's data."""
        if translation != str(self.markup):
            controls = [*self.element.iterancestors("{*}sdt"), *self.element.iterchildren("{*}sdt")]
            for control in controls:
                for binding in control.findall("{*}sdtPr/{*}dataBinding"):
                    control.find("{*}sdtPr").remove(binding)
        super().write(translation)

    def append_run(self, parent: Element, text: str, properties: Element | None) -> None:
        run = etree.SubElement(parent, qualified("r", self.element))
        new = run.makeelement(qualified("rPr", run)) if properties is None else deepcopy(properties)
        run.append(new)
        language = new.find("{*}lang")
        if language is None:
            language = etree.SubElement(new, qualified("lang", run))
            if later := [each for each in new if local_name(each) in _AFTER_LANG]:
                later[0].addprevious(language)
        is_east_asian = self.language.startswith(("ja-", "ko-", "zh-"))
        language.set(qualified("eastAsia" if is_east_asian else "val", run), self.language)
        etree.SubElement(run, qualified("t", run), {_XML_SPACE: "preserve"}).text = text


def _drop_readings(run: Element) -> None:
    """Furigana spell out the source's words, so only the words themselves are translated."""
    for ruby in run.findall("{*}ruby"):
        text = run.makeelement(qualified("t", run), {_XML_SPACE: "preserve"})
        text.text = "".join(each.text or "" for each in ruby.iterfind("{*}rubyBase//{*}t"))
        run.replace(ruby, text)


def _split_run(run: Element) -> None:
    """Gives each thing in the run, such as a text or a tab, a like run of its own."""
    for child in list(run):
        if local_name(child) in _DROPPED or not local_name(child):
            run.remove(child)
    properties = run.find("{*}rPr")
    for child in reversed([each for each in run if each is not properties][1:]):
        new = run.makeelement(run.tag)
        run.addnext(new)
        new.extend([child] if properties is None else [deepcopy(properties), child])


def _read_run(run: Element, is_code: bool) -> Node | None:
    name = local_name(run[-1]) if len(run) else "rPr"
    text = {"t": run.findtext("{*}t"), "noBreakHyphen": "\u2011", "rPr": ""}.get(name)
    if text is None:
        return _read_other(run, name)
    font = _attribute(run.find("{*}rPr/{*}rFonts"), "ascii")
    if is_code or is_symbol_font(font) or _is_code(run.find("{*}rPr/{*}rStyle")):
        return Fixed([run], Acts.AS_WORD)
    tag_name = _SCRIPTS.get(_attribute(run.find("{*}rPr/{*}vertAlign"), "val"), "g")
    return Run(text, run.find("{*}rPr"), tag_name) if text else None


def _read_other(element: Element, name: str) -> Fixed | None:
    if name in _DROPPED:
        return None
    if name.endswith(("Start", "End")):
        return Fixed([element], Acts.AS_RANGE_MARK)
    return Fixed([element], _ACTS.get(name, Acts.AS_POINT))


def _group_ranges(nodes: Sequence[Node]) -> list[Node]:
    """Makes a group of the words that a comment or a bookmark covers, so that it follows them."""
    grouped: list[Node] = []
    starts: dict[tuple[str, str], tuple[int, Element]] = {}  # with their indexes in `grouped`
    last_run = -1
    for node in nodes:
        last_run = len(grouped) if isinstance(node, Run) else last_run
        grouped.append(node)
        if not (isinstance(node, Fixed) and node.acts is Acts.AS_RANGE_MARK):
            continue
        [mark] = node.elements
        name, number = local_name(mark), _attribute(mark, "id")
        if name.endswith("Start"):
            starts[name.removesuffix("Start"), number] = len(grouped) - 1, mark
        elif found := starts.pop((name.removesuffix("End"), number), None):
            index, start = found
            if last_run > index:
                grouped[index:] = [Group(grouped[index + 1 : -1], [start], [mark])]
                last_run = index
                starts.clear()  # ranges that overlap or enclose this one stay as two marks
    return grouped


def _find_fields(children: Sequence[Element]) -> dict[int, tuple[int, int]]:
    """A field is a series of runs: begin, its code, separate, its result, end.

    Returns the indexes of each field's result and end, by that of its beginning.
    """
    fields = {}
    unfinished: list[list[int]] = []
    for index, child in enumerate(children):
        kind = _attribute(child.find("{*}fldChar"), "fldCharType")
        if kind == "begin":
            unfinished.append([index])
        elif kind == "separate" and unfinished:
            unfinished[-1].append(index + 1)
        elif kind == "end" and unfinished:
            begin, result, *_ = *unfinished.pop(), index
            fields[begin] = result, index
    return fields


def _attribute(element: Element | None, name: str) -> str:
    return "" if element is None else element.get(qualified(name, element), "")


def _is_code(style: Element | None) -> bool:
    return _CODE_STYLE.fullmatch(_attribute(style, "val")) is not None
