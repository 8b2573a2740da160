import json

from tsuyaku.files.extract import Segment
from tsuyaku.files.json_records import json_records
from tsuyaku.messages import Alignment, SentenceWarning, Translation, TranslationWarning


def test_each_line_of_a_wrapped_sentence_gets_an_object():
    segment = Segment("Hi. It is\r\nred.", line=7)
    translation = Translation(
        "Hallo. Es ist\r\nrot.",
        sentence_warnings=(SentenceWarning(TranslationWarning.LOW_CONFIDENCE, 4, 15, 7, 19),),
        word_alignments=(Alignment(0, 2, 0, 5), Alignment(11, 14, 15, 18)),
    )
    lines = json_records([segment], [translation], by_line=True).splitlines()
    first, second = map(json.loads, lines)
    assert (first["line"], first["source"], first["text"]) == (7, "Hi. It is", "Hallo. Es ist")
    assert (second["line"], second["source"], second["text"]) == (8, "red.", "rot.")
    assert first["warnings"] == second["warnings"] == ["low_confidence"]
    assert [list(each.values()) for each in second["word_alignments"]] == [[0, 3, 0, 3]]
