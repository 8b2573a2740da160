import re
import tomllib

import pytest
import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin

from tests.server.files.documents.samples import answering, capitals
from tests.server.text.fakes import copying, noisy, scripted
from tests.support.files import TextBackend, hostile, identity, translated
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.translation import translate_bytes

JUDGE = MarkdownIt().enable(["table", "strikethrough"]).use(footnote_plugin)

DOCUMENT = """\
# The door #

The window
----------

> Open the **red door** and the [green
> window](https://example.org "title") with `a
> key`, please.[^1]  
> Then *wait* ~~here~~.

1. Read the [guide], the [notes][] and [the rules][guide].
   - See ![a house](a.png) or <https://example.org> and <b>this</b>.

| Name | The `a\\|b` price |
|---|--:|
| The door | 5 \\* 3 &amp; more |

<a href="https://example.org">
The door is open.
</a>

    the code

[guide]: https://example.org/guide
[notes]: https://example.org/notes
[^1]: The note.
"""  # noqa: W291


def structure(markdown):
    """The blocks in order, each with its inline markup in any order."""

    def describe(token):
        inline = [each for each in token.children or () if each.type not in ("text", "softbreak")]
        code = token.content if token.type in ("fence", "code_block", "code_inline") else ""
        address = token.attrs.get("href") or token.attrs.get("src") or ""
        return token.type, token.tag, code, address, sorted(map(describe, inline))

    return [describe(token) for token in JUDGE.parse(markdown)]


def in_markdown(backend, source, **options):
    return translated(backend, source, "guide.md", **options)


@pytest.mark.parametrize(
    "expected",
    [
        "RUN THIS:\n\n    make install\n",
        "- OPEN\n  - CLOSE\n\n    ```sh\n    echo door\n    ```\n\n> ```\n> echo door\n> ```\n",
        "> [!note]\n> THE DOOR\n\n> [!tip]- A TITLE\n> THE WINDOW\n",
        '!!! warning "THE KEY"\n    THE DOOR\n\n    ```\n    code\n    ```\n\n!!! note\n    A\n',
        '=== "A TAB"\n\n    THE DOOR\n',
        ":::tip\nTHE DOOR\n:::\n\n:::note[A TITLE]\nTHE DOOR\n:::\n\n::: info A TITLE\nA\n:::\n",
        "- [ ] CLOSE\n- [x] OPEN\n\n## START {#start}\n\n[A LINK](a){ .wide } HERE\n{: .note}\n",
        "THE DOOR.[^note] AND[^elsewhere]\n\n[^note]: THE WINDOW\n",
        "SEE [THE RULES][rules] AND [A CLASS][elsewhere].\n\n[rules]: https://example.org\n",
        "$$\narea = width\n- height\n$$\n\nLET $x + y$ OR \\(a = b\\) BE $5 OR $6 \\(MAYBE\\).\n",
        '{% include note.html content="the door" %}\nSEE {{ site.url }}.\n\n{{< figure a="b" >}}\n',
        "{% highlight ruby %}\ndef door\n\nend\n{% endhighlight %}\n\nA\n",
        "A `{{` AND `}}` B `$$` AND `$$`\n",
        "USE 5 \\* 3 AND \\_OLD\\_ &amp; NEW&nbsp;NAMES [SIC] AND 1 < 2.\n",
        "[![BUILD STATUS](b.svg)](ci) <https://example.org>\n",
        "> <p>\n> THE DOOR\n> </p>\n\n<div>\n<!-- a comment\n",
        "A TERM\n: ITS MEANING\n",
        "<!-- a term -->\n\n:   ITS MEANING\n\n    MORE\n\n:   !!! note\n\n        THE DOOR\n",
        "É 雨 **É**\r\nÉ\r\n\r\n# É\r\n",
        "---\n# A HEADING\n---\n",
        "\n---\ntitle: A DOOR\nlayout: post\n---\n",
        "/// note | A TITLE\nTHE DOOR\n///\n\n:::tip SEE [THIS](a.md)\n:::\n",
        "(a-label)=\n# A\n\n:::{note}\n:class: wide\nPRESS ++ctrl+c++ IN C++\n:::\n",
        "import a from './a';\nimport {\n  b } from 'b'\n\nIMPORT IT\n",
        "export const a = (\n  b\n);\n\n```\nexport const a = b\n```\n\nEXPORT IT\n",
        "{{< mermaid >}}\ngraph\n\n  a --> b\n{{< /mermaid >}}\n\n{::comment}\nno\n{:/}\n\nA\n",
        "\\begin{equation}\narea = width\n\\end{equation}\n\nA\n",
        "FROM `{% highlight %}` TO `{% endhighlight %}`\n",
        '<div class="cards" markdown>\n- [THE DOOR](license)\n</div>\n',
        '<div translate="no">\n\n<div>a</div>\n\nthe door\n\n</div>\n\nTHE DOOR\n',
        "<div>\n<pre><code>the door\n\nthe window\n</code></pre>\n</div>\n\nTHE DOOR\n",
        '<div id="a"\nthe door\n\n<!-- a <b>comment</b> here -->\n',
    ],
)
def test_only_prose_is_translated(expected):
    assert in_markdown(capitals(), expected.lower()) == expected


def test_html_is_read_by_the_rules_for_html():
    source = '<img\n  alt="the door">\n\n<pre>\nthe door\n</pre>\n\n<kbd>the door</kbd>\n'
    expected = source.replace("the door", "die Tür", 1)
    assert in_markdown(scripted({"the door": "die Tür"}), source) == expected


