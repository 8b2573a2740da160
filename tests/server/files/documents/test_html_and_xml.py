import codecs

import pytest
from lxml import etree

from tests.server.files.documents.samples import capitals
from tests.server.text.fakes import scripted
from tests.support.files import hostile, identity, translated
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.documents import xml

PAGE = (
    '<html><head><title>A door</title></head><body><p class="a">A <b>red</b> door</p></body></html>'
)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.html", '<meta charset="{}"><p>Przenieś</p>'),
        ("a.html", '<META http-equiv="Content-Type" content="text/html; charset={}">Przenieś'),
        ("a.xml", "<?xml version='1.0' encoding='{}'?><a>Przenieś</a>"),
    ],
)
@pytest.mark.parametrize(
    ("declared", "saved_as"),
    [("ISO-8859-2", "iso-8859-2"), ("utf-16", "utf-8"), ("iso-8859-2", "utf-16")],
)
def test_the_declared_charset_is_read_and_then_says_utf_8(name, source, declared, saved_as):
    result = translated(identity(), source.format(declared).encode(saved_as), name)
    assert result.removeprefix(codecs.BOM_UTF8).decode() == source.format("utf-8")


def test_latin_1_in_html_means_windows_1252_as_in_browsers():
    source = '<meta charset="iso-8859-1">“a” €'.encode("cp1252")
    assert translated(identity(), source, "a.html").decode().endswith("“a” €")


def test_a_page_may_have_front_matter():
    expected = "---\nlayout: post\ntitle: A DOOR\n---\n<p>A WINDOW</p>\n"
    assert translated(capitals(), expected.lower(), "a.html") == expected


def test_only_the_root_states_the_new_language():
    source = '<html lang="{0}" xml:lang={0}><body lang="{0}"><q lang="la">a</q></html>'
    assert translated(identity(), source.format("en-US"), "a.html") == source.format("de")
    source = '<!-- <a> --><book xml:lang="{}"><q xml:lang="la">a</q></book>'
    assert translated(identity(), source.format("en"), "a.xml") == source.format("de")


@pytest.mark.parametrize("name", ["a.html", "a.xml"])
def test_identity_changes_nothing_and_hostile_text_no_element(name):
    def elements(source):
        return [(each.tag, each.items()) for each in etree.fromstring(source).iter()]

    assert translated(identity(), PAGE, name) == PAGE
    assert elements(translated(hostile(), PAGE, name)) == elements(PAGE)


@pytest.mark.parametrize("name", ["a.html", "a.xml"])
def test_a_long_document_goes_in_parts_with_the_same_result(name, monkeypatch):
    paragraphs = "<p>the <b>red</b> door</p>\n" * 20
    source = f'<body><div>{paragraphs}</div><div translate="no">{paragraphs}</div></body>'
    backend = scripted({"the red door": "die rote Tür"})
    whole = translated(backend, source, name)
    monkeypatch.setattr(xml, "PART_CHARACTERS", 50)
    assert translated(backend, source, name) == whole
    assert whole.count("Tür") == 20

    backend = capitals()
    translated(backend, source, name)
    assert max(len(text) for text in backend.texts if "translate=" not in text) < 100


def test_a_malformed_part_is_refused_with_its_line_in_the_file(monkeypatch):
    monkeypatch.setattr(xml, "PART_CHARACTERS", 50)
    with pytest.raises(InvalidRequestError, match=r"a\.xml, line 31: "):
        translated(scripted({}), "<a>" + "<p>door</p>\n" * 30 + "<b></a>", "a.xml")
