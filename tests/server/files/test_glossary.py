import pytest

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.glossary import read_glossary


@pytest.fixture
def read(tmp_path):
    def read(content, source="en", target="de", encoding="utf-8"):
        (path := tmp_path / "terms.csv").write_bytes(content.encode(encoding))
        return read_glossary(path, source, target)

    return read


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ('door,Tür\n"red, car",Auto\nAcme\n', "utf-8"),
        ("Source\tTarget\r\ndoor\tTür\r\n\r\nred, car\tAuto\r\nAcme\t\r\n", "utf-16"),
        ("Our terms;;\n;;\nnote;en;de\na; door ;Tür\n;red, car;Auto\n;Acme;Acme\n", "cp1252"),
        ('target,source\nTür,door\nAuto,"red, car"\n,Acme\nTür,door\n', "utf-8-sig"),
        ('Ours,,\n,door,Tür\n,"red, car",Auto\n,Acme,\n', "utf-8"),
        (
            'Terms,2024\nTerm,German,French\ndoor,Tür,\n"red, car",Auto,\nAcme,,\nkey,,clé\n',
            "utf-8",
        ),
        ("sep=|\ndoor|Tür\nred, car|Auto\nAcme|\n", "utf-8"),
    ],
    ids=range(7),
)
def test_glossary_files_as_people_save_them(read, content, encoding):
    assert read(content, encoding=encoding) == {"door": "Tür", "red, car": "Auto", "Acme": "Acme"}


def test_the_languages_choose_the_columns(read):
    assert read("German,fr,en-US\nHund,chien,dog\n", "EN", "de") == {"dog": "Hund"}
    assert read("en,pt-PT,pt-BR\nbus,autocarro,ônibus\n", "en", "pt_BR") == {"bus": "ônibus"}
    assert read("de,en\nHund,dog\n", None, "de") == {"dog": "Hund"}


def test_a_term_that_reads_like_two_language_codes_is_a_term(read):
    terms = read("drawer,Schubfach\nit,es\ndoor,Pforte\n")
    assert terms == {"drawer": "Schubfach", "it": "es", "door": "Pforte"}
    assert read("door,puerta\nto,en\n", target="es") == {"door": "puerta", "to": "en"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a1,b\na1,c\n", "line 2: 'a1' already has"),
        ("a1,b\n,c\n", "line 2: the source term is missing"),
        ('a1,b\n"c,d\n', "line 2: a quoted cell"),
        ("en,fr\ndrawer,tiroir\n", r"line 1: the heading \(en, fr\) has no single column for de"),
        ("it,es\ndoor,Pforte\n", "line 1: .* if this row is a term, add a heading"),
        ("en,de-AT,de-CH\nbag,Sackerl,Säckli\n", "no single column for de"),
        ("Terms of Service\ndoor,Tür\n", "line 1: 'Terms of Service' may be a title or a term"),
        ("Acme report,\n\ndoor,Tür\n", "line 1: 'Acme report' may be a title"),
        ("door,Tür\nred, car,Auto\n", "line 2: .* third column"),
        ("door;Tür, die\n", "may be divided by ',' or by ';'"),
    ],
    ids=range(10),
)
def test_what_is_wrong_or_ambiguous_gets_a_message(read, content, message):
    with pytest.raises(InvalidRequestError, match=rf"terms\.csv.*{message}"):
        read(content)
