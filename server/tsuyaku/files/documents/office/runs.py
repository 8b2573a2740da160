"""What the paragraphs of Word and of DrawingML share: text in runs, each with its own formatting.

Editors cut runs anywhere, even inside a word. So runs with the same formatting are joined, the
commonest formatting needs no tag, and any other becomes a pair of tags that moves with its words.

    runs     "Do " | "not" in bold | " ope" | "n it."
    markup   Do <g id="0">not</g> open it.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import groupby, pairwise

from lxml import etree

from tsuyaku.files.documents.archives import Element
from tsuyaku.files.documents.inline import InlineMarkup, InlineRole, Placed, Text

# What spelling checkers and editors record in a run's properties. It does not show.
_INVISIBLE = {"lang", "altLang", "noProof", "dirty", "err", "smtClean", "smtId", "hint"}
_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th|e|er|re|ère|ème)\s*")

_MONOSPACE = re.compile(r"Courier|Consol|Menlo|Monaco|Typewriter|\bMono\b|\bCode\b")


@dataclass
class Run:
    text: str
    properties: Element | None
    tag_name: str = "g"  # or sub or sup, which the text layer keeps with the word before
    is_link: bool = False

    @cached_property
    def appearance(self) -> Hashable:
        return _appearance(self.properties)


class Acts(Enum):
    """What part a Fixed plays in its sentence."""

    AS_WORD = auto()
    AS_POINT = auto()  # stays beside its word
    AS_RANGE_MARK = auto()  # the same, and keeps its order: a bookmark must start before it ends
    AS_BREAK = auto()
    AS_BOUNDARY = auto()  # a tab divides columns, so no sentence runs across it


@dataclass
class Fixed:
    """Elements that move as a whole and do not change, such as a picture or a page number."""

    elements: list[Element]
    acts: Acts


@dataclass
class Group:
    """Text inside other markup, as in a link: either in `holder`, or between the two lists."""

    content: list["Node"]
    before: list[Element]
    after: list[Element]
    holder: Element | None = None  # one of `before`, or inside one


Node = Run | Fixed | Group


@dataclass
class _Scope:
    """Where text is written, and with what formatting."""

    parent: Element
    properties: Element | None


class Paragraph(ABC):
    def __init__(self, element: Element, language: str, keeps_monospace: bool) -> None:
        self.keeps_monospace = keeps_monospace
        self.element, self.language = element, language
        self.markup: InlineMarkup[Node] = InlineMarkup()
        self._range_marks: list[Fixed] = []
        self._holders = [element]
        self._nodes = self.read_content(element)
        self._add(self._nodes)

    @abstractmethod
    def read_content(self, parent: Element) -> list[Node]:
        """The content of the paragraph, or of an element in it."""

    @abstractmethod
    def append_run(self, parent: Element, text: str, properties: Element | None) -> None: ...

    def _add(self, nodes: Sequence[Node]) -> None:
        _lower_ordinal_suffixes(nodes)
        usual = _appearance(_usual_properties(nodes))
        for appearance, alike in groupby(nodes, _appearance_of_run):
            for node in _joined(list(alike)):
                match node:
                    case Run() if appearance == usual:
                        self.markup.add_text(node.text)
                    case Run():
                        self.markup.open(node, node.tag_name)
                        self.markup.add_text(node.text)
                        self.markup.close()
                    case Group():
                        self._holders += [] if node.holder is None else [node.holder]
                        self.markup.open(node)
                        self._add(node.content)
                        self.markup.close()
                    case Fixed(acts=Acts.AS_WORD):
                        self.markup.add_word(node)
                    case Fixed(acts=Acts.AS_BREAK):
                        self.markup.add_break(node)
                    case Fixed(acts=Acts.AS_BOUNDARY):
                        self.markup.add_boundary(node)
                    case Fixed():
                        self._range_marks += [node] if node.acts is Acts.AS_RANGE_MARK else []
                        self.markup.add_point(node)

    def write(self, translation: str) -> None:
        if translation == str(self.markup):
            return
        last = self.element.findall("{*}endParaRPr")
        for holder in self._holders:
            holder[:] = [child for child in holder if is_properties(child)]
        range_marks = iter(self._range_marks)
        scopes = [_Scope(self.element, _usual_properties(self._nodes))]
        for part in self.markup.read(translation):
            parent = scopes[-1].parent
            match part:
                case Text(text) if text:
                    self.append_run(parent, text, scopes[-1].properties)
                case Placed(Run() as run, InlineRole.OPENS):
                    scopes.append(_Scope(parent, run.properties))
                case Placed(Group() as group, InlineRole.OPENS):
                    parent.extend(group.before)
                    inner = parent if group.holder is None else group.holder
                    scopes.append(_Scope(inner, _usual_properties(group.content)))
                case Placed(node, InlineRole.CLOSES):
                    scopes.pop()
                    scopes[-1].parent.extend(node.after if isinstance(node, Group) else ())
                case Placed(Fixed(acts=Acts.AS_RANGE_MARK)):
                    parent.extend(next(range_marks).elements)
                case Placed(Fixed() as fixed):
                    parent.extend(fixed.elements)
        self.element.extend(last)


def local_name(element: Element) -> str:
    """Transitional and strict files use the same names, in different namespaces."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def qualified(name: str, like: Element) -> str:
    return like.tag[: like.tag.find("}") + 1] + name


