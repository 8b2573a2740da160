import pytest

from tsuyaku import Translator
from tsuyaku.loading.sources import BUILT_IN_MODEL


@pytest.fixture(scope="module")
def translate():
    with Translator(device="cpu") as translator:
        yield lambda text, **options: translator.translate([text], **options)[0].text


def test_it_fits_in_the_package():
    assert sum(path.stat().st_size for path in BUILT_IN_MODEL.iterdir()) <= 15_000_000


@pytest.mark.parametrize("text", ["犬が好きです", "犬が好きです。"])
def test_it_translates_with_or_without_final_punctuation(translate, text):
    assert translate(text) == "I like dogs."


def test_a_tag_around_a_first_word_of_one_letter_follows_that_word(translate):
    assert translate("<b>犬</b>が好きです。") == "I like <b>dogs</b>."


@pytest.mark.parametrize("text", ["私は**犬**が好きです。", "**犬**が好きです。"])
def test_emphasis_needs_no_spaces_in_a_script_that_has_none(translate, text):
    assert translate(text) == "I like **dogs**."


def test_a_term_that_it_copies_piece_by_piece_is_written_once(translate):
    assert translate("私は本を買った。", glossary={"本": "notebook"}).count("notebook") == 1


def test_it_copies_names_numbers_and_placeholders(translate):
    translation = translate("{name}はBerlinで348個のりんごを買った。")
    assert all(part in translation for part in ("{name}", "Berlin", "348"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("おはようございます", "good morning"),
        ("こんばんは。", "good evening"),
        ("ありがとう", "thank"),
        ("猫", "cat"),
        ("図書館", "library"),
    ],
)
def test_it_knows_greetings_and_common_words(translate, text, expected):
    assert expected in translate(text).lower()
