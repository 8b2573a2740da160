"""Messages that hold several wordings: Symfony's and Laravel's, and Java's."""

import json

import javaproperties
import pytest

from tests.server.files.catalogues.backends import marked
from tests.support.files import TextBackend, translated


def marked_message(text, to="de"):
    return json.loads(marked(json.dumps({"a": text}), "en.json", to=to))["a"]


def test_intervals_stay_and_each_wording_is_translated():
    source = "{0} No cats|]0,Inf[ %count% cats|[2,*]Many"
    assert marked_message(source) == "{0} «No cats»|]0,Inf[ «27:%count% cats»|[2,*]«Many»"


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("fr", "«1:A cat»|«27:%count% cats»"),
        ("ro", "«1:A cat»|«3:%count% cats»|«27:%count% cats»"),
        ("ja", "«27:%count% cats»"),
    ],
)
def test_a_singular_and_a_plural_become_the_forms_of_the_language(language, expected):
    assert marked_message("A cat|%count% cats", language) == expected


@pytest.mark.parametrize(
    "text", ["Home | %count% cats", "Hi {{ name|upper }}, %count%", "yes|no", "{0} a|{1} b"]
)
def test_other_bars_divide_nothing(text):
    assert marked_message(text, "ro") == f"«{text}»"


def test_the_branches_of_a_java_choice_are_translated_but_not_word_endings():
    source = "a=See {0,choice,0#no cat|0<{0,number} cats} and dog{1,choice,1#|1<s}"
    assert javaproperties.loads(marked(source, "a.properties"))["a"] == (
        "«See {0,choice,0#«no cat»|0<«{0,number} cats»} and dog{1,choice,1#|1<s}»"
    )


def test_a_translation_adds_no_syntax_to_a_choice():
    backend = TextBackend(lambda text, _: text if "choice" in text else "l'a|1#")
    output = translated(backend, "# é\na={0,choice,0#x|1#y}\nb={0} x|[1,*] y", "a.properties")
    assert output == "# é\na={0,choice,0#l’a｜1＃|1#l’a｜1＃}\nb={0} l''a｜1#|[1,*] l''a｜1#"