def is_symbol_font(name: str) -> bool:
    """Whether its letters are pictures: in Wingdings, "à" is an arrow."""
    return name.startswith(("Wingdings", "Webdings", "Symbol"))


def is_monospace(run: Element) -> bool:
    fonts = (*run.iterfind("{*}rPr/{*}rFonts"), *run.iterfind("{*}rPr/{*}latin"))
    names = (each.get("typeface") or each.get(qualified("ascii", each)) or "" for each in fonts)
    return any(map(_MONOSPACE.search, names))


def is_properties(element: Element) -> bool:
    return local_name(element).endswith("Pr")


def _lower_ordinal_suffixes(nodes: Sequence[Node]) -> None:
    """Office raises the "st" of "21st" as it is typed. As an index, it would not be translated."""
    for number, suffix in pairwise(nodes):
        if (
            isinstance(number, Run)
            and isinstance(suffix, Run)
            and number.text[-1].isdigit()
            and suffix.tag_name == "sup"
            and _ORDINAL_SUFFIX.fullmatch(suffix.text)
        ):
            suffix.properties, suffix.tag_name = number.properties, number.tag_name


def _joined(nodes: Sequence[Node]) -> Sequence[Node]:
    runs = [node for node in nodes if isinstance(node, Run)]
    if not runs:
        return nodes
    return [Run("".join(run.text for run in runs), runs[0].properties, runs[0].tag_name)]


def _usual_properties(nodes: Sequence[Node]) -> Element | None:
    """Those of the most text, leaving aside links and indexes."""
    runs = [node for node in nodes if isinstance(node, Run)]
    lengths: Counter[Hashable] = Counter()
    for run in runs:
        lengths[run.appearance] += 0 if run.is_link or run.tag_name != "g" else len(run.text)
    if not runs:
        return None
    [(commonest, _)] = lengths.most_common(1)
    return next(run.properties for run in runs if run.appearance == commonest)


def _appearance_of_run(node: Node) -> Hashable:
    return node.appearance if isinstance(node, Run) else None


def _appearance(properties: Element | None) -> Hashable:
    """Equal for runs that look the same."""
    found = []
    for element in () if properties is None else properties.iter(etree.Element):
        name = local_name(element)
        attributes = sorted(
            (key, value) for key, value in element.items() if key.split("}")[-1] not in _INVISIBLE
        )
        if name not in _INVISIBLE and (attributes or name not in ("rPr", "rFonts")):
            found.append((name, *attributes))
    return tuple(found)
