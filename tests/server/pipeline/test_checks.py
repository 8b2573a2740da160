import pytest

from tests.server.text.fakes import copying, fake_translator, scripted, shouting
from tsuyaku.messages import TranslationWarning
from tsuyaku.pipeline.checks.numbers import changed_numbers


@pytest.mark.parametrize(
    ("source", "target", "changed"),
    [
        ("3,300,113 and 3.5", "3.300.113 und 3,5", []),
        ("3 dogs at 5 p.m.", "drei Hunde um 17.00 Uhr", []),
        ("We close at 5pm", "Wir schließen um 17.00 Uhr", []),
        ("from 9am to 5:30 pm", "von 9 bis 17.30 Uhr", []),
        ("open 5-7pm", "de 17h à 19h", []),
        ("um 17 Uhr", "at 5 p.m.", []),
        ("at 12am", "um 0.00 Uhr", []),
        ("at 5pm", "um 18 Uhr", ["5"]),
        ("5 dogs", "17 Hunde", ["5"]),
        ("the 1980s", "die 80er", []),
        ("for 25km", "für 26 km", ["25"]),
        ("3万円", "30,000 yen", []),
        ("$3.50", "3,50 Dollar", []),
        ("3,300,113 in 2010", "3.300.131 im Jahr 2010", ["3,300,113"]),
        ("in 1984", "damals", ["1984"]),
        ("30 miles", "50 Kilometer", ["30"]),
        ("from $19.99", "ab 19,99", ["$19.99"]),
        ("1,250.50", "1,250,50", ["1,250.50"]),
    ],
)
def test_changed_numbers(source, target, changed):
    assert [source[start:end] for start, end in changed_numbers(source, target)] == changed


def test_a_changed_number_is_protected_in_a_second_search():
    [result] = scripted({"Pay 3,300,113.": "Zahl 3.300.", "Pay 27.": "Zahl 27."}).translate(
        ["Pay 3,300,113."]
    )
    assert (result.text, result.warnings) == ("Zahl 3.300.113.", ())


def test_a_number_that_stays_changed_is_flagged():
    [result] = fake_translator(lambda *_: "im Jahr 1948").translate(["in 1984"])
    assert result.warnings == (TranslationWarning.NUMBER_CHANGED,)


def test_an_hour_of_the_afternoon_is_never_copied():
    translator = scripted({"Pay 3,300,113 by 5pm": "Zahl 3.300 bis 18 Uhr"})
    translator.translate(["Pay 3,300,113 by 5pm"])
    assert translator.engine.inputs[1] == "Pay 27 by 5pm"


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


@pytest.mark.parametrize("source", ["１９４５年に終わった。", "انتهت عام ١٩٤٥", "１，９４５年"])
def test_digits_of_another_script_are_the_same_number(source):
    assert not changed_numbers(source, "It ended in 1945.")
    assert changed_numbers(source, "It ended in 1954.")
