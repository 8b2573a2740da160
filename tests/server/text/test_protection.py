import pytest

from tests.server.text.fakes import fake_translator, model_inputs, scripted, shouting, translate
from tsuyaku.errors import InvalidRequestError

SPANS = [
    *("%s", "%1$s", "%(name)s", "%@", "%1", "%NAME%", "%{name}", "{0}", "{}", "{name}", "{0:.2f}"),
    *("%<name>s", "%<name>", '$t(item, {"count": 2})'),
    *("{{name}}", "{{ user.name }}", "${name}", "$name", "{% url a %}", "[[name]]", ":smile:"),
    *("https://example.com/red-house?a=1&b=(2)", "www.example.com", "tom.o'neil+a@example.co.uk"),
    *("@tom", "#news", "`rm -rf a`", "config.yaml", "/etc/hosts", "C:\\temp\\a.txt", "--dry-run"),
    *("snake_case", "main()", "YYYY-MM-DD", "3f2a9c1d", "<name>", "&amp;", "<unk>", "⁇"),
    *(
        "Dvořák",
        "Ω-7",
        "m³",
        "H₂O",
        "a^b",
        "👍🏽",
        "👨‍👩‍👧",
        "東京",
        "Привет мир",
        "ＡＢＣ",
        "a" * 100,
    ),
]


@pytest.mark.parametrize("span", SPANS)
def test_the_model_sees_a_stand_in_and_the_user_the_span(span):
    translator = scripted({"Open X1 now.": "Jetzt X1 öffnen."})
    assert translate(translator, f"Open {span} now.") == f"Jetzt {span} öffnen."


@pytest.mark.parametrize(
    "text",
    [
        "It is 50% off, and/or 5% more.",
        "It costs $5 at 10:30 (e.g. today).",
        "R&D is in the U.S. now.",
    ],
)
def test_ordinary_text_is_not_taken_for_code(text):
    assert model_inputs(text) == [text]


@pytest.mark.parametrize("pattern", ["EEE, MMM d", "MMM d, yyyy", "h:mm a", "EEEE 'at' HH:mm"])
def test_a_message_that_is_a_date_pattern_never_reaches_the_model(pattern):
    assert model_inputs(pattern) == []


def test_a_sentence_keeps_the_full_stop_behind_an_address():
    assert model_inputs("Pay at https://example.com/red-house.") == ["Pay at X1."]


@pytest.mark.parametrize(
    "count", ["%d", "%,d", "%2$,.2f", "%<n>05d", "{count}", "{{count}}", "10²", "¥500"]
)
def test_a_count_is_shown_as_a_number(count):
    assert translate(scripted({"27 files": "27 Dateien"}), f"{count} files") == f"{count} Dateien"


def test_stand_ins_differ_from_what_the_text_holds():
    assert model_inputs("X1 has 27 dogs, %d cats and {name}") == ["X1 has 27 dogs, 38 cats and X2"]


@pytest.mark.parametrize(
    "text",
    ["Acme™ is good…", "😀 good job 😀.", "&Open the door", "a non‑stop ﬁlm"],
)
def test_decorations_stay_with_their_words(text):
    assert "X1" not in model_inputs(text)[0]
    translator = fake_translator(lambda source, _: f"{source} !")
    expected = text.replace("do\u00ador", "door\u00ad")
    assert translate(translator, text).replace(" !", "") == expected


def test_decomposed_letters_are_read_as_whole_ones():
    assert model_inputs("the cafe\u0301") == ["the café"]


def test_a_lost_stand_in_is_searched_for_again():
    translator = fake_translator(lambda _, job: "Hallo X1!" if job.guide else "Hallo!")
    assert translate(translator, "Hi {name}!") == "Hallo {name}!"


@pytest.mark.parametrize(
    ("output", "expected"), [("Hallo!", "Hallo {a}!"), ("X1 und X1", "{a} und")]
)
def test_reassembly_mends_what_even_the_second_search_gets_wrong(output, expected):
    assert translate(fake_translator(lambda *_: output), "Hi {a}!") == expected


def test_only_positional_placeholders_keep_their_order():
    translator = scripted({"X1 by X2": "X2 mit X1"})
    assert translate(translator, "{a} by {b}") == "{b} mit {a}"
    assert translate(translator, "%s by %c") == "%s mit %c"


def test_icu_branches_are_translated_and_the_syntax_stays():
    text = "@ {n, plural, offset:1 =0 {@} other {# @ {g, select, a {@} other {{dir}}}}}."
    text, expected = text.replace("@", "the files"), text.replace("@", "THE FILES")
    assert translate(shouting(), text) == expected


def test_a_translation_cannot_break_icu_syntax():
    translator = scripted({"27 of X1": "#27 d'X1"})
    assert translate(translator, "{n, plural, other {# of {a}}}") == "{n, plural, other {# d’{a}}}"


def test_deeply_nested_icu_is_refused():
    with pytest.raises(InvalidRequestError, match="nested over"):
        translate(shouting(), "{n, select, other {" * 50 + "the door" + "}}" * 50)
