"""DOCX and PPTX. Both are archives of XML parts whose paragraphs are made of formatted runs."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

import langcodes

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents.archives import Archive, Element, extract_parts, serialise
from tsuyaku.files.documents.inline import without_controls
from tsuyaku.files.documents.office.direction import set_direction
from tsuyaku.files.documents.office.drawing import DrawingParagraph
from tsuyaku.files.documents.office.drop_caps import join_drop_caps
from tsuyaku.files.documents.office.runs import Paragraph, is_monospace, local_name
from tsuyaku.files.documents.office.word import WordParagraph
from tsuyaku.files.extract import Extract, Segment, SourceFile
from tsuyaku.text.languages import is_right_to_left, standard_tag

# The last word of the content type of each part that holds text.
_TEXT_PART = re.compile(
    r"\.(?P<kind>(?:document|template|macroEnabled(?:Template)?)\.main|header|footer|footnotes"
    r"|endnotes|comments|slide|notesSlide|slideLayout|slideMaster|chart|chartshapes|diagramData"
    r"|diagramDrawing)\+xml"
)
# Alt text in Word and in PowerPoint, and watermarks
_TEXT_ATTRIBUTES = (("{*}docPr", "descr"), ("{*}cNvPr", "descr"), ("{*}textpath", "string"))
_SENTENCE = re.compile(r"(?:\w+,? ){2}\w+[.!?]\Z|。")
_TEMPLATES = ("slideLayout", "slideMaster")
MAX_FORMATTING_CHARACTERS = 8_000  # of one run. Text with every effect has about 2,000.


def extract(file: SourceFile) -> Extract:
    archive = Archive(file)
    parts, roots = {}, {each: archive.parse(each[0]) for each in _text_parts(archive, file.format)}
    shown = [root for (_, kind), root in roots.items() if kind not in _TEMPLATES]
    keeps_monospace = not _is_typewritten([run for root in shown for run in root.iter("{*}r")])
    for (name, kind), root in roots.items():
        if root.find(".//{*}altChunk") is not None:
            raise InvalidRequestError(
                "this file imports HTML or RTF when it opens: open it in Word, and save it again"
            )
        _check_formatting(root, name)
        try:
            part = _extract_part(root, name, kind, file, keeps_monospace)
        except RecursionError:
            raise InvalidRequestError(f"{name:.100} is nested too deeply") from None
        if part.segments:
            parts[name] = part
    return extract_parts(archive, parts)


def _is_typewritten(runs: Sequence[Element]) -> bool:
    """A typewriter's font marks code, except in prose that has no other, such as a screenplay."""
    texts = {run: text for run in runs if (text := (run.findtext("{*}t") or "").strip())}
    return all(map(is_monospace, texts)) and any(map(_SENTENCE.search, texts.values()))


def _text_parts(archive: Archive, format: str) -> Iterator[tuple[str, str]]:
    declared = archive.parse("[Content_Types].xml")
    by_suffix = {
        each.get("Extension", "").lower(): each.get("ContentType", "")
        for each in declared.iter("{*}Default")
    }
    by_name = {
        each.get("PartName", "").lstrip("/").lower(): each.get("ContentType", "")
        for each in declared.iter("{*}Override")
    }
    types = {
        name: by_name.get(name.lower()) or by_suffix.get(name.lower().rpartition(".")[2], "")
        for name in archive
    }
    family = re.compile(
        "wordprocessingml|ms-word" if format == "docx" else "presentationml|ms-power"
    )
    if not any(family.search(each) and each.endswith(".main+xml") for each in types.values()):
        raise InvalidRequestError(f"this is not a {format.upper()} file: it has no main part")
    for name, content_type in types.items():
        if match := _TEXT_PART.search(content_type):
            yield name, match["kind"]


def _check_formatting(root: Element, name: str) -> None:
    """A run's properties are copied for each piece that it is cut into."""
    for properties in root.iter("{*}rPr"):
        size = 0  # roughly as written: tostring() would repeat all namespaces for each
        for element in properties.iter():
            size += len(local_name(element)) + len(element.text or "") + len(element.tail or "") + 3
            size += sum(len(value) + 10 for value in element.values())
        if size > MAX_FORMATTING_CHARACTERS:
            raise InvalidRequestError(
                f"{name:.100}: a run's formatting may take {MAX_FORMATTING_CHARACTERS:,} "
                "characters at most"
            )


def _with_region(language: str) -> str:
    """Office's spelling checkers know de-DE, and not de."""
    tag = standard_tag(language)
    if not langcodes.tag_is_valid(tag):
        return tag
    likely = langcodes.get(tag).maximize()
    return f"{likely.language}-{likely.territory}"


def _extract_part(
    root: Element, name: str, kind: str, file: SourceFile, keeps_monospace: bool
) -> Extract:
    is_template, language = kind in _TEMPLATES, _with_region(file.target_language)
    directions = [is_right_to_left(each or "en") for each in (language, file.source_language)]
    drop_caps = join_drop_caps(root)
    paragraphs: list[Paragraph] = []
    for element in list(root.iter("{*}p")):
        if "wordprocessingml" in element.tag:
            paragraphs.append(WordParagraph(element, language, keeps_monospace))
        elif "drawingml" in element.tag and not (is_template and _is_prompt(element)):
            paragraphs.append(DrawingParagraph(element, language, keeps_monospace))
    paragraphs = [each for each in paragraphs if each.markup.has_words]
    attributes = [
        (element, attribute)
        for tag, attribute in _TEXT_ATTRIBUTES
        for element in root.iter(tag)
        if element.get(attribute, "").strip()
    ]
    place = re.sub(r"(?<=\D)(?=\d+\Z)", " ", PurePosixPath(name).stem)  # such as "slide 3"
    keys = (f"{place}, paragraph {n}" if kind.endswith("main") else place for n in count(1))
    segments = [Segment(str(each.markup), "html", key=next(keys)) for each in paragraphs]
    segments += [Segment(element.get(attribute), key=place) for element, attribute in attributes]

    def rebuild(translations: Sequence[str]) -> bytes:
        for paragraph, translation in zip(paragraphs, translations, strict=False):
            paragraph.write(translation)
            if translation != str(paragraph.markup):
                set_direction(paragraph.element, *directions)
        for drop_cap in drop_caps:
            drop_cap.restore()
        texts = translations[len(paragraphs) :]
        for (element, attribute), text in zip(attributes, texts, strict=True):
            element.set(attribute, without_controls(text))
        return serialise(root)

    return Extract(segments, rebuild)


def _is_prompt(paragraph: Element) -> bool:
    """Whether it is a layout's "Click to edit" text, which no slide shows."""
    shape = next(paragraph.iterancestors("{*}sp"), None)
    placeholder = None if shape is None else shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return placeholder is not None and placeholder.get("type") != "ftr"
