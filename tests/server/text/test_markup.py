import pytest

from tests.server.text.fakes import copying, model_inputs, scripted, shouting, translate
from tsuyaku.errors import InvalidRequestError


def html(translator, text):
    return translate(translator, text, format="html")


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("Turn <b>the <i>red</i> light</b> off.", ["Turn the red light off."]),
        ("<p>She turned the\n\tlight off.</p>", ["She turned the light off."]),
        ("<h1>The door</h1><ul><li>one dog<li>two cats</ul>", ["The door", "one dog", "two cats"]),
        ("<a>Home</a> <a>About us</a>", ["Home", "About us"]),
        ("<span>Turn the </span><span>light off</span>", ["Turn the light off"]),
        ("Main Street<br>New York and<br>its parks", ["Main Street", "New York and its parks"]),
        ("Click <button>Save</button> to go on", ["Click Save to go on"]),
        ("Run <code>the door</code> now, <svg><path/></svg>please", ["Run X1 now, please"]),
        ("CO<sub>2</sub> is a danger<sup>1</sup>.", ["X1 is a danger."]),
        ("Salt &amp; caf&eacute; 5 < 7", ["Salt & café 5 X1 7"]),
    ],
)
def test_sentences_run_across_inline_tags_and_stop_at_blocks(text, inputs):
    assert model_inputs(text, format="html") == inputs


@pytest.mark.parametrize(
    "text",
    [
        '<script>var a = "<p>the door</p>";</script>',
        "<STYLE>p > b { color: red }</STYLE>",
        "<pre>the door</pre><code>the <b>door</b></code>",
        '<p translate="no" title="the door">the <b>door</b></p>',
        "<li translate=NO>the door",
        '<span class="a notranslate">the door</span>',
        "<!DOCTYPE html><!-- the door --><?php echo 'the door' ?>",
        '<a href="the door" data-x="a > b"></a><input value="the door">',
    ],
)
def test_what_is_not_for_readers_stays_untouched(text):
    assert html(shouting(), text) == text


def test_translation_resumes_where_the_markup_says():
    text = "<ul translate=no>one<p translate=yes>two</p></ul><li translate=no>red<li>blue"
    assert html(shouting(), text) == text.replace("two", "TWO").replace("blue", "BLUE")


def test_attributes_are_translated_and_escaped_for_their_quotes():
    translator = scripted({"dog": "\"Hund\" & 'Co'", "see it": "Sieh es"})
    text = "see <a title=\"dog\"><img alt='dog'>it</a><img alt=dog>"
    assert html(translator, text) == (
        "Sieh <a title=\"&quot;Hund&quot; &amp; 'Co'\">"
        "<img alt='\"Hund\" &amp; &#39;Co&#39;'>es</a>"
        "<img alt=&quot;Hund&quot;&#32;&amp;&#32;&#x27;Co&#x27;>"
    )


def test_escaped_text_stays_text():
    assert html(shouting(), "<p>Type &lt;b&gt; here.</p>") == "<p>TYPE &lt;b&gt; HERE.</p>"
    output = translate(copying(), "the door", format="html", glossary={"door": "<script>"})
    assert output == "the &lt;script&gt;"


def test_tags_follow_their_words():
    translator = scripted({"X1 has 12 dogs": "12 Hunde hat X1"})
    assert (
        html(translator, "<b>{name}</b> has <i>12</i> dogs") == "<i>12</i> Hunde hat <b>{name}</b>"
    )


@pytest.mark.parametrize(
    "text",
    [
        "one <b>dog. Two cats</b> and <i>the <u>red</u> door</i>.",
        "<a href=/docs/>the door</a> is <b>open </b> now",
        "<b>one <i>dog</b> two</i> cats</u>",
        "<p>the\n  red door<!-- a --></p>",
    ],
)
def test_tags_return_to_their_places_if_no_word_moves(text):
    assert html(shouting(), text).lower() == text.lower()


def test_xml_elements_are_inline_where_their_parent_holds_text():
    text = '<doc><title>The door</title><s>It is <em2>very</em2> <g id="1">red</g></s>'
    text += "<d><![CDATA[one & two]]></d></doc>"
    assert model_inputs(text, format="xml") == [
        "The door",
        "It is very red",
        "one & two",
    ]


def test_plain_text_may_hold_tags_and_markdown():
    text = "Click **Save**, <0>the door</0> or [the guide](https://a.org/b_(c)) * 2"
    text += "\n```\nthe code\n```"
    assert model_inputs(text) == ["Click Save, the door or the guide * 2"]
    assert translate(shouting(), text).lower() == text.lower()


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        ("<p>a</p>\n<!-- b", "html", "line 2: .* never closed"),
        ("\n\n<script>a", "html", "line 3: .* never closed"),
        ("<a>\n<b></a>", "xml", "line 2: <b> has no closing tag"),
        ("<b>" * 300 + "</b>" * 300, "html", "nested over 256 deep"),
    ],
)
def test_malformed_markup_is_refused_with_its_line(text, format, message):
    with pytest.raises(InvalidRequestError, match=message):
        translate(copying(), text, format=format)


def test_alignments_are_offsets_into_both_texts():
    text = "😀 <b>one dog</b>. Two &amp; cats."
    [result] = shouting().translate([text], format="html", alignments=True)

    def pairs(alignments):
        return [
            (text[a.source_start : a.source_end], result.text[a.target_start : a.target_end])
            for a in alignments
        ]

    assert pairs(result.sentence_alignments) == [
        ("<b>one dog</b>.", "<b>ONE DOG</b>."),
        ("Two &amp; cats.", "TWO &amp; CATS."),
    ]
    assert {("dog", "DOG"), ("&amp;", "&amp;"), ("cats", "CATS")} <= set(
        pairs(result.word_alignments)
    )


def test_cdata_in_xhtml_stays_well_formed():
    [result] = shouting().translate(["<p>Red <![CDATA[dog < cat]]> door</p>"], format="html")
    assert result.text == "<p>RED <![CDATA[DOG < CAT]]> DOOR</p>"
