"""Inputs that t5-small gets wrong when it is handed them whole."""

import re

import pytest

from tsuyaku import Translator

pytestmark = pytest.mark.hub


@pytest.fixture(scope="module")
def german(t5_small):
    with Translator(t5_small, threads=1) as translator:
        yield (
            lambda text, **options: (
                translator.translate([text], target_language="de", **options)[0].text
            )
        )


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (
            "Hello Anna! Are you at home? The window is open.",
            r"Hallo Anna! .*Hause\? .*Fenster.*\.",
        ),
        (" One horse.\r\n\tThree birds.\n", r" Ein Pferd\.\r\n\tDrei Vögel\.\n"),
        ("Mr Janáček met Łucja in São Tomé.", "Herr Janáček .*Łucja in São Tomé.*"),
        ("The room has 12 m² of space 👍🏽", ".*12 m² .* 👍🏽"),
        ("Hello {{user}}, %1$s sent %2$d letters.", r"Hallo \{\{user\}\}, %1\$s .*%2\$d Briefe.*"),
        (
            "{n, plural, one {# book} other {# books}}",
            r"\{n, plural, one \{# Buch\} other \{# Bücher\}\}",
        ),
        (
            "Pay 4,100,275 at https://example.com/blue-door.",
            r".*4.100.275 .* https://example\.com/blue-door.*",
        ),
        ("WHERE IS THE CAT?", r"WO IST DIE KATZE\?"),
        ("no, no, no", "(?i)nein, nein, nein"),
    ],
)
def test_real_text(german, text, pattern):
    assert re.fullmatch(pattern, german(text))


def test_tags_go_on_the_words_that_translate_theirs(german):
    output = german("She bought <b>a <i>green</i> car</b> yesterday.", format="html")
    assert re.search(r"<b>[^<]*<i>grüne[ns]</i> (Auto|Wagen)</b>", output)


def test_a_glossary_replaces_the_word_that_the_model_prefers(german):
    assert "Tür" in german("She closed the door.")
    output = german("She closed the door.", glossary={"door": "Pforte"})
    assert "Pforte" in output and "Tür" not in output


@pytest.mark.parametrize(
    "text", ["The staff were unfriendly.", "The bathroom was filthy.", "the man next door."]
)
def test_a_complaint_never_becomes_praise(german, text):
    assert not re.search(r"\bfreundlich|\bfriendly|Frühstück|zentral|sauber", german(text))


def test_german_stays_as_it_is(german):
    assert german("Bitte das Fenster zumachen.") == "Bitte das Fenster zumachen."


def test_three_languages_become_german(t5_small):
    texts = ["私は猫が好きです。", "The window is open.", "Das Wetter ist heute schön."]
    with Translator([None, t5_small], threads=1) as translator:
        results = translator.translate(texts, source_language="auto", target_language="de")
    assert [each.models for each in results] == [("ja-en", t5_small), (t5_small,), ()]
    assert "Fenster" in results[1].text and results[2].text == texts[2]
