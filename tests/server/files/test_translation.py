"""`translate_file` and `translate_bytes`."""

import codecs
import json
import os

import pytest

from tests.server.text.fakes import shouting
from tests.support.files import TextBackend, identity, translated, upper_case
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.extract import FileLimits
from tsuyaku.files.formats import FORMATS, REFUSED_SUFFIXES
from tsuyaku.files.translation import translate_bytes, translate_file


@pytest.mark.parametrize("name", ["a.rst", "a.TEX", "a.ts", "a.resx", "a.ods", "a.srt.gz"])
def test_structured_suffixes_are_refused_with_the_formats(name):
    with pytest.raises(InvalidRequestError, match=rf"^{name}: .* text, html, .* --format text"):
        translated(identity(), "one", name)
    assert translated(upper_case(), "one", name, format="text") == "ONE"


@pytest.mark.parametrize("name", ["train.de", "train.pl", "train.cs", "README"])
def test_other_suffixes_are_text(name):
    assert translated(upper_case(), "one\n", name) == "ONE\n"


def test_no_suffix_is_both_read_and_refused():
    assert REFUSED_SUFFIXES.isdisjoint(s for each in FORMATS.values() for s in each.suffixes)


def test_a_file_can_replace_itself_and_keeps_its_mode_and_mark(tmp_path):
    (path := tmp_path / "a.JSON").write_text('{"key": "the dog"}', "utf-16")
    path.chmod(0o600)
    translate_file(upper_case(), path, path)
    assert path.read_bytes() == codecs.BOM_UTF8 + b'{"key": "THE DOG"}'
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_existing_catalogue_gains_only_what_is_missing_unless_overwritten(tmp_path):
    (source := tmp_path / "en.json").write_text('{"a": "one", "b": "two"}')
    (output := tmp_path / "de.json").write_text('{"a": "Eins"}')
    translate_file(upper_case(), source, output)
    assert json.loads(output.read_text()) == {"a": "Eins", "b": "TWO"}
    translate_file(upper_case(), source, output, overwrite=True)
    assert json.loads(output.read_text()) == {"a": "ONE", "b": "TWO"}


@pytest.mark.parametrize("malformed", ["en.json", "de.json"])
def test_a_malformed_file_is_named_and_overwrites_nothing(tmp_path, malformed):
    for name in ("en.json", "de.json"):
        (tmp_path / name).write_text('{\n"a" "b"}' if name == malformed else '{"a": "b"}')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InvalidRequestError, match=rf"^\S*/{malformed}, line 2: "):
        translate_file(upper_case(), tmp_path / "en.json", tmp_path / "de.json")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_descriptor_is_appended_to_and_not_replaced(tmp_path):
    (source := tmp_path / "a.txt").write_text("one\n")
    (log := tmp_path / "app.log").write_text("earlier\n")
    with log.open("ab") as file:
        (tmp_path / "link").symlink_to(f"/dev/fd/{file.fileno()}")
        translate_file(upper_case(), source, tmp_path / "link")
        os.write(file.fileno(), b"later\n")
    assert log.read_text() == "earlier\nONE\nlater\n"


def test_each_warning_has_its_line_key_and_sentence():
    data = b'id,text\n1,"The dog.\n\nThe door is open."\n'
    _, warnings = translate_bytes(shouting(ended=False), data, "a.csv", columns=["text"])
    places = {(each.line, each.key, each.sentence) for each in warnings}
    assert places == {(2, "text", "The dog."), (4, "text", "The door is open.")}


def test_an_error_about_one_text_gives_its_place():
    data = (
        "id,text\n1,the dog\n2,the dog\n3,"
        + "<b>" * 300
        + "x"
        + "</b>" * 300
        + "\n4,"
        + "<p>the door</p>\n"
    )
    with pytest.raises(InvalidRequestError, match=r"^a\.csv, line 4, text: "):
        translated(shouting(), data, "a.csv", columns=["text"])


@pytest.mark.parametrize("limits", [FileLimits(max_bytes=9000), FileLimits(max_characters=9000)])
def test_a_file_past_a_limit_is_refused_before_any_of_it_is_translated(limits):
    backend = identity()
    with pytest.raises(InvalidRequestError, match=r"9,000 .* at most"):
        translated(backend, "text\n" + "a dog\n" * 3000, "a.csv", columns=["text"], limits=limits)
    assert backend.texts == []


def test_a_catalogue_gets_the_one_language_that_the_model_has():
    backend = TextBackend(lambda text, _: text, pairs=[("en", "fr")])
    assert '"@@locale": "fr"' in translated(backend, '{"@@locale": "en", "a": "one"}', "a.arb")


def test_progress_adds_up_to_the_size_of_the_file():
    for name, data in [("a.json", b'{"a": "one", "b": "one"}'), ("a.csv", b"a\n" + b"xy\n" * 3000)]:
        done = []
        columns = ["a"] if name == "a.csv" else []
        translate_bytes(identity(), data, name, columns=columns, progress=done.append)
        assert sum(done) == pytest.approx(len(data))
