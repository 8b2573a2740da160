from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.text.fakes import shouting
from tests.support.files import identity, translated
from tsuyaku.files.documents.plain_text import extract
from tsuyaku.files.extract import SourceFile

TEXT = "Dear customer,\n\nThe tool does not\ndelete your files.\nhi there\n> It is in the\n> box.\n"


def read(parts):
    """Each part is what one read of a pipe gives. An empty one is a pause."""
    file = SourceFile(stream=BytesIO(), name="a.txt", format="text", source_language="en")
    file.stream_lines = lambda _: (part.splitlines(keepends=True) for part in parts)
    return extract(file)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_wrapped_lines_go_together_and_come_back_as_lines(newline):
    source, translator = TEXT.replace("\n", newline), shouting()
    assert translated(translator, source, "a.txt") == source.upper()
    assert {"The tool does not delete your files.", "It is in the box."} < {
        *translator.engine.inputs
    }


def test_nothing_is_joined_without_splitting():
    backend = identity()
    assert translated(backend, TEXT, "a.txt", split_sentences=False) == TEXT
    assert not any("\n" in text for text in backend.texts)


@given(st.integers(1, 30))
def test_segments_do_not_depend_on_how_the_text_arrives(size):
    text = TEXT * 9
    lines = text.splitlines(keepends=True)
    parts = ["".join(lines[start : start + size]) for start in range(0, len(lines), size)]
    [whole, cut] = [
        [segment for part in read(each) for segment in part.segments] for each in ([text], parts)
    ]
    assert cut == whole
    assert [segment.line for segment in whole[:6]] == [1, 2, 3, 5, 6, 8]


def test_a_typed_line_is_answered_before_the_next_is_read():
    parts = iter(["It is in the\n", "", "box.\n", ""])
    assert [segment.text for segment in next(read(parts)).segments] == ["It is in the"]
    assert next(parts) == "box.\n"
