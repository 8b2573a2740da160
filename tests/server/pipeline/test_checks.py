import re

import pytest

from tests.server.text.fakes import copying, fake_translator, scripted, shouting
from tsuyaku.messages import TranslationWarning


def test_a_real_repetition_survives():
    [result] = scripted({"no, no, no": "nein, nein, nein"}).translate(["no, no, no"])
    assert (result.text, result.warnings) == ("nein, nein, nein", ())


def test_a_loop_is_stopped_and_flagged():
    translator = fake_translator(
        lambda _, job: "die Tür" if job.guide else "die " + "rote Tür " * 9
    )
    [result] = translator.translate(["the door"])
    assert (result.text, result.warnings) == ("die Tür", (TranslationWarning.LOOP_STOPPED,))


@pytest.mark.parametrize(
    ("translator", "warnings"),
    [
        (shouting(), ()),
        (shouting(ended=False), (TranslationWarning.LENGTH_LIMIT,)),
        (shouting(log_probability=-3), (TranslationWarning.LOW_CONFIDENCE,)),
        (copying(), (TranslationWarning.UNTRANSLATED,)),
    ],
)
def test_warnings(translator, warnings):
    assert translator.translate(["the red door is open"])[0].warnings == warnings


@pytest.mark.parametrize("text", ["5 kg", "OK", "PNG", "Esc", "%d×%d px"])
def test_a_copied_unit_or_acronym_has_no_warning(text):
    [result] = copying(log_probability=-0.3).translate([text])
    assert (result.text, result.warnings) == (text, ())


@pytest.mark.parametrize(("source", "garbled"), [("Id", "d"), ("27 px", "27 sx")])
def test_letters_that_are_no_word_are_not_garbled(source, garbled):
    [result] = fake_translator(lambda *_: garbled).translate([source])
    assert result.text == source


WHOLE = "The box weighs approx. 12 kg and is made of wood."
HALVES = {
    "The box weighs approx.": "Die Kiste wiegt ca.",
    "12 kg and is made of wood.": "12 Kilo und ist aus Holz.",
}


@pytest.mark.parametrize("format", ["text", "html"])
def test_what_the_whole_leaves_out_is_translated_in_halves(format):
    source = WHOLE.replace("wood", "<b>wood</b>") if format == "html" else WHOLE
    [result] = scripted({WHOLE: "Die Kiste wiegt ca."} | HALVES).translate([source], format=format)
    assert re.sub("</?b>", "", result.text) == " ".join(HALVES.values())
    assert result.warnings == () and ("<b>Holz</b>" in result.text) == (format == "html")


def test_an_omission_that_cannot_be_mended_has_a_warning():
    [result] = fake_translator(lambda *_: "Ja.").translate(["The box is heavy and made of wood."])
    assert result.warnings == (TranslationWarning.OMITTED,)


def test_a_terse_translation_stays_if_its_halves_are_as_terse():
    script = {"The small dog is, as you see, here.": "Der Hund ist da."}
    script |= {"The small dog is,": "Der Hund,", "as you see, here.": "ist da."}
    [result] = scripted(script).translate(["The small dog is, as you see, here."])
    assert (result.text, result.warnings) == ("Der Hund ist da.", ())
