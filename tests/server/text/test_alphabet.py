import json

import pytest

from tsuyaku.text.passage import Passage
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.text.protection.spans import hide_unreadable
from tsuyaku_export.vocabulary import Vocabulary


@pytest.mark.corpora
def test_a_character_that_occurs_only_inside_longer_pieces_is_not_masked(corpora):
    folder = corpora / "marian/opus-mt-zh-en"
    ids = json.loads((folder / "vocab.json").read_bytes())
    source, target = (
        Vocabulary((folder / name).read_bytes(), sorted(ids, key=ids.get))
        for name in ("source.spm", "target.spm")
    )
    assert hide_unreadable(
        Passage.verbatim("火车穿过隧道"), Alphabet(source, target, False)
    ).text == ("火车穿过隧道")
