"""What holds for any text, whatever the model writes."""

import re
from collections import Counter
from concurrent.futures import CancelledError
from unittest.mock import Mock, patch
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.server.text.fakes import copying, noisy, shouting, translate, vocabulary
from tsuyaku.concurrency import threads
from tsuyaku.errors import InvalidRequestError
from tsuyaku.text.document import Document, ParseOptions
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.translator import Translator

cheap = settings(max_examples=3 * settings().max_examples)

ALPHABET = Alphabet(vocabulary(), vocabulary(), spaced=True)
WORDS = ["the", "red", "door", "Hello", "World", "is", "open", "WHERE", "Dr.", "it's", "no"]
PUNCTUATION = [".", "!", "?", ",", ":", '"', "(", ")", "-", "…", "'", "。", "|"]
SPACES = [" ", " ", " ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u2028", ""]
PROTECTED = [
    *("%s", "%d", "%1$s", "%(n)d", "{0}", "{name}", "{{user}}", "${home}", "`a b`"),
    *("https://example.com/a?b=1", "tom@example.org", "👍🏽", "Dvořák", "10²", "東京", "™"),
]
ODD = [
    "\u0301",
    "\u00ad",
    "\u200d",
    "\ufffc",
    "\ufffb",
    "ﬁ",
    "²",
    "\0",
    "\ud800",
    "⁇",
    "<unk>",
    "^",
]
ODD += ["{", "}", "<", ">", "&", "*", "**", "[", "](a)", "`", "#", "1", "3.5", "X1", "<b>", "</b>"]
ODD += ["{n, plural, one {", "} other {", "}}", "&amp;", "<br>", "<p>", "‑", "“", "&Open", "<x/>"]


def joined(pieces, separators=SPACES):
    pairs = st.lists(st.tuples(st.sampled_from(pieces), st.sampled_from(separators)), max_size=20)
    return pairs.map(lambda pairs: "".join(piece + separator for piece, separator in pairs))


messy = st.text() | joined(WORDS * 3 + PUNCTUATION + PROTECTED + ODD)
prose = joined(WORDS * 2 + [f"{word}." for word in WORDS] + PROTECTED, [" ", " ", "  ", "\n", ", "])
markup = st.recursive(
    prose
    | st.sampled_from(["<br/>", '<img alt="a dog"/>', "<x/>", "<code>a</code>", "&amp;", "do"]),
    lambda inner: st.builds(
        lambda name, parts: f"<{name}>{''.join(parts)}</{name}>",
        st.sampled_from(["b", "i", "a", "span", "p", "sup"]),
        st.lists(inner, max_size=4),
    ),
    max_leaves=12,
)
documents = st.lists(markup, max_size=4).map("".join)


def nesting(text):
    """Each element's path from the root. Parsing fails unless the text is well formed.

    Code, an index and a picture act as words, which a model may move into or out of a pair.
    """

    def paths(element, above):
        for child in element:
            is_word = child.tag in ("code", "sup", "img", "x", "br")
            path = (child.tag,) if is_word else (*above, child.tag)
            yield path
            yield from paths(child, path)

    return Counter(paths(ElementTree.fromstring(f"<root>{text}</root>"), ()))


@cheap
@given(messy)
def test_a_copying_model_returns_any_text_as_it_was(text):
    assert translate(copying(), text) == text


@cheap
@given(documents, st.sampled_from(["html", "xml"]))
def test_a_copying_model_returns_markup_as_it_was(text, format):
    assert translate(copying(), text, format=format) == text


@cheap
@given(prose)
def test_a_model_that_changes_only_the_case_changes_nothing_else(text):
    output = translate(shouting(), text)
    assert output.lower().split() == text.lower().split()
    assert Counter(filter(str.isspace, output)) == Counter(filter(str.isspace, text))


@cheap
@given(prose, st.integers(0, 99))
def test_noise_keeps_every_protected_span_once(text, seed):
    output = translate(noisy(seed), text)
    assert [output.count(each) for each in PROTECTED] == [text.count(each) for each in PROTECTED]
    assert re.findall("%[sd]", output) == re.findall("%[sd]", text)
    assert output.count("\n") == text.count("\n")


@cheap
@given(documents, st.sampled_from(["html", "xml"]), st.integers(0, 99))
def test_noise_keeps_every_tag_once_and_nested_as_it_was(text, format, seed):
    output = translate(noisy(seed), text, format=format)
    assert nesting(output) == nesting(text)
    assert [output.count(each) for each in PROTECTED] == [text.count(each) for each in PROTECTED]


@cheap
@given(messy, st.sampled_from(["text", "html"]), st.integers(0, 99))
def test_noise_loses_no_odd_character_and_aligns_within_bounds(text, format, seed):
    try:
        [result] = noisy(seed).translate(
            [text], format=format, alignments=True, glossary={"door": "Tür", "red door": "Łuk"}
        )
    except InvalidRequestError as error:
        assert "is never closed" in str(error)
        return
    for character in "\0\ud800⁇²^👍ř\u200d":
        assert result.text.count(character) == text.count(character)
    for each in (*result.sentence_alignments, *result.word_alignments):
        assert 0 <= each.source_start < each.source_end <= len(text)
        assert 0 <= each.target_start <= each.target_end <= len(result.text)


def parse(text, format="text", **options):
    return Document(
        text,
        ParseOptions(
            format=format,
            source_language="en",
            target_language="de",
            alphabet=ALPHABET,
            glossary=None,
            split_sentences=True,
            max_tokens=128,
            max_markup_depth=256,
            **options,
        ),
    )


NEARLY_PLAIN = [*WORDS, *PUNCTUATION, '"Go on,"', "(red)", "a)", "3.5", "5%", "$5", "a/b", "MM-DD"]


@cheap
@given(joined(WORDS * 6 + NEARLY_PLAIN, [" "] * 5 + [""]).map(str.strip))
def test_the_short_way_for_a_plain_sentence_gives_what_the_long_way_does(text):
    def sentences():
        return [(each.start, each.end, each.masked.tokens) for each in parse(text).sentences]

    short = sentences()
    with patch("tsuyaku.text.sentences._SIMPLE", re.compile("(?!)")):
        assert sentences() == short


@pytest.mark.parametrize(
    ("text", "format"),
    [("<b></b>" * 2000, "html"), ("It is. " * 2000, "text"), ("\n" * 2000, "text")],
    ids=["tags", "sentences", "lines"],
)
def test_long_work_asks_often_whether_it_is_cancelled(text, format, monkeypatch):
    cancelled = Mock(is_set=Mock(side_effect=[*[False] * 1000, True]))
    monkeypatch.setattr(threads._this_thread, "cancelled", cancelled)
    with pytest.raises(CancelledError):
        parse(text, format)


def test_a_sentence_with_no_word_that_the_model_can_read_is_marked_as_foreign():
    sentences = parse("Привет мир! The door.\nhttps://a.org 42 👍🏽").sentences
    assert [each.foreign_text for each in sentences] == ["Привет мир!", None]


@pytest.fixture(scope="module")
def random_weights(tiny_model):
    with Translator(tiny_model, threads=1) as translator:
        yield translator


@settings(max_examples=settings().max_examples // 2)
@given(text=documents)
def test_the_real_search_with_random_weights_keeps_tags_and_spans(random_weights, text):
    output = translate(random_weights, text, format="html")
    assert nesting(output) == nesting(text)
    assert [output.count(each) for each in PROTECTED] == [text.count(each) for each in PROTECTED]
