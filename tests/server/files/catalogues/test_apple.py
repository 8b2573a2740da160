import json

import pytest

from tests.server.files.catalogues.backends import marked


def unit(value, state="translated"):
    return {"stringUnit": {"state": state, "value": value}}


def translate_strings(strings, to="de"):
    source = json.dumps({"sourceLanguage": "en", "strings": strings})
    return json.loads(marked(source, "app.xcstrings", to=to))["strings"]


def test_strings_change_only_in_their_values():
    source = '/* "a" = "b"; */\n"Open" = "Open";\nkey = "Wait\\U2026\\n"; // note\n"Close";\n'
    expected = '/* "a" = "b"; */\n"Open" = "«Open»";\nkey = "«Wait…\\n»"; // note\n'
    assert marked(source, "app.strings") == expected + '"Close" = "«Close»";\n'


def test_a_string_catalogue_gains_the_language_and_keeps_the_rest():
    kept = {"done": {"localizations": {"de": unit("Fertig")}}, "id": {"shouldTranslate": False}}
    strings = translate_strings({"Open": {}, **kept})
    assert strings == {"Open": {"localizations": {"de": unit("«Open»", "needs_review")}}, **kept}


def test_substitutions_get_the_plural_forms_of_the_language():
    forms = {"one": unit("%arg file"), "other": unit("%arg files")}
    files = {"argNum": 1, "formatSpecifier": "lld", "variations": {"plural": forms}}
    english = {**unit("Got %#@files@"), "substitutions": {"files": files}}
    localizations = translate_strings({"a": {"localizations": {"en": english}}}, "ro")["a"]
    romanian = localizations["localizations"]["ro"]
    assert localizations["localizations"]["en"] == english
    assert romanian["stringUnit"]["value"] == "«Got %#@files@»"
    assert romanian["substitutions"]["files"] == files | {
        "variations": {
            "plural": {
                "one": unit("«1:%arg file»", "needs_review"),
                "few": unit("«3:%arg files»", "needs_review"),
                "other": unit("«27:%arg files»", "needs_review"),
            }
        }
    }


def test_a_string_catalogue_keeps_xcodes_layout():
    source = '{\n  "sourceLanguage" : "en",\n  "strings" : {\n    "" : {\n\n    }\n  }\n}'
    assert marked(source, "app.xcstrings") == source


def test_a_copy_that_is_still_new_is_translated():
    strings = translate_strings({"Open": {"localizations": {"de": unit("Open", "new")}}})
    assert strings["Open"]["localizations"]["de"] == unit("«Open»", "needs_review")


@pytest.mark.parametrize("german", [unit("Da"), {"variations": {"device": {"mac": unit("Da")}}}])
def test_a_translation_that_is_built_differently_gains_nothing(german):
    plural = {"variations": {"plural": {"other": unit("%arg files")}}}
    for english in (plural, {**unit("%#@files@"), "substitutions": {"files": plural}}):
        strings = {"a": {"localizations": {"en": english, "de": german}}, "CFBundleName": {}}
        assert translate_strings(strings) == strings
