import pytest

from tests.server.text.fakes import model_inputs, scripted, shouting, translate, vocabulary
from tsuyaku.pipeline.requests.translation import LONG_SENTENCE_TOKENS
from tsuyaku_export.checkpoint import MAX_SOURCE_TOKENS

JA_EN, EN_JA = (("ja", "en"),), (("en", "ja"),)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Hi Tom!", "Are you there?", "The door is open."],
        ["Dr. Smith paid $3.50 at 5 p.m. on Monday.", "He left."],
        ["Ms. Lee came at 9 a.m. Friday with approx. 5 dogs.", "She left."],
        ['"Why?" he asked.', "Nobody knew."],
        ["wait.", "what?", "come back."],
        ["It went on... and on.", "Use System.Out now."],
    ],
)
def test_splits_between_sentences_only(sentences):
    assert model_inputs(" ".join(sentences)) == sentences


def test_splits_inside_quotes_and_leaves_the_quotes_outside():
    text = '"Go home. It is late." (It was dark.)'
    assert model_inputs(text) == ["Go home.", "It is late.", "It was dark."]
    assert translate(shouting(), text) == text.upper()


def test_white_space_comes_back_exactly():
    script = {"One dog.": "Ein Hund.", "Two cats.": "Zwei Katzen."}
    text = "  One dog.\r\n\r\n\tTwo cats.\n"
    assert translate(scripted(script), text) == "  Ein Hund.\r\n\r\n\tZwei Katzen.\n"


def test_unusual_spaces_inside_a_sentence_are_put_back():
    text = "It is 10\u00a0km  from here."
    assert model_inputs(text) == ["It is 10 km from here."]
    assert translate(shouting(), text) == text.upper()


@pytest.mark.parametrize(
    "text", ["", " ", "\n", "42", "3.5 %", "---", "👍🏽", "{0}", "https://a.org/b"]
)
def test_text_with_nothing_to_translate_never_reaches_the_model(text):
    translator = shouting()
    assert translate(translator, text) == text
    assert not translator.engine.jobs


def test_list_marks_and_table_borders_stay_outside():
    text = "- one dog\n2. two cats\n## the door\n| red | blue |"
    assert model_inputs(text) == ["one dog", "two cats", "the door", "red", "blue"]


def test_japanese_sentences_are_joined_by_spaces_in_english():
    script = {"雨です。": "It rains.", "「行く?」と聞いた。": "I asked.", "はい!": "Yes!"}
    output = translate(scripted(script, pairs=JA_EN), "雨です。「行く？」と聞いた。はい！")
    assert output == "It rains. I asked. Yes!"


def test_wide_spaces_and_digits_do_not_reach_english():
    script = {"雨です。": "It rains.", "犬は 25です。": "It is 24.", "犬は 27です。": "It is 27."}
    output = translate(scripted(script, pairs=JA_EN), "雨です。\u3000犬は\u3000２５です。")
    assert output == "It rains. It is 25."


def test_english_sentences_are_joined_by_nothing_in_japanese():
    translator = scripted({"It rains.": "雨です。", "Yes!": "はい!"}, pairs=EN_JA)
    assert translate(translator, "It rains. Yes!\nYes!") == "雨です。はい!\nはい!"


def test_an_unknown_kanji_is_kept_and_latin_text_is_left_alone():
    assert model_inputs("鰻です。\nThe door.", JA_EN) == ["X1です。"]


def test_a_long_line_is_split_as_a_short_one_is():
    output = translate(scripted({"雨です。": "It rains."}, pairs=JA_EN), "雨です。" * 6000)
    assert output == " ".join(["It rains."] * 6000)


@pytest.mark.parametrize(
    ("split", "limit"), [(True, LONG_SENTENCE_TOKENS + 1), (False, MAX_SOURCE_TOKENS)]
)
@pytest.mark.parametrize("long", ["red car " * 1500, "犬" * 1500], ids=["words", "letters"])
def test_an_overlong_sentence_is_split_and_not_cut_off(long, split, limit):
    translator = shouting()
    results = translator.translate(["one", long, "two"], split_sentences=split)
    assert [each.text for each in results] == ["ONE", long.upper(), "TWO"]
    assert max(len(job.source) for job in translator.engine.jobs) <= limit


def test_an_overlong_sentence_is_cut_at_a_clause():
    clause = " ".join(f"the dog {number}" for number in range(16))
    assert len(vocabulary().encode(clause)) < LONG_SENTENCE_TOKENS
    assert model_inputs(f"{clause}, {clause} is red.") == [f"{clause},", f"{clause} is red."]


def test_splitting_can_be_turned_off():
    assert model_inputs("One. Two.\nGood.", split_sentences=False) == ["One. Two.", "Good."]


def test_capitals_are_translated_in_their_usual_case():
    translator = scripted({"Where is the dog?": "Wo ist der große Hund?"})
    assert translate(translator, "WHERE IS THE DOG?") == "WO IST DER GROSSE HUND?"


def test_a_word_in_capitals_keeps_them_and_an_acronym_is_left():
    translator = scripted({"the door of NHK": "das Tor von NHK"})
    assert translate(translator, "the DOOR of NHK") == "das TOR von NHK"