def test_a_wrapped_sentence_is_translated_whole_and_wrapped_again():
    backend = scripted({"It does not delete your files.": "Es löscht Ihre Dateien nicht."})
    lines = in_markdown(backend, "> - It does not\n>   delete your files.\n").splitlines()
    assert [line[:4] for line in lines] == ["> - ", ">   "]
    assert " ".join(line[4:] for line in lines) == "Es löscht Ihre Dateien nicht."


def test_a_definition_that_opens_with_a_comment_is_translated_whole():
    backend = copying()
    in_markdown(backend, ":   <!-- new --> the red\n    door\n")
    assert backend.engine.inputs[0].endswith("the red door")
    assert "<i>" not in in_markdown(hostile(), ":   <!-- new --> the door\n")


def test_a_warning_gives_its_sentence_and_line():
    source = b"---\nslug: a\n---\n# 1\n\n> 2.\n> 3.\n\n- The door is open.\n"
    _, warnings = translate_bytes(copying(ended=False), source, "a.md")
    assert {(each.sentence, each.line) for each in warnings} == {("The door is open.", 9)}


def test_a_link_whose_text_was_its_label_keeps_the_label():
    definitions = "\n\n[user guide]: a\n[notes]: b\n"
    assert in_markdown(capitals(), f"[user guide], [notes][], ![notes]{definitions}") == (
        f"[USER GUIDE][user guide], [NOTES][notes], ![NOTES][notes]{definitions}"
    )


def test_links_follow_their_headings():
    def german(text, _):
        return text.replace("First steps", "Erste Schritte, für Sie").replace("Start", "Anfang")

    source = (
        "# First steps\n# First steps\n# Start {#start}\n"
        '[a](#first-steps) [b][c] <a href="#first-steps">d</a> [e](#start) `[f](#first-steps)`\n\n'
        "[c]: #first-steps-1\n"
    )
    assert re.findall(r"#([\w-]+)", in_markdown(TextBackend(german), source)) == [
        *("start", "erste-schritte-für-sie", "erste-schritte-für-sie"),
        *("start", "first-steps", "erste-schritte-für-sie-1"),
    ]


@pytest.mark.parametrize(
    "answer",
    ["1. Mai", "- so", "# so", "[x] so", "---", "a *b* `c`", "a\\.", "&amp;copy;", "```", ": so"],
)
def test_a_translation_that_looks_like_markup_stays_text(answer):
    result = in_markdown(answering(answer), "- text\n")
    assert JUDGE.render(result) == f"<ul>\n<li>{answer}</li>\n</ul>\n"


def test_a_tag_in_a_translation_is_escaped_in_a_way_that_mkdocs_knows_too():
    assert in_markdown(answering("a &lt;i&gt; b"), "text") == "a &lt;i> b"


def test_emphasis_survives_where_there_are_no_spaces():
    result = in_markdown(answering('<g id="0">重要。</g>次へ'), "**Important.** Next")
    assert JUDGE.renderInline(result) == "<strong>重要。</strong> 次へ"


@pytest.mark.parametrize(
    "source", ["_a _b_ c_", "**a *b **c** d* e**", 'a __b__{ title="c" } d', "a **{{ b }}** c"]
)
def test_emphasis_stays_emphasis_when_a_translation_loses_the_spaces_around_it(source):
    assert structure(in_markdown(hostile(), source)) == structure(source)


def test_a_translation_that_changes_the_blocks_around_it_is_refused():
    with pytest.raises(InvalidRequestError, match=r"guide\.md, line 3: .*changing the markup"):
        in_markdown(answering("a", "<b> c"), "a\n\n<div> c\n")


def test_a_translation_that_loses_markup_is_refused():
    with pytest.raises(InvalidRequestError, match=r"guide\.md.*lost"):
        in_markdown(answering("nothing"), "the `door`")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_yaml_front_matter_has_its_prose_and_language_translated(line_end):
    source = "---\ntitle: a door # note\nlayout: post\nlang: en\ndescription: >\n  a\n  b\n---\nx\n"
    assert in_markdown(capitals(), source.replace("\n", line_end)).split(line_end) == [
        *("---", "title: A DOOR # note", "layout: post", "lang: de", 'description: "A B"', "---"),
        *("X", ""),
    ]
    assert "a door" in in_markdown(capitals(), source, exclude=["title"])


@pytest.mark.parametrize("answer", ["no", "a: b", "'a\" # \\", "12", "[a]"])
def test_front_matter_stays_valid(answer):
    result = in_markdown(answering(answer), "---\ntitle: a\nslug: b\n---\n")
    assert yaml.safe_load(result.strip("-\n")) == {"title": answer, "slug": "b"}
    result = in_markdown(answering(answer), "+++\ntitle = 'a'\n[menu]\ntitle = 'b'\n+++\n")
    assert tomllib.loads(result.strip("+\n")) == {"title": answer, "menu": {"title": "b"}}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_translator_that_returns_its_input_changes_nothing(line_end):
    source = DOCUMENT.replace("\n", line_end)
    assert in_markdown(identity(), source) == source
    assert structure(in_markdown(capitals(), source)) == structure(DOCUMENT)


def test_hostile_text_leaves_the_structure_alone():
    result = in_markdown(hostile(), DOCUMENT)
    assert "door" not in result
    assert structure(result) == structure(DOCUMENT)


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_words_leave_the_blocks_and_links_alone(seed):
    """Emphasis may be written as HTML, if its words are lost."""

    def without_emphasis(markdown):
        kept = ("link_open", "image", "code_inline", "footnote_ref")
        return [(*b[:4], [each for each in b[4] if each[0] in kept]) for b in structure(markdown)]

    assert without_emphasis(in_markdown(noisy(seed), DOCUMENT)) == without_emphasis(DOCUMENT)
