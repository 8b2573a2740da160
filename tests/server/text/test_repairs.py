"""What the layer must not do to a good translation."""

import re

import pytest

from tests.server.text.fakes import fake_translator, model_inputs, scripted, shouting, translate
from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.markup.icu import with_plural_forms
from tsuyaku.text.plurals import plural_samples


@pytest.mark.parametrize(
    ("language", "number", "expected"),
    [
        ("de", "1,250", "1.250"),
        ("de", "1,250,000.50", "1.250.000,50"),
        ("de", "¥1,250", "¥1.250"),
        ("de", "3.141", "3,141"),
        ("fr", "1,250", "1\u202f250"),
        ("ja", "1,250", "1,250"),
        *(("de", same, same) for same in ("3.5", "192.168.100.200", "version 1.250", "12,34,567")),
    ],
)
def test_copied_numbers_get_the_separators_of_the_target(language, number, expected):
    translator = shouting(pairs=(("en", language),))
    assert translate(translator, f"paid {number} then") == f"PAID {expected.upper()} THEN"


def test_separators_that_the_model_has_changed_stay():
    assert translate(scripted({"paid 1,250": "zahlte 1.250"}), "paid 1,250") == "zahlte 1.250"


def test_a_keyword_stays_and_lends_its_capitals_to_no_other_word():
    translator = scripted({"Send the X1 request to it.": "Sende die X1-Anfrage an ihn."})
    assert translate(translator, "Send the DOOR request to it.") == "Sende die DOOR-Anfrage an ihn."


def test_one_word_in_capitals_gives_one():
    output = translate(scripted({"it is red": "es ist so arg rot"}), "it is RED")
    assert sum(map(str.isupper, output.split())) == 1


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("%d day", ["1 day"]),
        ("{{count}} new message was sent", ["1 new message was sent"]),
        ("%d new messages", ["27 new messages"]),
        ("%d people, %d selected, %d of them", ["27 people, 38 selected, 46 of them"]),
        ("{n, plural, one{{n} day} =2{# days} other{# days}}", ["1 day", "2 days", "27 days"]),
        ("{x, plural, one{{total} dogs, {x} cat} other{}}", ["27 dogs, 1 cat"]),
        ("{n, plural, one{# file on disk 1} other{}}", ["X1 file on disk 1"]),
    ],
)
def test_a_count_is_shown_as_a_number_of_its_plural_category(text, inputs):
    assert model_inputs(text) == inputs


@pytest.mark.parametrize("format", ["text", "xml"])
def test_a_plural_count_stands_for_the_placeholder_that_counts(format):
    assert model_inputs("%s files", plural_count=3, format=format) == ["3 files"]
    assert model_inputs("{name} has %d", plural_count=1, format=format) == ["X1 has 1"]
    output = translate(shouting(), "<b>%d</b> days", plural_count=3, format=format)
    assert output == "<b>%d</b> DAYS"


def test_branches_get_numbers_of_the_target_language():
    assert plural_samples("ro") == {"one": 1, "few": 3, "other": 27}
    message = with_plural_forms("{n, plural, one{# day} other{# days}}", "ro")
    assert model_inputs(message, (("en", "ro"),)) == ["1 day", "3 days", "27 days"]


@pytest.mark.parametrize(
    ("language", "message", "expected"),
    [
        ("pl", "{n, plural, one{a} other{b}}", "{n, plural, one{a} few{b} many{b} other{b}}"),
        ("ja", "{n, plural, =0{z} one{a} other{b}}", "{n, plural, =0{z} other{b}}"),
        ("de", "{n, plural, =1{a} other{b}}", "{n, plural, =1{a} other{b}}"),
        ("ro", "{n, plural, =1{a} other{b}}", "{n, plural, =1{a} few{b} other{b}}"),
        ("hi", "{n, plural, =1{#a} other{b}}", "{n, plural, =1{#a} one{#a} other{b}}"),
        ("de", "{n, selectordinal, two{a} other{b}}", "{n, selectordinal, other{b}}"),
        (
            "de",
            "{g, select, one{a} other{{n,plural,other{b}}}}",
            "{g, select, one{a} other{{n,plural,one{b}other{b}}}}",
        ),
    ],
)
def test_a_message_gets_the_plural_forms_of_the_target(language, message, expected):
    assert with_plural_forms(message, language) == expected


