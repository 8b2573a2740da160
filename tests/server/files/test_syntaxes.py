"""Syntax that a file's format, or its users, put among the words."""

import io
import re

import docx
import pytest
from lxml import etree

from tests.server.text.fakes import copying, scripted, shouting, translate
from tests.support.files import identity, translated, upper_case


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.json", '{"a": "You have %1$#@messages@"}', '{"a": "YOU HAVE %1$#@messages@"}'),
        ("a.json", '{"a": "see %1$(count)lld or %arg"}', '{"a": "SEE %1$(count)lld OR %arg"}'),
        ("a.json", '{"a": "your {{count}}st dog"}', '{"a": "YOUR {{count}} DOG"}'),
        ("a.json", '{"a": "your %dth dog"}', '{"a": "YOUR %d DOG"}'),
        (
            "a.txt",
            '[row][cell size="big"]the dog[/cell][/row]',
            '[row][cell size="big"]THE DOG[/cell][/row]',
        ),
        ("a.txt", "see [sic] the dog", "SEE [SIC] THE DOG"),
        ("a.txt", "see `the dog <https://a.org/b>`_ now", "SEE `THE DOG <https://a.org/b>`_ NOW"),
        ("a.txt", "see :ref:`the dog <first>` now", "SEE :ref:`THE DOG <first>` NOW"),
        ("a.md", "it is ==the dog== now ^block-one\n", "IT IS ==THE DOG== NOW ^block-one\n"),
        ("a.md", "see [[House rules|the dog]] now\n", "SEE [[House rules|THE DOG]] NOW\n"),
        ("a.md", '{{< figure src="a" alt="a dog" >}}\n', '{{< figure src="a" alt="A DOG" >}}\n'),
        ("a.html", "<p>the gov&shy;ern&shy;ment</p>", "<p>THE GOVERNMENT</p>"),
    ],
)
def test_the_words_are_translated_and_the_syntax_stays(name, source, expected):
    assert translated(shouting(), source, name) == expected


def test_a_dollar_number_is_a_placeholder_in_a_catalogue_and_money_in_prose():
    translator = copying()
    translated(translator, '{"a": "move $1 to $2"}', "a.json")
    translated(translator, "pay $1 now", "a.txt")
    assert "$" not in translator.engine.inputs[0] and "pay $1 now" in translator.engine.inputs


def test_a_drop_cap_stays_on_the_first_letter():
    translator = scripted({"The door is open.": "Offen ist die Tür."})
    found = translate(translator, "<p><span>T</span>he door is open.</p>", format="html")
    assert found == "<p><span>O</span>ffen ist die Tür.</p>"


def inputs_of(document, **options):
    content, translator = io.BytesIO(), copying(pairs=(("ja", "en"), ("en", "de")))
    document.save(content)
    translated(translator, content.getvalue(), "a.docx", **options)
    return translator.engine.inputs[0]


def test_furigana_are_left_out():
    translator = copying(pairs=(("ja", "en"),))
    translate(translator, "犬《いぬ》です。")
    document = docx.Document()
    run = document.add_paragraph().add_run()
    ruby = "<ruby><rt><r><t>いぬ</t></r></rt><rubyBase><r><t>犬</t></r></rubyBase></ruby>"
    run.element.append(
        etree.fromstring(ruby.replace(">", f' xmlns="{run.element.nsmap["w"]}">', 1))
    )
    document.paragraphs[0].add_run("です。")
    assert translator.engine.inputs[0] == inputs_of(document, target_language="en") == "犬です。"


def test_a_line_break_behind_a_preposition_ends_no_sentence():
    document = docx.Document()
    document.add_paragraph("the dog from \nLondon is red.")
    assert inputs_of(document, target_language="de") == "the dog from London is red."


def test_mdx_keeps_its_imports_and_components():
    source = (
        "import Tabs from '@theme/Tabs';\n\n<Tabs\n  values={[{label: 'a dog'}]}>\n"
        '  <TabItem value="a">\n    ^the dog^\n\n    ```js\n    let a\n\n    let b\n    ```\n'
        "  </TabItem>\n</Tabs>\n\n{/* a note */}\n\n^the cat is^ {props.name}\n"
    )
    expected = re.sub(r"\^(.*?)\^", lambda match: match[1].upper(), source)
    assert translated(shouting(), source.replace("^", ""), "a.mdx") == expected


def test_a_linked_heading_outside_ascii_gets_an_id():
    found = translated(
        scripted({"the door": "die Tür"}), "[see](#the-door)\n\n# the door\n", "a.md"
    )
    assert found == '[see](#die-tür)\n\n<a id="die-tür"></a>\n\n# die Tür\n'


@pytest.mark.parametrize(
    ("tag", "pair", "expected"),
    [
        ("<html>", ("en", "ar"), '<html dir="rtl">'),
        ("<html dir=rtl>", ("he", "en"), "<html dir=ltr>"),
    ],
)
def test_a_page_gets_the_targets_direction(tag, pair, expected):
    assert translated(identity(pairs=[pair]), tag, "a.html") == expected


def test_word_gets_the_targets_direction_and_keeps_its_code():
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph("the dog")
    document.add_paragraph().add_run("pip install").font.name = "Consolas"
    document.save(content)
    output = translated(upper_case(pairs=[("en", "ar")]), content.getvalue(), "a.docx")
    prose, code = docx.Document(io.BytesIO(output)).paragraphs
    assert (prose.text, prose.runs[0].font.rtl, code.text) == ("THE DOG", True, "pip install")


def test_each_empty_segment_of_xliff_is_filled():
    def markers(*texts):
        return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts))

    source = (
        '<xliff version="1.2"><file source-language="en" target-language="de"><body>'
        f'<trans-unit id="a"><source>one two</source><seg-source>{markers("one", "two")}'
        f"</seg-source><target>{markers('Eins', '')}</target></trans-unit></body></file></xliff>"
    )
    assert markers("Eins", "TWO") in translated(upper_case(), source, "a.xlf")


@pytest.mark.parametrize(
    ("text", "is_kept"), [("$ pip install", True), ("He opens the door.", False)]
)
def test_a_file_all_in_a_typewriters_font_is_code_unless_it_has_sentences(text, is_kept):
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph().add_run(text).font.name = "Courier New"
    document.save(content)
    translated(backend := upper_case(), content.getvalue(), "a.docx")
    assert bool(backend.texts) != is_kept
