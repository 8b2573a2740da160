import pytest

from tests.server.text.fakes import copying, fake_translator, scripted, translate
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.glossary import read_glossary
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


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('door,Tür\n"red, car",Auto\nAcme\n', "utf-8"),
        ("Source\tTarget\r\ndoor\tTür\r\n\r\nred, car\tAuto\r\nAcme\t\r\n", "utf-16"),
        ("Our terms;;\n;;\nnote;en;de\na; door ;Tür\n;red, car;Auto\n;Acme;Acme\n", "cp1252"),
        ('Glossary,\n\nAcme,\ndoor,Tür\n"red, car",Auto\n', "utf-8"),
        ('target,source\nTür,door\nAuto,"red, car"\n,Acme\nTür,door\n', "utf-8-sig"),
    ],
)
def test_glossary_files_as_people_save_them(tmp_path, content, encoding):
    (path := tmp_path / "terms.csv").write_bytes(content.encode(encoding))
    assert read_glossary(path) == {"door": "Tür", "red, car": "Auto", "Acme": "Acme"}


def test_the_languages_choose_the_columns(tmp_path):
    (path := tmp_path / "terms.csv").write_text("German,fr,en-US\nHund,chien,dog\n")
    assert read_glossary(path, "EN", "de") == {"dog": "Hund"}


@pytest.mark.parametrize("content", ["a,b\na,c\n", "a,b\n,c\n", 'a,b\n"c,d\n'])
def test_a_bad_glossary_file_gets_its_line(tmp_path, content):
    (path := tmp_path / "terms.csv").write_text(content)
    with pytest.raises(InvalidRequestError, match="line 2"):
        read_glossary(path)
