import subprocess

import pytest
from lxml import etree

from tests.server.files.catalogues.backends import marked
from tests.support.files import TextBackend, hostile, identity, translated

UNTOUCHED = """
    <!-- a note -->
    <string name="mode" translatable="false">dark</string>
    <string name="alias">@string/lines</string>
    <bool name="wide">false</bool>
    <string-array name="theme_values"><item>light</item></string-array>
    <string-array name="screens"><item>HomeSection</item></string-array>
"""
SOURCE = rf"""<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">{UNTOUCHED}
    <string name="lines">Don\'t press \"Go\".\nWait\u2026
        "  here"</string>
    <string name="hello">It\'s <b><xliff:g id="n">%1$s</xliff:g></b> &amp; I.\nGo</string>
    <string name="rules"><![CDATA[Read <b>this</b>]]></string>
    <string-array name="themes"><item>Light</item></string-array>
    <plurals name="files">
        <item quantity="one">%d file</item>
        <item quantity="other">%d files</item>
    </plurals>
</resources>
"""


def test_texts_are_read_without_their_escapes():
    backend = identity()
    assert translated(backend, SOURCE, "strings.xml") == SOURCE
    assert {
        'Don\'t press "Go".\nWait…   here',
        'It\'s <b><xliff:g id="n">%1$s</xliff:g></b> &amp; I.<br escape="n"/>Go',
        "Read <b>this</b>",
    } < set(backend.texts)


def test_translations_are_written_with_them():
    output = marked(SOURCE, "strings.xml")
    assert UNTOUCHED in output
    assert r"«Don\'t press \"Go\".\nWait… \u0020\u0020here»" in output
    assert r"""«It\'s <b><xliff:g id="n">%1$s</xliff:g></b> &amp; I.\nGo»""" in output
    assert "<![CDATA[«Read <b>this</b>»]]>" in output
    assert "<item>«Light»</item>" in output


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("ja", {"other": "27:%d files"}),
        ("ro", {"one": "1:%d file", "few": "3:%d files", "other": "27:%d files"}),
    ],
)
def test_plurals_get_the_quantities_of_the_language(language, forms):
    items = etree.XML(marked(SOURCE, "strings.xml", to=language).encode()).find("plurals")
    assert {item.get("quantity"): item.text.strip("«»") for item in items} == forms


def test_merging_declares_the_prefix_and_adds_only_text():
    existing = '<resources>\n\t<string name="lines">Halt</string> <!-- kurz -->\n</resources>'
    output = marked(SOURCE, "strings.xml", existing=existing)
    names = [each.get("name") for each in etree.XML(output.encode()).iter(etree.Element)]
    assert list(filter(None, names)) == ["lines", "hello", "rules", "themes", "files"]
    assert '>Halt</string> <!-- kurz -->\n\t<string name="hello">' in output


def test_entities_are_neither_expanded_nor_fetched(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("hidden")
    declarations = f'<!ENTITY app "Acme"><!ENTITY file SYSTEM "{secret.as_uri()}">'
    source = f'<!DOCTYPE resources [{declarations}]><resources><string name="a">&app; &file;'
    source += "</string></resources>"
    assert "«&app; &file;»" in marked(source, "strings.xml")


@pytest.mark.program
@pytest.mark.parametrize(
    "backend",
    [hostile(), TextBackend(lambda text, _: f"{text} l'eau 5 % de")],
    ids=["hostile", "%"],
)
def test_aapt2_compiles_the_output(backend, tmp_path):
    path = tmp_path / "values-de" / "strings.xml"
    path.parent.mkdir()
    path.write_text(translated(backend, SOURCE, "strings.xml"), encoding="utf-8")
    result = subprocess.run(["aapt2", "compile", path, "-o", tmp_path], capture_output=True)
    assert result.returncode == 0, result.stderr


def test_a_string_may_be_an_item_and_its_html_keeps_its_quotes():
    link = '<![CDATA[Go <a href="https://example.org">home</a>]]>'
    source = f'<resources><item type="string" name="a">{link}</item></resources>'
    assert marked(source, "a.xml") == source.replace("[Go", "[«Go").replace("</a>", "</a>»")


def test_an_output_that_lacks_nothing_gains_no_prefix():
    source = '<resources xmlns:tools="urn:t"><string name="a">Stop</string></resources>'
    existing = '<resources><string name="a">Halt</string></resources>'
    assert marked(source, "strings.xml", existing=existing) == existing
