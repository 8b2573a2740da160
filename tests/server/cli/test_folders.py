"""`tsuyaku translate` on folders, several files and several languages."""

from pathlib import Path

import pytest

from tests.support.files import upper_case
from tsuyaku.cli import backend
from tsuyaku.errors import InvalidRequestError, TsuyakuError
from tsuyaku.files.tracking.lock import LOCK_FILE

FILES = {
    "docs/a.md": "one\n",
    "docs/deep/a.md": "two\n",
    "docs/deep/b.txt": "one\n",
    "docs/prices.csv": "text\nthree\n",
    "docs/c.css": "four\n",
    "docs/.git/d.txt": "five\n",
}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    model = upper_case(pairs=[("en", "de"), ("en", "fr")])
    monkeypatch.setattr(backend, "open_backend", lambda _: model)
    monkeypatch.setattr("tsuyaku.pipeline.default_models.default_models", lambda *_: [])
    return model


def written():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {
        str(path): path.read_text()
        for path in files
        if str(path) not in FILES and path.name != LOCK_FILE
    }


def test_a_folder_goes_into_several_languages(run):
    result = run("translate", "-i", "docs", "-o", "out/{lang}", "--to", "de", "--to", "fr")
    expected = {"a.md": "ONE\n", "deep/a.md": "TWO\n", "deep/b.txt": "ONE\n"}
    expected |= {"c.css": "four\n", "prices.csv": "text\nthree\n"}
    assert written() == {
        f"out/{language}/{name}": text
        for language in ("de", "fr")
        for name, text in expected.items()
    }
    assert result.stderr == "4 added, 0 updated, 0 kept\n"


def test_a_site_keeps_its_data_and_fails_on_a_page_that_cannot_be_translated(run):
    Path("docs/schema.json").write_text('{"in": "query"}')
    Path("docs/old.rst").write_text("six\n")
    command = ["translate", "-i", "docs", "-o", "de", "--to", "de"]
    with pytest.raises(TsuyakuError, match="1 of 4 files"):
        run(*command)
    assert Path("de/schema.json").read_text() == '{"in": "query"}'
    run(*command, "--skip", "*.rst")
    run(*command, "--skip", "*.rst", "--check")
    Path("docs/c.css").write_text("changed")
    with pytest.raises(TsuyakuError, match="1 to put right"):
        run(*command, "--skip", "*.rst", "--check")


def test_only_folders_of_translations_are_taken_for_languages(run):
    for name in ("ui", "it", "ci-cd"):
        Path("docs", name).mkdir()
        Path("docs", name, "own.md").write_text("one\n")
    for language in ("es-419", "de"):
        run("translate", "-i", "docs", "-o", "docs/{lang}", "--from", "en", "--to", language)
    assert {path.name for path in Path("docs/de").iterdir() if path.is_dir()} == {
        "deep",
        "ui",
        "it",
        "ci-cd",
    }


@pytest.mark.parametrize(
    "arguments", [("docs/a.md", "docs"), ("docs", "docs/deep"), ("docs/a.md", "loop")]
)
def test_a_source_is_overwritten_only_if_it_is_named_as_the_output(run, arguments):
    Path("loop").symlink_to("loop")
    with pytest.raises(InvalidRequestError, match=r"overwritten|loop of links"):
        run("translate", "-i", arguments[0], "-o", arguments[1], "--to", "de")


def test_translations_inside_the_input_are_not_translated_again(run):
    for language in ("de", "de", "fr"):
        run("translate", "-i", "docs", "-o", "docs/{lang}", "--to", language, "--format", "txt")
    assert set(written()) == {"docs/de/deep/b.txt", "docs/fr/deep/b.txt"}


def test_android_gets_its_own_folder_names_and_only_its_strings(run):
    Path("values").mkdir()
    Path("values/strings.xml").write_text('<resources><string name="a">one</string></resources>')
    Path("values/colors.xml").write_text('<resources><color name="a">#fff</color></resources>')
    languages = ["--from=en", "--to=de", "--to=pt-BR", "--to=zh-Hans", "--to=he"]
    run("translate", "-i", "values", "-o", "values-{lang}", *languages)
    assert {name for name in written() if name.startswith("values-")} == {
        f"values-{qualifier}/strings.xml" for qualifier in ("de", "pt-rBR", "b+zh+Hans", "iw")
    }


def test_links_between_files_follow_translated_headings(run, model):
    model.write = lambda text, _: text.replace("Door", "Pforte")
    Path("a.md").write_text("[here](b.md#door)\n")
    Path("b.md").write_text("# Door\n")
    run("translate", "-i", "a.md", "-i", "b.md", "-o", "out", "--to", "de")
    assert written()["out/a.md"] == "[here](b.md#pforte)\n"


def test_columns_select_the_tables_of_a_folder(run):
    run("translate", "-i", "docs", "-o", "out", "--to", "de", "--column", "text")
    assert written() == {"out/prices.csv": "text\nTHREE\n"}


def test_a_bad_file_is_reported_and_the_rest_go_on(run):
    Path("docs/broken.json").write_text("{\n]")
    inputs = ["docs/a.md", "docs/broken.json", "docs/c.css", "missing.txt", "docs/deep/b.txt"]
    with pytest.raises(TsuyakuError, match="3 of 5 files"):
        run("translate", *(f"--input={name}" for name in inputs), "-o", "out", "--to", "de")
    assert set(written()) == {"out/a.md", "out/b.txt", "docs/broken.json"}


def test_a_folder_with_a_bad_file_resumes_once_that_is_mended(run, model, monkeypatch):
    monkeypatch.setattr("tsuyaku.files.jobs.job.JOURNAL_AFTER_SECONDS", 0)
    Path("docs/z.po").write_text("{")
    with pytest.raises(TsuyakuError):
        run("translate", "-i", "docs", "-o", "de", "--to", "de")
    Path("docs/z.po").write_text('msgid "six"\nmsgstr ""\n')
    model.texts.clear()
    run("translate", "-i", "docs", "-o", "de", "--to", "de")
    assert model.texts == ["six"]


def test_a_text_is_translated_once_for_all_files(run, model):
    Path("c.txt").write_text("one\n")
    run("translate", "-i", "c.txt", "-i", "docs/deep/b.txt", "-o", "out", "--to", "de")
    assert model.texts == ["one"] and written()["out/b.txt"] == "ONE\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-i docs", "need --output"),
        ("-i docs/a.md --to de --to fr", "need --output"),
        ("-i docs/a.md -o out.md --to de --to fr", "need {lang} in --output"),
        ("-i docs/a.md -o {lang}.md", "needs --to"),
        ("-i docs/a.md -i docs/deep/a.md -o out", "would both be written to out/a.md"),
        ("-i docs -o docs", "is an input, and would be overwritten"),
        ("-i docs -o docs/a.md", "is a file"),
    ],
)
def test_a_run_that_would_lose_a_file_is_refused(run, arguments, message):
    with pytest.raises(InvalidRequestError, match=message):
        run("translate", *arguments.split())
    assert not written()
