import subprocess

import polib
import pytest

from tests.server.files.catalogues.backends import PAIRS, marked
from tests.support.files import TextBackend, identity, translated
from tsuyaku.errors import InvalidRequestError

TEMPLATE = r"""# the comment
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: a.c:1
#, c-format
msgid "open \"%s\""
" now"
msgstr ""

msgid "done"
msgstr   "Fertig"

#, fuzzy
#~ msgid "old"
#~ msgstr ""

msgid "translator-credits"
msgstr ""

#, c-format
msgctxt "the menu"
msgid "One dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""
"""


def with_header(body, language="de", charset="UTF-8"):
    fields = f"Language: {language}\\nContent-Type: text/plain; charset={charset}\\n"
    return f'msgid ""\nmsgstr "{fields}"\n\n{body}'


def test_blanks_are_filled_and_marked_fuzzy_and_the_rest_stays():
    output = marked(TEMPLATE, "app.pot")
    parsed = polib.pofile(output)
    opening, done, _, credits, dogs = parsed
    assert (opening.msgstr, opening.flags) == ('«open "%s" now»', ["fuzzy", "c-format"])
    assert (done.msgstr, done.flags, credits.msgstr) == ("Fertig", [], "")
    assert dogs.msgstr_plural == {0: "«1:One dog»", 1: "«27:%d dogs»"}
    assert parsed.metadata["Language"] == "de"
    changed = set(TEMPLATE.splitlines()[6:]) - set(output.splitlines())
    assert changed == {"#, c-format", 'msgstr[0] ""', 'msgstr[1] ""'}
    assert marked(output, "de.po") == output


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("ja", ["27:%d dogs"]),
        ("ro", ["1:One dog", "3:%d dogs", "27:%d dogs"]),
        ("ru", ["1:%d dogs", "3:%d dogs", "27:%d dogs"]),  # 21 takes the first form too
        ("ar", ["0:%d dogs", "1:One dog", "2:%d dogs", "3:%d dogs", "27:%d dogs", "100:%d dogs"]),
    ],
)
def test_a_language_gets_its_plural_forms(language, forms):
    parsed = polib.pofile(marked(TEMPLATE, "app.pot", to=language))
    assert [form.strip("«»") for form in parsed[-1].msgstr_plural.values()] == forms
    assert parsed.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")


@pytest.mark.program
@pytest.mark.parametrize("language", ["de", "fr", "ru", "ar", "ja"])
def test_msgfmt_accepts_the_output_once_it_is_reviewed(language):
    adds_percent = TextBackend(lambda text, _: f"{text} 100 % sure", PAIRS)
    output = translated(adds_percent, TEMPLATE, "app.pot", target_language=language)
    command = ["msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"]
    result = subprocess.run(command, input=output.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr


def test_the_declared_charset_wins_and_escapes_are_its_bytes():
    body = 'msgid "Move"\nmsgstr "Przenieś"\n\nmsgid "Arrow"\nmsgstr "Strza\\263ka"\n'
    source = with_header(body, "pl", "ISO-8859-2").encode("iso-8859-2")
    output = marked(source, "a.po", "pl").decode()
    assert [entry.msgstr for entry in polib.pofile(output)] == ["Przenieś", "Strzałka"]
    assert "charset=UTF-8" in output


def test_escaped_bytes_of_utf8_are_one_character():
    backend = identity()
    translated(backend, 'msgid "caf\\303\\251 \\\\303"\nmsgstr ""\n', "a.po")
    assert backend.texts == ["café \\303"]


def test_a_catalogue_of_another_language_is_refused():
    french = with_header('msgid "a"\nmsgstr ""\n', "fr")
    with pytest.raises(InvalidRequestError, match="for 'fr'"):
        marked(french, "fr.po")
    with pytest.raises(InvalidRequestError, match=r"^the output.*for 'fr'"):
        marked(TEMPLATE, "app.pot", existing=french)


def test_a_catalogue_of_the_source_language_is_a_template():
    source = with_header('msgid "menu.open"\nmsgstr "Open"\n', "en_US")
    parsed = polib.pofile(marked(source, "en.po", to="pt-br"))
    assert (parsed[0].msgstr, parsed.metadata["Language"]) == ("«Open»", "pt_BR")


def test_merging_revives_an_obsolete_translation_and_keeps_the_files_own_formula():
    formula = '"Plural-Forms: nplurals=2; plural=(n > 1);\\n"\n'
    existing = with_header("", "fr")[:-1] + formula + '\n#~ msgid "done"\n#~ msgstr "Fini"\n'
    parsed = polib.pofile(marked(TEMPLATE, "app.pot", to="fr", existing=existing))
    assert [entry.msgstr for entry in parsed if entry.msgid == "done"] == ["Fini"]
    assert not parsed.obsolete_entries()
    assert len(parsed.find("One dog").msgstr_plural) == 2


@pytest.mark.parametrize(("language", "test"), [("fr", ">"), ("pt", "!="), ("pt-BR", ">")])
def test_millions_get_no_form_of_their_own(language, test):
    metadata = polib.pofile(marked(TEMPLATE, "app.pot", to=language)).metadata
    assert metadata["Plural-Forms"] == f"nplurals=2; plural=(n {test} 1);"


def test_a_message_that_has_gained_a_plural_keeps_its_translation():
    existing = with_header('msgctxt "the menu"\nmsgid "One dog"\nmsgstr "Ein Hund"\n')
    dogs = polib.pofile(marked(TEMPLATE, "app.pot", existing=existing)).find("One dog")
    assert (dogs.msgstr_plural, dogs.fuzzy) == ({0: "Ein Hund", 1: "«27:%d dogs»"}, True)
