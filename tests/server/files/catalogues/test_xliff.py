import re

import pytest

from tests.server.files.catalogues.backends import marked
from tsuyaku.errors import InvalidRequestError

MARK = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def version_1(units, target=""):
    language = f' target-language="{target}"' if target else ""
    file = f'<file source-language="en"{language}><body>{units}</body></file>'
    return f'<xliff version="1.2">{file}</xliff>'


def test_a_target_is_added_after_its_source_and_marked():
    unit = '<trans-unit id="a">\n  <source>Open <g id="1">it</g></source>\n  <note/></trans-unit>'
    target = f'\n  <target {MARK}>«Open <g id="1">it</g>»</target>'
    expected = version_1(unit.replace("</source>", "</source>" + target), "de")
    assert marked(version_1(unit), "a.xlf") == expected


@pytest.mark.parametrize("target", ["<target/>", '<target state="new">Open</target>'])
def test_an_empty_or_copied_target_is_filled(target):
    output = marked(version_1(f"<trans-unit><source>Open</source>{target}</trans-unit>"), "a.xlf")
    assert f"</source><target {MARK}>«Open»</target></trans-unit>" in output


@pytest.mark.parametrize(
    "unit",
    [
        '<trans-unit><source>Open</source><target state="new">Auf</target></trans-unit>',
        "<trans-unit><source>OK</source><target>OK</target></trans-unit>",
        '<trans-unit><source>Open</source><target state="final"/></trans-unit>',
        '<group translate="no"><trans-unit><source>Open</source></trans-unit></group>',
    ],
)
def test_translations_and_locked_units_stay(unit):
    assert marked(version_1(unit, "de-AT"), "a.xlf") == version_1(unit, "de-AT")


def test_a_catalogue_of_the_source_language_has_its_texts_in_the_targets():
    unit = "<trans-unit><source>menu.open</source><target>Open</target></trans-unit>"
    output = marked(version_1(unit, "en"), "a.xlf")
    assert f"<source>menu.open</source><target {MARK}>«Open»" in output
    assert 'target-language="de"' in output


def test_a_catalogue_of_another_language_is_refused():
    with pytest.raises(InvalidRequestError, match="for 'fr'"):
        marked(version_1("", "fr"), "a.xlf")


def test_version_2_marks_the_segment():
    source = (
        '<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">'
        '<x:file id="f"><x:unit id="a"><x:segment state="initial"><x:source>Open</x:source>'
        "</x:segment></x:unit></x:file></x:xliff>"
    )
    assert marked(source, "a.xlf") == (
        source.replace('"en"', '"en" trgLang="de"')
        .replace('"initial"', '"translated" subState="tsuyaku:needs-review"')
        .replace("</x:source>", "</x:source> <x:target>«Open»</x:target>")
    )


@pytest.mark.parametrize(("name", "source"), [("app.en.xlf", "menu.open"), ("app.xlf", "Open")])
def test_a_template_is_known_without_its_target_language(name, source):
    unit = f"<trans-unit><source>{source}</source><target>Open</target></trans-unit>"
    assert f"<target {MARK}>«Open»" in marked(version_1(unit), name)


@pytest.mark.parametrize(("language", "branches"), [("fr", "one other"), ("ro", "one few other")])
def test_angulars_plurals_gain_the_everyday_forms(language, branches):
    source = '<source>{VAR_PLURAL, plural, one {A cat} other {<x id="N"/> cats}}</source>'
    output = marked(version_1(f"<trans-unit>{source}</trans-unit>"), "a.xlf", to=language)
    assert re.findall(r"(\w+) \{", output.partition("<target")[2]) == branches.split()


@pytest.mark.parametrize("unit_id", ["cats|==|plural.few", "/cats:dict/n:dict/few:dict/:string"])
def test_xcodes_plural_units_are_translated_for_their_category(unit_id):
    unit = f'<trans-unit id="{unit_id}"><source>%d cats</source></trans-unit>'
    assert "«3:%d cats»" in marked(version_1(unit), "a.xliff", to="ro")
