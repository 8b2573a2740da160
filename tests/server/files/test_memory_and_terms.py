import pytest

from tests.server.text.fakes import shouting
from tsuyaku import Translator
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.glossary import read_glossary

TMX = """<?xml version="1.0"?><tmx version="1.4"><body>
<tu><tuv xml:lang="en-US"><seg>Cats &amp; dogs.</seg></tuv>
<tuv xml:lang="de"><seg>Katz &amp; Hund.</seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>One. Two.</seg></tuv>
<tuv xml:lang="DE-de"><seg>Eins, zwei.</seg></tuv></tu>
<tu><tuv xml:lang="fr"><seg>The door.</seg></tuv>
<tuv xml:lang="de"><seg>Falsch.</seg></tuv></tu>
</body></tmx>"""
TBX = """<martif><text><body><termEntry>
<langSet xml:lang="en"><tig><term>drawer</term></tig><tig><term>tray</term></tig></langSet>
<langSet xml:lang="de">
<tig><term>Lade</term><termNote type="administrativeStatus">deprecatedTerm</termNote></tig>
<ntig><termGrp><term>Schubfach</term></termGrp></ntig></langSet>
</termEntry></body></text></martif>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_memory_answers_for_a_text_or_a_sentence(tmp_path, encoding):
    (path := tmp_path / "memory.tmx").write_text(TMX, encoding)
    translator = Translator(shouting().models[0], memory=path)
    found = translator.translate([" One.  Two.\n", "The door. Cats & dogs."])
    assert [each.text for each in found] == [" Eins, zwei.\n", "THE DOOR. Katz & Hund."]
    assert translator.engine.inputs == ["The door."]
    [marked] = translator.translate(["<p>Cats &amp; dogs.</p>"], format="html")
    assert marked.text == "<p>Katz &amp; Hund.</p>"


def test_a_file_that_is_no_memory_is_named(tmp_path):
    (path := tmp_path / "terms.tbx").write_text(TBX)
    with pytest.raises(InvalidRequestError, match=r"terms\.tbx: this is no TMX"):
        Translator(shouting().models[0], memory=path)


@pytest.mark.parametrize("text", [TBX, "drawer,Schubfach,of a desk\ntray,Schubfach,\n"])
def test_a_glossary_may_be_tbx_or_have_comments(tmp_path, text):
    (path := tmp_path / "terms").write_text(text)
    assert read_glossary(path, "en", "de") == {"drawer": "Schubfach", "tray": "Schubfach"}


@pytest.mark.parametrize(
    ("text", "advice"), [(TMX, "--memory"), ("target\nSchubfach\n", "heading"), (TBX, "de, en")]
)
def test_a_file_that_would_give_no_terms_is_refused(tmp_path, text, advice):
    (path := tmp_path / "terms").write_text(text)
    with pytest.raises(InvalidRequestError, match=advice):
        read_glossary(path, "en", "fr")
