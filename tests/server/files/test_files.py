import io
import json

import polib
import pytest

from tests.server.text.fakes import scripted, shouting
from tests.support.files import translated
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files import decoding
from tsuyaku.files.decoding import decode_stream, stream_lines

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>she turned the</i>
<i>light off</i>

2
00:00:04,000 --> 00:00:05,000 X1:0
{\\an8}- one & two
- the dog


3
00:00:06,000 --> 00:00:07,000
42
"""
VTT = """WEBVTT the title

NOTE the door

intro
00:01.000 --> 00:03.000 align:start
<v Roger>salt &amp; <c.red>pepper</c> is <00:02.000>here
"""
PO = r"""# the comment
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

#: a.c:1
#, c-format
msgid "open \"%s\"\n"
"now"
msgstr ""

msgid "done"
msgstr   "Fertig"

#, fuzzy
#~ msgid "old"
#~ msgstr ""

msgctxt "the menu"
msgid "%d dog"
msgid_plural "%d dogs"
msgstr[0] ""
msgstr[1] ""
"""


def translate_file(source, format, translator=None):
    return translated(translator or shouting(), source, "input", format=format)


@pytest.mark.parametrize("source", ["one\n\ntwo\rred\u2028dog\n", "one\r\ntwo", "\n\n", ""])
def test_text_keeps_its_lines(source):
    assert translate_file(source, "text") == source.upper()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_srt_cues_are_translated_whole_and_wrapped_again(newline):
    script = {"she turned the light off": "Sie hat das Licht ausgemacht", "the dog": "der Hund"}
    expected = SRT.replace("she turned the</i>\n<i>light off", "Sie hat das Licht\nausgemacht")
    output = translate_file(SRT.replace("\n", newline), "srt", scripted(script))
    assert output == expected.replace("the dog", "der Hund").replace("\n", newline)


def test_vtt_changes_only_in_its_cues():
    cue = "SALT &amp; <c.red>PEPPER</c> IS <00:02.000>HERE\n"
    assert translate_file(VTT, "vtt") == VTT[: VTT.index("salt")] + cue


def test_po_gains_fuzzy_translations_and_keeps_the_rest():
    output = translate_file(PO, "po")
    opening, done, _, dogs = polib.pofile(output)
    assert (opening.msgstr, opening.flags) == ('OPEN "%s"\nNOW', ["fuzzy", "c-format"])
    assert (done.msgstr, done.flags) == ("Fertig", [])
    assert (dogs.msgstr_plural, dogs.flags) == ({0: "%d DOG", 1: "%d DOGS"}, ["fuzzy"])
    changed = set(PO.splitlines()) - set(output.splitlines())
    assert changed == {
        '"Content-Type: text/plain; charset=CHARSET\\n"',
        "#, c-format",
        'msgstr[0] ""',
        'msgstr[1] ""',
    }
    assert translate_file(output, "po") == output


def test_po_gives_a_language_with_one_form_the_plural():
    source = PO.replace("nplurals=2", "nplurals=1").replace('msgstr[1] ""\n', "")
    assert polib.pofile(translate_file(source, "po"))[-1].msgstr_plural == {0: "%d DOGS"}


def test_json_changes_only_in_its_messages():
    source = '{ "the key":["one \\"dog\\"", 1.0, null],\n\t"@a": {"b": "a note"}, '
    source += '"c": {"message": "hi {name}", "description": "a note"}}'
    expected = source.replace('one \\"dog', 'ONE \\"DOG').replace("hi {", "HI {")
    assert translate_file(source, "json") == expected
    assert json.loads(expected)["the key"][0] == 'ONE "DOG"'


def test_markup_declares_the_encoding_that_it_is_written_in():
    assert translate_file("<meta charset=latin1>hi", "html") == "<meta charset=utf-8>HI"


def test_markdown_keeps_front_matter_and_code():
    source = "---\ntitle: one\n---\n# two\n```\nthree\n```\n"
    assert translate_file(source, "markdown") == source.replace("two", "TWO")


@pytest.mark.parametrize(
    ("format", "source", "line"),
    [
        ("srt", SRT.replace("04,000 -->", "04,000 ->"), 7),
        ("srt", SRT.replace("00:00:04,000 --> 00:00:05,000 X1:0\n", ""), 7),
        ("srt", "the door\n", 1),
        ("vtt", SRT, 1),
        ("po", PO.replace('"done"', '"done'), 13),
        ("po", PO.replace('msgstr   "Fertig"\n', ""), 19),
        ("po", 'msgid "a"\n', 1),
        ("json", '{\n"a": "b",\n}', 3),
    ],
    ids=range(8),
)
def test_a_malformed_file_gets_its_line(format, source, line):
    with pytest.raises(InvalidRequestError, match=f"^input, line {line}: "):
        translate_file(source, format)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("♪ Tom & Jerry ♪\n", "utf-8"),
        ("Grüße\r\n", "utf-8-sig"),
        ("Grüße\n", "utf-16"),
        ("São Paulo is naïve, isn’t it?\n", "cp1252"),
        ("今日は雨です。\n", "cp932"),
    ],
)
@pytest.mark.parametrize("times", [1, 999])
def test_encodings_are_detected_wherever_the_sample_ends(monkeypatch, text, encoding, times):
    monkeypatch.setattr(decoding, "SAMPLE_BYTES", 4099)
    stream = io.BytesIO((text * times).encode(encoding))
    assert "".join(decode_stream(stream, "input")) == text * times


def test_wrong_bytes_and_wrong_encodings_are_named():
    with pytest.raises(InvalidRequestError, match="input, line 2: this is not utf-8"):
        list(decode_stream(io.BytesIO(b"a\n\xff"), "input", "utf-8"))
    with pytest.raises(InvalidRequestError, match="no encoding named 'hex'"):
        list(decode_stream(io.BytesIO(b"a"), "input", "hex"))


def test_only_line_ends_divide_the_lines_of_a_corpus():
    stream = io.BytesIO("a\u2028b\r\n\nc".encode())
    assert list(stream_lines(stream, "input")) == ["a\u2028b", "", "c"]
