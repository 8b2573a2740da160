"""What holds of every catalogue format."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.files.catalogues.backends import marked
from tests.server.files.catalogues.samples import SAMPLES
from tests.support.files import HOSTILE, TextBackend, hostile, identity, translated
from tsuyaku.errors import InvalidRequestError

every_format = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)

PIECES = [
    *"ab  \n\t\"'\\<>&@?#:=;,!*|[]{}-é雨😀",
    "]]>",
    "-->",
    "*/",
    "//",
    "\\n",
    "null",
    "no",
    "1",
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
TEXTS = {"door": "The door", "window": "A window", "roof": "The roof", "wall": "A wall"}


@every_format
@given(first=texts.filter(lambda text: text[0] != ":"), second=texts)
def test_any_text_is_read_and_any_translation_is_written(sample, first, second):
    source = sample.write({"a": first, "b": "Last"})
    same = sample.read(translated(identity(), source, sample.name))
    assert same == {"a": first, "b": "Last"}

    backend = TextBackend(lambda *_: second)
    assert sample.read(translated(backend, source, sample.name)) == {"a": second, "b": second}
    assert backend.texts == [first, "Last"]


@every_format
def test_hostile_text_leaves_the_structure(sample):
    output = translated(hostile(), sample.write(TEXTS), sample.name)
    assert sample.read(output) == dict.fromkeys(TEXTS, HOSTILE)


@every_format
@pytest.mark.parametrize("earlier", [["window", "gone"], ["door"], ["wall", "door"]], ids="+".join)
def test_an_existing_output_only_gains_what_is_missing(sample, earlier):
    by_a_person = TextBackend(lambda *_: "Von Hand")
    old_source = sample.write({key: TEXTS.get(key, "Old") for key in earlier})
    existing = translated(by_a_person, old_source, sample.name)

    output = marked(sample.write(TEXTS), sample.name, existing=existing)
    expected = {key: f"«{text}»" for key, text in TEXTS.items()} | dict.fromkeys(
        earlier, "Von Hand"
    )
    assert sample.read(output) == expected
    assert marked(sample.write(TEXTS), sample.name, existing=output) == output


@every_format
def test_keys_are_left_out_by_pattern(sample):
    output = sample.read(marked(sample.write(TEXTS), sample.name, exclude=["w*"]))
    assert output["door"] == "«The door»"
    assert output["wall"] in ("A wall", None)


@every_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(sample, encoding):
    source = sample.write({"a": "Grüße", "b": "The door"}).replace("\n", "\r\n")
    output = marked(source.encode(encoding), sample.name).decode("utf-8-sig")
    assert sample.read(output) == {"a": "«Grüße»", "b": "«The door»"}
    assert "\r\n" not in source or output.count("\n") == output.count("\r\n")


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.json", '{\n"a": "b" "c"}', "line 2: this is not JSON"),
        ("a.json", "[" * 200 + "]" * 200, "nested over 100 deep"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yml", 'a: b\nc: "d" e\n', "line 2: this is not YAML"),
        ("a.yml", "a: b\n---\nc: d\n", "line 3: .* one document"),
        ("a.yml", "a: *b\n", "line 1: .* no anchor"),
        ("a.yml", "[" * 100_000, "nest"),
        ("a.yml", "en:\n  a: b\nfr:\n  a: c\n", r"several languages \(en, fr\)"),
        ("a.yml", "fr:\n  a: b\n", "source language is 'fr', not 'en'"),
        ("a.strings", '"a" = "b";\n"c" = "d"\n', "line 2: this is neither"),
        ("a.properties", "a=b\nc=\\u12\n", "line 2: Invalid"),
        ("a.properties", "a=" + "b\\\n" * 5000, "over 1,000 lines"),
        ("a.xml", "<resources>\n<string></resources>", "line 2: this is not XML"),
        ("a.xlf", "<html/>", "line 1: the root is <html>"),
        ("a.xlf", "<xliff>" + "<g>" * 100_000, "nested over 100 deep"),
        ("a.xcstrings", "[]", "needs the keys"),
        ("a.xcstrings", '{"sourceLanguage": "en", "strings": {"a": 1}}', "key 'a'"),
        ("a.po", 'msgid "a"\nmsgstr "b\n', "line 2: .* neither"),
        ("a.po", 'msgid "a"\nmsgid "b"\nmsgstr ""\n', "line 2: "),
        ("a.po", '"a"\nmsgid "b"\nmsgstr ""', "has no keyword"),
        ("a.po", 'msgid "a"\nmsgstr[0] ""', "line 1: .* go together"),
        ("a.po", '\nmsgid "a"\n', "line 2: this entry has no msgstr"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_is_refused_with_its_name_and_place(name, source, message):
    with pytest.raises(InvalidRequestError, match=f"^{name}.*{message}"):
        marked(source, name)


@every_format
def test_a_malformed_existing_output_is_named_and_not_replaced(sample):
    with pytest.raises(InvalidRequestError, match=r"^the output"):
        marked(sample.write(TEXTS), sample.name, existing='{"a" = <\n[b=\\u1')
