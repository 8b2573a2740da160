from io import BytesIO

import docx
import pptx
import pytest
from lxml import etree

from tests.server.files.documents.samples import (
    answering,
    capitals,
    field,
    run,
    saved,
    slides,
    unzipped,
    word_file,
    zipped,
)
from tests.server.text.fakes import copying, noisy, scripted
from tests.support.files import hostile, identity, translated
from tsuyaku.errors import InvalidRequestError

BOLD = "<w:b/>"
RAISED = '<w:vertAlign w:val="superscript"/>'
EVERYTHING = (
    f'<w:bookmarkStart w:id="1" w:name="a"/>{run("the ")}{run("red", BOLD)}'
    f'<w:bookmarkEnd w:id="1"/><w:hyperlink w:anchor="a">{run(" door")}</w:hyperlink>'
    f"{run(' on page ')}{field('PAGE', 'iv')}{field('HYPERLINK a', ' of the house')}"
    f"<w:ins>{run(' is new')}</w:ins><w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
    f"<w:sdt><w:sdtPr/><w:sdtContent>{run(' today')}</w:sdtContent></w:sdt>"
    '<w:r><w:t>.</w:t><w:footnoteReference w:id="2"/><w:tab/><w:t>Price</w:t></w:r>'
    f"<w:r><w:pict><w:txbxContent><w:p>{run('a box')}</w:p></w:txbxContent></w:pict></w:r>"
)


def in_word(backend, *paragraphs):
    return docx.Document(BytesIO(translated(backend, word_file(*paragraphs), "a.docx")))


def texts(element):
    return "".join(each.text for each in element.iter("{*}t", "{*}delText", "{*}instrText"))


def elements(data):
    """All but the runs of text, which a translation cuts differently."""
    found = []
    for name, content in unzipped(data).items():
        if name.endswith(".xml"):
            root = etree.fromstring(content)
            etree.strip_elements(root, "{*}rPr", "{*}t")
            found += [(name, each.tag) for each in root.iter() if not each.tag.endswith("}r")]
    return found


def test_a_sentence_is_whole_across_runs_and_its_formatting_follows_the_words():
    backend = answering('Die Tür ist <g id="0">rot</g>.')
    spelt = '<w:lang w:val="en-GB"/><w:noProof/>'
    content = run("The ") + run("red", BOLD) + run(" do") + "<w:proofErr/>" + run("or.", spelt)
    [paragraph] = in_word(backend, content).paragraphs
    assert backend.texts == ['The <g id="0">red</g> door.']
    runs = [(each.text, each.bold) for each in paragraph.runs]
    assert runs == [("Die Tür ist ", None), ("rot", True), (".", None)]
    assert paragraph._p.xpath(".//w:lang/@w:val") == ["de-DE"] * 3


def test_the_text_layer_places_the_formatting():
    backend = scripted({"the red door": "die rot Haus"})
    [paragraph] = in_word(backend, run("the ") + run("red", BOLD) + run(" door")).paragraphs
    assert [each.text for each in paragraph.runs if each.bold] == ["rot"]


def test_field_codes_page_numbers_and_deleted_text_stay():
    assert texts(in_word(capitals(), EVERYTHING).element) == (
        "THE RED DOOR ON PAGE PAGEivHYPERLINK a OF THE HOUSE IS NEWold TODAY.PRICEA BOX"
    )


def test_code_stays():
    inline = run("run ") + run("make", '<w:rStyle w:val="VerbatimChar"/>')
    block = '<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>' + run("make all")
    paragraphs = in_word(capitals(), inline, block).paragraphs
    assert [each.text for each in paragraphs] == ["RUN make", "make all"]


def test_a_bookmark_starts_before_it_ends_however_words_move():
    content = f"{run('a')}<w:bookmarkStart/>{field('PAGE', '1')}<w:bookmarkEnd/>"
    answer = '<sm id="2"/>B<sm id="0"/>A<ph id="1"></ph>'
    [paragraph] = in_word(answering(answer), content).paragraphs
    names = [etree.QName(each).localname for each in paragraph._p]
    assert names[:4] == ["bookmarkStart", "r", "bookmarkEnd", "r"]


def test_a_comment_covers_the_same_words():
    covered = f'<w:commentRangeStart w:id="1"/>{run("red")}<w:commentRangeEnd w:id="1"/>'
    backend = answering('die Tür ist <g id="0">rot</g>')
    [paragraph] = in_word(backend, run("the ") + covered + run(" door")).paragraphs
    parts = [texts(each) or etree.QName(each).localname for each in paragraph._p]
    assert parts == ["die Tür ist ", "commentRangeStart", "rot", "commentRangeEnd"]


