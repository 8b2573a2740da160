import io

import pytest

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files import decoding
from tsuyaku.files.decoding import decode_chunks, read_chunks, stream_lines
from tsuyaku.files.extract import SourceFile


def decode(data, encoding=None):
    return "".join(decode_chunks(read_chunks(io.BytesIO(data)), "input", encoding))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("♪ Tom & Jerry ♪\n", "utf-8"),
        ("\x1b[1m1+AGE-2 ~{ab~}\n", "utf-8"),
        ("Grüße\r\n", "utf-8-sig"),
        ("Grüße\n", "utf-16"),
        ("São Paulo is naïve, isn’t it?\n", "cp1252"),
        ("今日は雨です。\n", "cp932"),
        ("Сегодня идёт дождь.\n", "cp1251"),
    ],
)
@pytest.mark.parametrize("times", [1, 999])
def test_encodings_are_detected_wherever_the_first_chunk_ends(monkeypatch, text, encoding, times):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 4099)
    assert decode((text * times).encode(encoding)) == text * times


@pytest.mark.parametrize("before", [4095, 4096, 5000])
def test_utf8_may_begin_as_ascii(monkeypatch, before):
    monkeypatch.setattr(decoding, "CHUNK_BYTES", 4096)
    text = "a" * before + "雨です。"
    assert decode(text.encode()) == text


def test_a_declared_charset_wins_over_a_guess_but_not_over_a_mark_or_the_user():
    def read(data, encoding=None):
        file = SourceFile(stream=io.BytesIO(data), name="a.po", format="po", encoding=encoding)
        return file.read_text("iso-8859-2")

    assert read(b"Przenie\xb6") == "Przenieś"
    assert read(b"Przenie\xb6", "latin-1") == "Przenie¶"
    assert read("Przenieś".encode("utf-8-sig")) == "Przenieś"


def test_wrong_bytes_and_wrong_encodings_are_named():
    with pytest.raises(InvalidRequestError, match="input, line 2: this is not utf-8"):
        decode(b"a\n\xff", "utf-8")
    with pytest.raises(InvalidRequestError, match="no encoding named 'hex'"):
        decode(b"a", "hex")


def test_only_line_ends_divide_the_lines_of_a_corpus():
    stream = io.BytesIO("a\u2028b\r\n\nc".encode())
    assert list(stream_lines(stream, "input")) == ["a\u2028b", "", "c"]
