"""Links between the Markdown files of a folder follow their headings."""

import pytest

from tests.support.files import TextBackend
from tsuyaku.files.documents.markdown.anchors import update_links_between
from tsuyaku.files.translation import translate_file

PAGES = {
    "guide/install.md": "---\ntitle: a\n---\n# Setup\n# Setup fixed {#setup-fixed}\n",
    "faq/README.md": "# Setup\n",
}


def translate_folder(root, link):
    backend = TextBackend(lambda text, _: text.replace("Setup", "Einrichtung"))
    outputs = {}
    for name, content in (PAGES | {"index.md": f"\ufeff{link}\r\n"}).items():
        source, output = root / "en" / name, root / "de" / name
        for path in (source, output):
            path.parent.mkdir(parents=True, exist_ok=True)
        source.write_bytes(content.encode())
        translate_file(backend, source, output)
        outputs[source] = output
    (root / "install.md").write_text("# Setup\n")
    update_links_between(outputs)
    return (root / "de/index.md").read_bytes().decode()


@pytest.mark.parametrize(
    "link",
    [
        "[a](guide/install.md#setup)",
        "[a]: ./faq/README.md#setup",
        '<a href="faq/#setup">a</a>',
        "[a](/docs/guide/install.html#setup)",
        "[a]({{ site.baseurl }}/install/#setup)",
        "[a]({{ '/install/#setup' | relative_url }})",
        "[a]({% link _docs/install.md %}#setup)",
        '[a]({{< relref "install.md#setup" >}})',
    ],
)
def test_a_link_follows_a_heading_of_another_file(tmp_path, link):
    expected = link.replace("#setup", "#einrichtung")
    assert translate_folder(tmp_path, link) == f"\ufeff{expected}\r\n"


@pytest.mark.parametrize(
    "link",
    [
        "[a](https://example.org/install.md#setup)",
        "[a](../install.md#setup)",
        "[a](guide/install.md#setup-fixed)",
        "`[a](guide/install.md#setup)`",
        "[a](#setup) [b](%00#setup)",
    ],
)
def test_other_links_stay(tmp_path, link):
    assert translate_folder(tmp_path, link) == f"\ufeff{link}\r\n"