@pytest.mark.parametrize(
    ("content", "sentences"),
    [
        (f"{run('name')}<w:r><w:tab/></w:r>{run('date of birth')}", ["name", "date of birth"]),
        (run("the 21") + run("st", RAISED) + run(" day"), ["the 21st day"]),
        (run("see ") + field("REF a \\h", "the table"), ["see the table"]),
    ],
    ids=["tab", "ordinal", "cross-reference"],
)
def test_what_the_model_is_given(content, sentences):
    backend = copying()
    in_word(backend, content)
    assert backend.engine.inputs == sentences


def test_symbols_and_paragraph_numbers_stay():
    arrow = run("à", '<w:rFonts w:ascii="Wingdings"/>')
    body = in_word(capitals(), run("see ") + arrow + field("REF a \\r ", "(b)")).element
    assert texts(body) == "SEE àREF a \\r (b)"


def test_a_drop_cap_is_the_first_letter_of_the_translation():
    letter = '<w:pPr><w:framePr w:dropCap="drop"/></w:pPr>' + run("T")
    paragraphs = in_word(scripted({"The door": "Die Tür"}), letter, run("he door")).paragraphs
    assert [each.text for each in paragraphs] == ["D", "ie Tür"]


def test_a_watermark_is_translated():
    watermark = '<textpath xmlns="urn:schemas-microsoft-com:vml" string="draft"/>'
    body = in_word(capitals(), f"<w:r><w:pict>{watermark}</w:pict></w:r>").element
    assert body.xpath("//@string") == ["DRAFT"]


def test_a_translated_content_control_is_not_filled_again_from_its_binding():
    control = f"<w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent>{run('a')}</w:sdtContent>"
    body = in_word(capitals(), f"<w:sdt>{control}</w:sdt>").element
    assert (texts(body), body.xpath("//w:dataBinding")) == ("A", [])


def test_headers_footers_tables_comments_and_notes_are_translated():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "header"
    document.sections[0].footer.paragraphs[0].text = "footer"
    document.add_table(1, 1).cell(0, 0).text = "cell"
    document.add_comment(document.add_paragraph("body").runs, "comment")
    parts = unzipped(saved(document))
    parts["word/notes.xml"] = parts["word/header1.xml"].replace(b">header<", b">note<")
    notes = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        b"</Types>",
        f'<Override PartName="/word/notes.xml" ContentType="{notes}"/></Types>'.encode(),
    )
    result = unzipped(translated(capitals(), zipped(parts), "a.docx"))
    assert list(result) == list(parts)
    changed = [texts(etree.fromstring(new)) for name, new in result.items() if new != parts[name]]
    assert sorted(changed) == ["CELLBODY", "COMMENT", "FOOTER", "HEADER", "NOTE"]


def test_slides_their_tables_and_notes_are_translated_and_layout_prompts_are_not():
    backend = capitals()
    [slide] = pptx.Presentation(BytesIO(translated(backend, slides(), "a.pptx"))).slides
    title, body, table = slide.shapes
    assert (title.text, body.text) == ("THE TITLE", "OPEN THE RED DOOR\vNAME\tPRICE")
    assert [each.text for each in body.text_frame.paragraphs[0].runs if each.font.bold] == ["RED"]
    assert table.table.cell(0, 0).text == "A CELL"
    assert slide.notes_slide.notes_text_frame.text == "A NOTE"
    assert len(backend.texts) == 4


@pytest.mark.parametrize("name", ["a.docx", "a.pptx"])
def test_identity_keeps_the_content_and_hostile_text_the_structure(name):
    def content(data):
        parts = [each for part, each in unzipped(data).items() if part.endswith(".xml")]
        return [texts(etree.fromstring(each)) for each in parts]

    source = word_file(EVERYTHING) if name == "a.docx" else slides()
    same = translated(identity(), source, name)
    assert (content(same), elements(same)) == (content(source), elements(source))
    assert elements(translated(hostile("<w:p>&\0\v]]>"), source, name)) == elements(source)
    for seed in range(3):
        assert sorted(elements(translated(noisy(seed), source, name))) == sorted(elements(source))


def test_what_is_not_this_format_is_refused_by_name():
    with pytest.raises(InvalidRequestError, match=r"a\.docx: this is not a DOCX file"):
        translated(identity(), slides(), "a.docx")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("<w:altChunk/>", "imports HTML"), (run("a", BOLD * 3000), "formatting may take")],
    ids=["imported", "formatting"],
)
def test_what_cannot_be_translated_is_refused(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        in_word(identity(), content)
