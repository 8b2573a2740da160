"""Small documents, made by other libraries than ours where there are such."""

import re
import zipfile
from io import BytesIO

import docx
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.support.files import TextBackend

_WORDS = re.compile(r"(<[^<>]*>|&#?\w+;)|[^\W\d_]+")


def capitals():
    """Capitals show what was sent to be translated."""
    return TextBackend(lambda text, _: _WORDS.sub(lambda each: each[1] or each[0].upper(), text))


def answering(*answers):
    remaining = iter(answers)
    return TextBackend(lambda *_: next(remaining))


def saved(document):
    output = BytesIO()
    document.save(output)
    return output.getvalue()


def zipped(parts):
    output = BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return output.getvalue()


def unzipped(data):
    with zipfile.ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def word_file(*paragraphs):
    """Each paragraph is given as the XML of its content."""
    document = docx.Document()
    for content in paragraphs:
        document.element.body[-1].addprevious(parse_xml(f"<w:p {nsdecls('w')}>{content}</w:p>"))
    return saved(document)


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(code, result):
    def mark(kind):
        return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'

    instruction = f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return mark("begin") + instruction + mark("separate") + run(result) + mark("end")


def slides():
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    slide.shapes.title.text = "the title"
    paragraph = slide.placeholders[1].text_frame.paragraphs[0]
    for text in ("open the ", "red", " do", "or"):
        paragraph.add_run().text = text
    paragraph.runs[1].font.bold = True
    paragraph.add_line_break()
    paragraph.add_run().text = "Name\tPrice"
    slide.shapes.add_table(1, 1, 0, 0, 100, 100).table.cell(0, 0).text = "a cell"
    slide.notes_slide.notes_text_frame.text = "a note"
    return saved(presentation)


BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": (
        '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
        '<rootfile full-path="book/package.opf"/></rootfiles></container>'
    ),
    "book/package.opf": (
        '<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">'
        "<metadata><dc:title>the garden</dc:title><dc:publisher>Example Press</dc:publisher>"
        "<dc:language>en</dc:language></metadata><manifest>"
        '<item href="text/chapter%201.xhtml" media-type="application/xhtml+xml"/>'
        '<item href="../../../outside.xhtml" media-type="application/xhtml+xml"/>'
        '<item href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest></package>'
    ),
    "book/text/chapter 1.xhtml": (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en"><body>'
        '<p>open the <em>red</em> door<a id="page2"/></p></body></html>'
    ),
    "book/toc.ncx": (
        '<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/"><navMap><navPoint>'
        '<navLabel><text>the door</text></navLabel><content src="text/chapter%201.xhtml"/>'
        "</navPoint></navMap></ncx>"
    ),
    "book/style.css": "p { color: red }",
}
