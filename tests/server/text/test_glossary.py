from itertools import product

import pytest

from tests.server.text.fakes import copying, fake_translator, scripted, translate
from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.glossary import compile_glossary


@pytest.mark.parametrize(
    ("glossary", "text", "found"),
    [
        (
            {"drawer": "A"},
            "The withdrawer's drawers, Drawer and DRAWER.",
            [("Drawer", "A"), ("DRAWER", "A")],
        ),
        (
            {"red": "A", "red car": "B", "car park lot": "C"},
            "red  car park lot",
            [("red", "A"), ("car park lot", "C")],
        ),
        ({"Apple": "", "US": "USA"}, "Apple gave us an apple", [("Apple", "Apple")]),
        ({"may": "darf", "May": "Mai"}, "May may", [("May", "Mai"), ("may", "darf")]),
        ({"C++": "C++", "driver's": "A"}, "C++ driver’s", [("C++", "C++"), ("driver’s", "A")]),
        ({"引き出し": "drawer"}, "この引き出しを開けて", [("引き出し", "drawer")]),
    ],
)
def test_terms_match_whole_words_longest_first(glossary, text, found):
    matches = compile_glossary(glossary).find(text)
    assert [(text[start:end], target) for start, end, target in matches] == found


def test_a_missing_term_is_written_into_the_source_for_a_guided_search():
    translator = scripted(
        {"Open the drawer.": "Zieh die Lade.", "Open the Fach.": "Zieh das Fach."}
    )
    assert (
        translate(translator, "Open the drawer.", glossary={"drawer": "Fach"}) == "Zieh das Fach."
    )
    assert [job.guide is not None for job in translator.engine.jobs] == [False, True]


@pytest.mark.parametrize(
    ("term", "output", "accepted"),
    [
        ("stark", "die starken", True),
        ("stark", "Stark ist", True),
        ("stark", "bärenstark", False),
        ("Bau", "der Baum", False),
        ("EURO", "die EUROPA", False),
    ],
)
def test_a_term_that_the_model_writes_itself_needs_no_second_search(term, output, accepted):
    translator = fake_translator(lambda *_: output)
    translate(translator, "the word", glossary={"word": term})
    assert len(translator.engine.jobs) == (1 if accepted else 2)


def test_plain_sentences_need_no_guide_and_no_attention():
    translator = copying()
    translate(translator, "The door is open. It is red.", glossary={"drawer": "Fach"})
    assert [(job.guide, job.options.attention) for job in translator.engine.jobs] == [
        (None, False)
    ] * 2


def test_a_term_that_the_model_cannot_spell_goes_by_stand_in():
    assert (
        translate(scripted({"the X1": "der X1"}), "the bow", glossary={"bow": "Łuk"}) == "der Łuk"
    )


def test_a_term_that_is_protected_too_appears_once():
    assert translate(copying(), "use Node.js", glossary={"Node.js": "NodeJS"}) == "use NodeJS"


def test_a_term_alone_is_its_target_and_one_in_an_address_is_no_term():
    glossary = {"drawer": "Fach"}
    assert (
        translate(fake_translator(lambda *_: "Das Fach da"), "- drawer", glossary=glossary)
        == "- Fach"
    )
    assert translate(copying(), "see a.org/drawer", glossary=glossary) == "see a.org/drawer"


@pytest.mark.parametrize("glossary", [{" ": "a"}, {"a": "b" * 201}, {"a": None}, ["a"]])
def test_a_bad_glossary_is_refused(glossary):
    with pytest.raises(InvalidRequestError, match="glossary"):
        translate(copying(), "the door", glossary=glossary)


def test_nested_terms_are_not_all_tried_at_every_place():
    glossary = compile_glossary({"犬" * length: "dog" for length in range(1, 201)})
    assert [end - start for start, end, _ in glossary.find("犬" * 100_003)] == [200] * 500 + [3]


def test_of_thousands_of_spellings_the_exact_one_matches():
    spellings = map("".join, product(*zip("abcdefghijkl", "ABCDEFGHIJKL", strict=True)))
    glossary = compile_glossary({each: f"to {each}" for each in spellings})
    assert glossary.find("AbCdEfGhIjKl") == [(0, 12, "to AbCdEfGhIjKl")]


def test_a_glossary_is_compiled_once_whatever_its_order_and_again_when_it_changes():
    entries = {"door": "Tür", "dog": "Hund"}
    first = compile_glossary(entries)
    assert compile_glossary(dict(reversed(entries.items()))) is first
    entries["dog"] = "Köter"
    assert compile_glossary(entries).find("dog") == [(0, 3, "Köter")]


def test_targets_may_not_multiply_the_length_of_a_text():
    assert translate(copying(), "a dog", glossary={"dog": "😀" * 200}) == "a " + "😀" * 200
    with pytest.raises(InvalidRequestError, match="10 times"):
        translate(copying(), "dog " * 1000, glossary={"dog": "😀" * 200})


def test_a_term_is_found_across_a_line_end_and_an_access_key():
    glossary = {"red door": "Rottor", "Open": "Auf"}
    assert translate(copying(), "It is the red\ndoor.", glossary=glossary) == "It is the\nRottor."
    assert translate(copying(), "&Open", glossary=glossary) == "&Auf"
