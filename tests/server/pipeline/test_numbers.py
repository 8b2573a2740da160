from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from tests.server.text.fakes import fake_translator, scripted, shouting, translate
from tsuyaku.messages import TranslationWarning
from tsuyaku.pipeline.checks.numbers import compare_numbers

LOCALES = "ar cs de de-CH en en-IN es-ES es-MX fa fi fr he hi it ja ko pl pt ru tr uk vi zh"


def changed(source, target, languages="en de"):
    faults = compare_numbers(source, target, *languages.split())
    return [source[start:end] for start, end in faults.changed]


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("3,300,113 and 3.5", "3.300.113 und 3,5", []),
        ("3 dogs at 5 p.m.", "drei Hunde um 17.00 Uhr", []),
        ("We close at 5pm", "Wir schließen um 17.00 Uhr", []),
        ("from 9am to 5:30 pm", "von 9 bis 17.30 Uhr", []),
        ("open 5-7pm", "de 17h à 19h", []),
        ("at 12am", "um 0.00 Uhr", []),
        ("at 5pm", "um 18 Uhr", ["5"]),
        ("5 dogs", "17 Hunde", ["5"]),
        ("the 1980s", "die 80er", []),
        ("for 25km", "für 26 km", ["25"]),
        ("Take 0.5 mg", "Nimm 5 mg", ["0.5"]),
        ("0.05 mg", "0,5 mg", ["0.05"]),
        ("1.5 mg", "5,1 mg", ["1.5"]),
        ("at −20 degrees", "bei 20 Grad", ["−20"]),
        ("5 billion", "5 Billionen", ["5"]),
        ("5 or 6 million", "5 oder 6 Millionen", []),
        ("in 2018-19", "2018/2019", []),
        ("on 3/12/2020", "am 12.03.2020", []),
        ("$3.50", "3,50 Dollar", []),
        ("3,300,113 in 2010", "3.300.131 im Jahr 2010", ["3,300,113"]),
        ("in 1984", "damals", ["1984"]),
        ("30 miles", "50 Kilometer", ["30"]),
        ("from $19.99", "ab 19,99", ["$19.99"]),
        ("1,250.50", "1,250,50", ["1,250.50"]),
    ],
)
def test_changed_numbers(source, target, expected):
    assert changed(source, target) == expected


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


@pytest.mark.parametrize(
    ("languages", "source", "target"),
    [
        ("de en", "um 17 Uhr", "at 5 p.m."),
        ("ja en", "3万円", "30,000 yen"),
        ("ja en", "1億2000万人", "120 million people"),
        ("ja en", "１，９４５年", "in 1945"),
        ("ar en", "انتهت عام ١٩٤٥", "It ended in 1945."),
        ("en ko", "£2.8bn", "28억 파운드"),
        ("en hi", "$25 million", "2.5 करोड़ डॉलर"),
        ("en ar", "$3 million", "3 ملايين دولار"),
        ("en uk", "€1.5 billion", "1,5 млрд євро"),
        ("en vi", "£40", "40 bảng"),
        ("es-MX en", "Cuesta 1,250 pesos.", "It costs 1,250 pesos."),
    ],
)
def test_each_side_is_read_by_its_own_conventions(languages, source, target):
    assert not changed(source, target, languages)
    assert changed(source.translate(str.maketrans("1234١１", "7777٧７")), target, languages)


def written(value, locale):
    system = "default" if locale in ("ar", "fa") else "latn"
    return format_decimal(value, "#,##0.#####", locale.replace("-", "_"), numbering_system=system)


@pytest.mark.parametrize("locale", LOCALES.split())
@given(
    digits=st.from_regex(r"[1-9][0-9]{0,7}", fullmatch=True),
    places=st.integers(0, 3),
    is_negative=st.booleans(),
    data=st.data(),
)
def test_any_other_digit_sign_or_decimal_point_is_caught(locale, digits, places, is_negative, data):
    def value_of(digits, places=places, is_negative=is_negative):
        return Decimal("-" * is_negative + digits).scaleb(-places)

    value, index = value_of(digits), data.draw(st.integers(0, len(digits) - 1))
    digit = data.draw(st.sampled_from("0123456789"[index == 0 :]).filter(digits[index].__ne__))
    others = [
        value_of(digits[:index] + digit + digits[index + 1 :]),
        -value,
        value * 10,
        value / 10,
    ]

    for source, target in ("en", locale), (locale, "en"):
        text, languages = f"x {written(value, source)} x", f"{source} {target}"
        assert not changed(text, f"y {written(value, target)} y", languages)
        for other in others:
            assert changed(text, f"y {written(other, target)} y", languages)


def test_a_number_is_not_forced_into_a_language_that_counts_in_other_scales():
    source = "It cost 2.8 billion."
    assert compare_numbers(source, "5 Milliarden", "en", "de").copyable
    assert not compare_numbers(source, "5억", "en", "ko").copyable


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("es-MX", "en", "1,250"),
        ("es", "en", "1,250"),
        ("es-ES", "en", "1.250"),
        ("en", "es-MX", "1,250"),
        ("en", "es", "1,250"),
        ("en", "es-ES", "1.250"),
    ],
)
def test_separators_follow_the_region_and_stay_where_in_doubt(source, target, expected):
    translator = shouting(pairs=(("es", "en"), ("en", "es")))
    found = translate(translator, "cuesta 1,250", source_language=source, target_language=target)
    assert found == f"CUESTA {expected}"
