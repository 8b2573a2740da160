import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.server.text.fakes import model_inputs, noisy, scripted, shouting, translate
from tsuyaku.text.wrapping.detection import find_continued

LETTER = (
    "We are sorry to tell you that the parcel you ordered from our shop in Leeds last Tuesday "
    "will not arrive before the end of the month. Ask Mr. Smith or write to the U.S. office if "
    "you would rather have your money back, which takes about three working days."
)


@pytest.mark.parametrize("width", range(30, 100, 3))
@pytest.mark.parametrize("margin", ["", "> ", "    "])
def test_wrapped_text_has_the_sentences_of_whole_text(width, margin):
    wrapped = textwrap.fill(LETTER, width, initial_indent=margin, subsequent_indent=margin)
    assert model_inputs(wrapped) == model_inputs(LETTER)
    assert translate(shouting(), wrapped) == wrapped.upper()


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("does not\ndelete your files", "does not delete your files"),
        ("The tool never\r\ndeletes files.", "The tool never deletes files."),
        ("- Turn the light off when you\n  leave.", "Turn the light off when you leave."),
        ("Read the [setup\nguide](https://a.org) first.", "Read the setup guide first."),
        ("Now run `backup\n--dry-run` again.", "Now run X1 again."),
        ("The tool does not\\ndelete files.", "The tool does not delete files."),
        ("open the re-\nd door", "open the red door"),
        ("the red-\nblue door", "the red-blue door"),
        ("both pre-\nand post-war", "both pre- and post-war"),
    ],
)
def test_a_sentence_is_read_whole(text, sentence):
    assert model_inputs(text) == [sentence]


@pytest.mark.parametrize(
    "text",
    [
        "Tom Smith\n12 High Street\nLeeds\nEngland",
        "Dear customer,\nwe are sorry.",
        "Things to buy today\nmilk\neggs\nand some bread.",
        "- open the door and\n- close the window.",
        "hey are you around\nwhat are you waiting for\nwhy not\nyes it is\ni told you to",
        "Tom: I think it is the\nAnn: no it is not.",
        "A man in a red shirt is standing on a ladder to clean a window\nTwo dogs are running.",
        "# How to open the\ndoor.",
        "> The door is open and the\nwindow is closed.",
        "name\tthe size of the\nfile\tin bytes.",
    ],
)
def test_lines_that_stand_alone_are_not_joined(text):
    assert not any(find_continued(text.split("\n"), "en"))


def test_lines_keep_their_margins_and_their_shares():
    translator = scripted({"The door is open and the window is closed.": "Tor auf und Fenster zu."})
    output = translate(translator, "> The door is open and\r\n> the window is closed.")
    assert output == "> Tor auf und\r\n> Fenster zu."
    assert not translator.engine.jobs[0].options.attention


def test_a_line_does_not_come_to_begin_with_a_list_mark():
    translator = scripted({"The red door is always open.": "Das rote Tor - ja - ist offen."})
    assert "\n-" not in translate(translator, "The red door\nis always open.")


def test_japanese_is_joined_and_broken_without_spaces():
    assert model_inputs("引き出しを\n開けて。", (("ja", "en"),)) == ["引き出しを開けて。"]
    translator = scripted({"Open the drawer.": "引き出しを開けて。"}, pairs=(("en", "ja"),))
    assert translate(translator, "Open the\ndrawer.") == "引き出しを\n開けて。"


def test_nothing_is_joined_without_splitting():
    assert model_inputs("It does not\nwork.", split_sentences=False) == ["It does not", "work."]


@given(st.integers(4, 80), st.sampled_from(["text", "xml"]), st.booleans(), st.integers(0, 99))
def test_the_number_of_lines_never_changes(width, format, aligned, seed):
    text = textwrap.fill(
        LETTER.replace("shop", "<b>sh-op</b> {name}"), width, break_long_words=False
    )
    output = translate(noisy(seed), text, format=format, alignments=aligned)
    assert output.count("\n") == text.count("\n")


def test_chat_lines_stay_apart():
    lines = Path(__file__).with_name("chat_lines.txt").read_text().splitlines()
    assert not any(find_continued(lines, "en"))
