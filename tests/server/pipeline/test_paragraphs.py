"""Several languages in one text, under `auto`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.text.fakes import fake_translator
from tsuyaku import Translator
from tsuyaku.messages import TranslationWarning
from tsuyaku.pipeline.paragraphs import find_paragraphs

ENGLISH = "Thank you for your order. We have shipped your parcel today."
GERMAN = "Wir haben Ihr Paket heute verschickt."


@pytest.fixture(scope="module")
def translator():
    """English comes back in capitals, and Japanese as one English sentence."""
    english = fake_translator(lambda text, _: text.upper())
    japanese = fake_translator(lambda *_: "It rains now.", pairs=(("ja", "en"),))
    return Translator([english.models[0], japanese.models[0]])


def auto(translator, text, to, **options):
    return translator.translate([text], source_language="auto", target_language=to, **options)[0]


def test_a_reply_above_a_quoted_thread_is_translated(translator):
    result = auto(translator, f"雨です。\n\n> {ENGLISH}", "en")
    assert (result.text, result.detected_language) == (f"It rains now.\n\n> {ENGLISH}", "ja")


@pytest.mark.parametrize(
    ("layout", "format"), [("{}\n> {}\n", "text"), ("<div><p>{}</p><p><b>{}</b></p></div>", "html")]
)
def test_a_quotation_in_the_target_language_stays(translator, layout, format):
    result = auto(translator, layout.format(ENGLISH, GERMAN), "de", format=format)
    assert (result.text, result.warnings) == (layout.format(ENGLISH.upper(), GERMAN), ())


def test_a_line_that_no_model_reads_has_the_warning_alone(translator):
    french = "Je ne peux pas me connecter à mon compte.\n"
    text = f"Hello,\n\n{ENGLISH}\n{french}{ENGLISH}\n\nJohn Smith"
    result = auto(translator, text, "de", alignments=True)
    assert result.text == text.upper().replace(french.upper(), french)
    [warning] = result.sentence_warnings
    assert warning.warning == TranslationWarning.UNTRANSLATED
    assert text[warning.source_start : warning.source_end] == french
    last = result.sentence_alignments[-1]
    assert result.text[last.target_start : last.target_end] == "JOHN SMITH"


def test_a_code_block_is_never_cut(translator):
    code = f"```\n{GERMAN}\n\n{ENGLISH}\n```\n"
    assert auto(translator, f"{ENGLISH}\n{code}", "de").text == f"{ENGLISH.upper()}\n{code}"


@pytest.mark.parametrize(
    "text", ["Hello", "I like dogs.", "The door is open.", "I got this error: 接続できません."]
)
def test_short_or_mixed_english_is_english(translator, text):
    assert translator.detect([text])[0].language == "en"
    assert auto(translator, text, "en").detected_language == "en"


def test_a_short_paragraph_leans_on_its_neighbours(translator):
    text = "雨です。\n\n了解。\n\n犬は引き出しを開けて行くと聞いた。\n"
    results = translator.translate(
        text.split(), source_language="auto", target_language="en", text_type="paragraphs"
    )
    assert [each.detected_language for each in results] == ["ja"] * 3


PARTS = [ENGLISH, GERMAN, "雨です。", "\n", "\n\n", "> ", "<p>", "</p>", "<b>", "</b>", "```\n"]
PARTS += [f'<a title="{GERMAN}">', "</a>", f"<img alt='{ENGLISH}'>", "{% if a %}"]


@pytest.mark.parametrize("format", ["text", "html"])
@given(parts=st.lists(st.sampled_from(PARTS), max_size=12))
def test_a_text_is_cut_in_order_and_never_inside_a_tag(format, parts):
    text = " ".join(parts)
    starts = [each.start for each in find_paragraphs(text, format, 256)]
    assert starts == sorted(starts)
    assert not any(re.search(r"<[^<>]*\Z", text[:start]) for start in starts)
