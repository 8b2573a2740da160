import re

import pytest

from tests.server.text.fakes import noisy, scripted, shouting
from tests.support.files import TextBackend, hostile, identity, translated
from tsuyaku.errors import InvalidRequestError

SRT = """1
00:00:01,000 --> 00:00:03,000
<i>she turned the</i>
<i>light off.</i>

2
00:00:04,000 --> 00:00:05,000 X1:0
{\\an8}- one & two
- the dog


3
00:00:06,000 --> 00:00:07,000
9:00 - 10:30 put &lt;table&gt; here
"""
VTT = """WEBVTT the title

NOTE the door

intro
00:01.000 --> 00:03.000 align:start
\x20
<v Roger>salt &amp; <c.red>pepper</c> is <00:02.000>here
"""
TIMING = re.compile(r".*\d --> \d.*")


def cues(*texts, pause=0):
    starts = [index * (1 + pause) for index in range(len(texts))]
    return "".join(
        f"{number}\n00:00:{start:02},000 --> 00:00:{start + 1:02},000\n{text}\n\n"
        for number, (start, text) in enumerate(zip(starts, texts, strict=True), 1)
    )


def sent(source, **options):
    backend = identity()
    assert translated(backend, source, "a.srt", **options) == source
    return [" ".join(text.split()) for text in backend.texts]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_srt_changes_only_in_its_words(newline):
    script = {"she turned the light off.": "Sie hat das Licht aus.", "one & two": "eins & zwei"}
    expected = SRT.replace("she turned the", "Sie hat das").replace("light off", "Licht aus")
    expected = expected.replace("one & two", "eins & zwei")
    output = translated(scripted(script), SRT.replace("\n", newline), "a.srt")
    assert output == expected.replace("\n", newline)


def test_escaped_brackets_and_times_are_text():
    assert translated(shouting(), SRT, "a.srt").endswith("9:00 - 10:30 PUT &lt;table&gt; HERE\n")


def test_vtt_changes_only_in_its_cues():
    cue = "SALT &amp; <c.red>PEPPER</c> IS <00:02.000>HERE\n"
    assert translated(shouting(), VTT, "a.vtt") == VTT[: VTT.index("salt")] + cue


def test_a_sentence_is_shared_among_its_cues():
    source = cues("I would never have", "given the key to", "the man. He", "is odd.")
    script = {
        "I would never have given the key to the man.": "Nie im Leben hätte ich ihn dem da gegeben."
    }
    expected = cues("Nie im Leben hätte", "ich ihn dem da", "gegeben. He", "is odd.")
    assert translated(scripted(script), source, "a.srt") == expected


def test_a_cue_that_gets_no_word_keeps_showing_the_last():
    source = cues("Thank you\nvery", "much.")
    output = translated(scripted({"Thank you very much.": "Danke."}), source, "a.srt")
    assert output == cues("Danke.", "Danke.")


def test_tags_are_closed_in_the_cue_that_opens_them():
    source = cues("We saw a <i>big dog</i>", "at the door today.")
    backend = TextBackend(lambda *_: "Wir sahen <i>große\nHunde</i> am Tor.")
    output = translated(backend, source, "a.srt")
    assert output == cues("Wir sahen <i>große</i>", "<i>Hunde</i> am Tor.")


@pytest.mark.parametrize(
    ("texts", "pause"),
    [
        (["I gave it to the", "man."], 5),
        (["I gave it to the", "- Stop."], 0),
        (["♪ the sun is shining ♪", "on me."], 0),
        (["LONDON IN THE SPRING", "Get down."], 0),
        (["the old mill road", "We are late."], 0),
        (["so here we go", "let us begin", "it works"], 0),
    ],
)
def test_cues_that_stand_alone_are_not_joined(texts, pause):
    assert sent(cues(*texts, pause=pause)) == texts


def test_nothing_is_joined_without_splitting():
    source = cues("I gave it\nto the", "man.")
    assert sent(source) == ["I gave it to the man."]
    assert sent(source, split_sentences=False) == ["I gave it", "to the", "man."]


@pytest.mark.parametrize("backend", [hostile(), hostile("a\n\nb --> c\n"), *map(noisy, range(5))])
@pytest.mark.parametrize(
    ("source", "name"), [(SRT, "a.srt"), (VTT, "a.vtt"), (cues("It is\nin the", "box."), "a.srt")]
)
def test_whatever_is_written_the_cues_stay(backend, source, name):
    output = translated(backend, source, name)
    assert TIMING.findall(output) == TIMING.findall(source)
    assert output.count("-->") == source.count("-->")
    assert output.count("\n\n") == source.count("\n\n")


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (SRT.replace("04,000 -->", "04,000 ->"), "a.srt", "line 7: .* not a valid timing line"),
        ("the door\n\nis open\n", "a.srt", "line 1: expected a timing line"),
        (SRT.replace("00:00:04,000 --> 00:00:05,000 X1:0\n", ""), "a.srt", "line 7: expected"),
        (SRT, "a.vtt", "begins with WEBVTT"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(source, name, message):
    with pytest.raises(InvalidRequestError, match=message):
        translated(identity(), source, name)
