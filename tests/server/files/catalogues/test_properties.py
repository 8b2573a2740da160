import javaproperties

from tests.server.files.catalogues.backends import marked
from tests.support.files import TextBackend, translated


def test_keys_separators_and_comments_stay():
    source = "# é\na\\ b : One \\\n    two\n  c Three\nempty=\n"
    assert marked(source, "a.properties") == "# é\na\\ b : «One two»\n  c «Three»\nempty=\n"


def test_ascii_and_latin_1_files_are_written_with_escapes():
    assert marked(b"a=b", "a.properties") == rb"a=\u00abb\u00bb"
    output = marked(b"a=A\nb=B\n", "a.properties", existing="a=Tür\n".encode("latin-1"))
    assert output.isascii()
    assert javaproperties.loads(output) == {"a": "Tür", "b": "«B»"}


def test_apostrophes_are_doubled_for_message_format():
    backend = TextBackend(lambda text, _: f"l'eau {text}")
    output = translated(backend, "a=It''s {0}\nb=It's\nc=No\n", "a.properties")
    assert output == "a=l''eau It''s {0}\nb=l'eau It's\nc=l\\u2019eau No\n"
    assert backend.texts == ["It's {0}", "It's", "No"]


def test_an_elision_opens_no_quotation_in_a_message_that_quotes():
    backend = TextBackend(lambda text, _: f"l'eau {text}")
    assert translated(backend, "a='{'{0}'}'", "a.properties") == "a=l\\u2019eau '{'{0}'}'"


def test_a_boolean_is_no_message():
    assert marked("wide=true\n", "a.properties") == "wide=true\n"