def test_a_branch_in_mid_sentence_gains_no_capital():
    translator = scripted({"a door": "The door", "a dog": "Hund"})
    message = "See {g, select, x {a door} other {a dog}}"
    assert translate(translator, message) == "See {g, select, x {the door} other {Hund}}"


@pytest.mark.parametrize("output", ["-Post.", ", Post."])
def test_a_fragment_does_not_begin_with_stray_punctuation(output):
    assert translate(scripted({"mail.": output}), "mail.") == "Post."


def test_plural_forms_do_not_multiply_without_bound():
    with pytest.raises(InvalidRequestError, match="nested too deep"):
        with_plural_forms("{n, plural, other{" * 15 + "a" + "}}" * 15, "ar")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("open the <b>image</b>", "vois <b>l'image</b>"), ("open the {image}", "vois l’{image}")],
)
def test_an_apostrophe_does_not_quote_a_tag_or_an_argument(text, expected):
    translator = fake_translator(lambda source, _: f"vois l'{source.split()[-1]}")
    assert translate(translator, text) == expected


@pytest.mark.parametrize("format", ["text", "html"])
@pytest.mark.parametrize(
    "template",
    [
        "I HAVE {% if a > 1 and a < 5 %}PAID{% else %}NOT PAID{% endif %} THE BILL.",
        "{{#if user}}THE DOOR{{else}}THE DOG{{/if}}, <% if a %>THE CAT<% end %>",
        "{% blocktranslate %}the door{% endblocktranslate %}{# the note #}",
        "{% block bodyclass %}{{ block.super }} garden{% endblock %}{% block a %}HI{% endblock %}",
        "THE RED{name}DOOR IS\x1b[1mOPEN",
    ],
)
def test_no_text_crosses_template_logic_and_no_space_is_added(template, format):
    source = "".join(each.lower() if each.isupper() else each for each in template)
    assert translate(shouting(), source, format=format) == template


def test_a_written_out_line_break_gains_no_spaces():
    assert translate(shouting(), r"one dog\ntwo cats\tred") == r"ONE DOG\nTWO CATS\tRED"
    assert model_inputs(r"Write \n to end it") == ["Write X1 to end it"]


@pytest.mark.parametrize(
    ("label", "output", "expected"),
    [
        ("Do&or Light", "Tor Licht", "T&or Licht"),
        ("Save _As", "Speichern als", "Speichern _als"),
        ("E&xit", "Beenden", "&Beenden"),
        ("&Delete %s", "X1 ändern", "%s än&dern"),
        ("&Open", "開けて", "開けて(&O)"),
    ],
)
def test_an_access_key_marks_one_letter_of_the_translation(label, output, expected):
    translator = fake_translator(lambda *_: output)
    assert translate(translator, label) == expected
    assert not set("&_") & set(translator.engine.inputs[0])


@pytest.mark.parametrize("text", ["R&D costs", "Tom & Ann", "Cat&dog food"])
def test_other_ampersands_are_text(text):
    assert model_inputs(text) == [text]


def test_a_repetitive_sentence_is_cut_short_enough_to_keep_its_ending():
    def lose_the_place(source, _):
        return " ".join(source.upper().split()[:14])

    text = "the car is red and " * 300 + "the dog barks"
    assert translate(fake_translator(lose_the_place), text) == text.upper()


def test_an_ellipsis_gains_no_full_stop():
    assert translate(scripted({"Take a look": "Schau mal."}), "Take a look…") == "Schau mal…"


def test_a_label_that_is_one_term_keeps_its_capital():
    assert translate(shouting(), "Sign out", glossary={"sign out": "abmelden"}) == "Abmelden"


@pytest.mark.parametrize("word", ["me", "no", "ok", "May"])
def test_a_sentence_ends_in_front_of_the_pronoun_i(word):
    assert model_inputs(f"It said {word}. I left.")[:2] == [f"It said {word}.", "I left."]


@pytest.mark.parametrize(
    ("source", "target"), [("aaa bb ccc", "xxx - yyy"), ("aaaa bb cccc", "xx d'exemple")]
)
def test_a_tag_lands_neither_on_punctuation_nor_inside_a_word(source, target):
    marked = source.replace("bb", "<b>bb</b>")
    found = translate(scripted({source: target}), marked, format="html")
    assert re.search(r"(?:^| )<b>[^<]*\w</b>(?: |$)", found)
