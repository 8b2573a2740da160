"""Runs over a source that changes, and an output that people correct."""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path

import docx
import polib
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.server.files.catalogues.samples import SAMPLES, Sample
from tests.server.text.fakes import copying, fake_translator
from tests.support.files import TextBackend, upper_case
from tsuyaku.cli.check import check_files
from tsuyaku.errors import InvalidRequestError, TsuyakuError
from tsuyaku.files.folders import FileTask, Plan
from tsuyaku.files.tracking.lock import LOCK_FILE, Record, digest
from tsuyaku.files.tracking.tracker import Action, Decision, Tracker, Unit, id_of, summarise
from tsuyaku.files.translation import FileOptions, translate_file
from tsuyaku.messages import TranslationOptions

WITHOUT_KEYS = {
    "json list": Sample(
        "en.json",
        lambda texts: json.dumps({"steps": [*texts.values()]}, indent=1),
        lambda text: json.loads(text)["steps"],
    ),
    "markdown": Sample(
        "en.md",
        lambda texts: "".join(f"{each}\n\n" for each in texts.values()),
        lambda text: text.split("\n\n")[:-1],
    ),
}


def is_current(source, output):
    try:
        check_files(Plan([FileTask(source, output, "de")]), FileOptions(), TranslationOptions())
    except TsuyakuError:
        return False
    return True


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Project(RuleBasedStateMachine):
    """Each text is unlike all others. The model writes capitals, and a person adds a word."""

    def __init__(self, sample, has_keys):
        super().__init__()
        self.sample, self.has_keys = sample, has_keys
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.source, self.output = self.folder / sample.name, self.folder / f"de.{sample.name}"
        self.count, self.texts, self.corrected, self.translated = 0, {}, set(), {}
        self.insert(0)
        self.insert(0)
        self.run()

    def new_text(self):
        self.count += 1
        return f"{chr(97 + self.count % 26) * 6} {chr(97 + self.count // 26) * 3}q{self.count}z"

    def key_at(self, index):
        return list(self.texts)[index % len(self.texts)]

    def put(self, index, key, text):
        items = [each for each in self.texts.items() if each[0] != key]
        items.insert(index % (len(items) + 1), (key, text))
        self.texts = dict(items)

    @rule(index=st.integers(0, 5))
    def insert(self, index):
        text = self.new_text()
        self.put(index, f"key{self.count}", text)

    @rule(index=st.integers(0, 5))
    def edit(self, index):
        self.texts[self.key_at(index)] = self.new_text()

    @rule(index=st.integers(0, 5), to=st.integers(0, 5))
    def move(self, index, to):
        self.put(to, self.key_at(index), self.texts[self.key_at(index)])

    @precondition(lambda self: len(self.texts) > 1)
    @rule(index=st.integers(0, 5))
    def remove(self, index):
        del self.texts[self.key_at(index)]

    @rule(index=st.integers(0, 5))
    def correct(self, index):
        text = list(self.translated.values())[index % len(self.translated)]
        if text.upper() in (written := self.output.read_text()) and text not in self.corrected:
            self.output.write_text(written.replace(text.upper(), f"{text.upper()} mended"))
            self.corrected.add(text)

    @rule()
    def run(self):
        self.source.write_text(self.sample.write(self.texts))
        was_current, before = is_current(self.source, self.output), contents(self.folder)
        translate_file(backend := upper_case(), self.source, self.output, prune=True)
        after = contents(self.folder)
        assert was_current == (after[self.output.name] == before.get(self.output.name))
        assert set(backend.texts) <= set(self.texts.values()) - set(self.translated.values())

        found = self.sample.read(self.output.read_text())
        found = found if self.has_keys else dict(zip(self.texts, found, strict=True))
        assert found.keys() == self.texts.keys()
        for key, text in self.texts.items():
            if found[key] != text.upper() + " mended" * (text in self.corrected):
                assert found[key].endswith(" mended") and b"review" in after[self.output.name]
        self.translated = dict(self.texts)

        translate_file(backend := upper_case(), self.source, self.output)
        assert (contents(self.folder), backend.texts) == (after, [])
        assert is_current(self.source, self.output)

    def teardown(self):
        self.run()
        self.temporary.cleanup()


@pytest.mark.parametrize("name", [*SAMPLES, *WITHOUT_KEYS])
def test_no_output_is_stale_and_no_correction_is_lost(name):
    run_state_machine_as_test(
        lambda: Project((SAMPLES | WITHOUT_KEYS)[name], name in SAMPLES),
        settings=settings(max_examples=12, stateful_step_count=12),
    )


@pytest.fixture
def run(tmp_path):
    def run(name, text, backend=None, **options):
        (tmp_path / f"en.{name}").write_text(text)
        run.output = tmp_path / f"de.{name}"
        run.warnings = translate_file(
            backend or upper_case(), tmp_path / f"en.{name}", run.output, **options
        )
        return run.output.read_text()

    return run


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_output_of_another_tool_is_adopted_unless_its_placeholders_differ(run, tmp_path):
    (tmp_path / "de.json").write_text('{"a": "Hallo {name}", "b": "Hallo %1$s, %2$d", "c": "Weg"}')
    found = run("json", '{"a": "hello {name}", "b": "you have %1$d"}', copying())
    assert json.loads(found) == {"a": "Hallo {name}", "b": "you have %1$d", "c": "Weg"}


def test_an_edit_that_changes_a_placeholder_is_reported_and_not_counted_as_updated():
    unit = Unit("a", "a", "hello {name}", "Hallo {Name}")
    tracker = Tracker({id_of(unit): Record(digest(unit.source), digest("Hallo {name}"))})
    assert tracker.decide([unit]) == [Decision(Action.KEEP)]
    summary = summarise(Counter(each.status for each in tracker.findings))
    assert summary == "0 added, 0 updated, 0 kept, 1 with placeholders changed by an edit"


def test_a_reviewed_wording_follows_a_slightly_changed_msgid(run):
    run("po", 'msgid "Keep the file"\nmsgstr ""\n')
    edit(run.output, "#, fuzzy\n", "")
    edit(run.output, "KEEP THE FILE", "Datei behalten")
    [entry] = polib.pofile(run("po", 'msgid "Keep the file."\nmsgstr ""\n'))
    assert (entry.msgid, entry.msgstr, entry.fuzzy) == ("Keep the file.", "Datei behalten", True)


def test_an_approved_unit_gets_its_new_source_and_a_mark_for_review(run):
    write = SAMPLES["xliff 1.2"].write
    run("xlf", write({"k": "Keep the file"}))
    edit(run.output, "needs-review-translation", "final")
    found = run("xlf", write({"k": "Delete the file"}))
    assert "Delete the file" in found and "KEEP THE FILE" in found and '"final"' not in found
    edit(run.output, "needs-review-translation", "needs-translation")
    assert "DELETE THE FILE" in run("xlf", write({"k": "Delete the file"}))


def test_a_string_with_no_translation_has_its_warning_until_someone_edits_it(run):
    for _ in range(2):
        run("json", '{"a": "the small door"}', copying(log_probability=-0.3))
        assert run.warnings
    edit(run.output, "the small door", "die Tür")
    assert "die Tür" in run("json", '{"a": "the small door"}', copying()) and not run.warnings


def test_a_yaml_comment_stays_once_where_it_was(run, tmp_path):
    (tmp_path / "de.yml").write_text("a:\n  x: Eins # checked\n")
    found = run("yml", "a:\n  x: one\n  y: |\n    two\nb: three\n")
    assert found == "a:\n  x: Eins # checked\n  y: |\n    TWO\nb: THREE\n"


def test_a_correction_keeps_links_that_the_model_has_reordered(run):
    backend = fake_translator(lambda text, _: " ".join(reversed(text.upper().split())))
    links = "see [dog](a.html) and [cat](b.html) now\n"
    run("md", links, backend)
    edit(run.output, "AND", "und")
    corrected = run.output.read_text()
    assert run("md", f"# door\n\n{links}", backend) == f"# DOOR\n\n{corrected}"


@pytest.mark.parametrize("added", ["ONE\n\nNeu", "**ONE**", "[ONE](a.html)"])
def test_an_edit_that_cannot_be_carried_over_refuses_the_file(run, added):
    run("md", "one\n")
    edit(run.output, "ONE", added)
    assert added in run("md", "one\n")
    with pytest.raises(InvalidRequestError, match="--overwrite"):
        run("md", "one\n\ntwo\n")
    assert run("md", "one\n\ntwo\n", overwrite=True) == "ONE\n\nTWO\n"


def test_only_the_changed_paragraph_of_a_word_file_is_translated(tmp_path):
    document, paths = docx.Document(), (tmp_path / "en.docx", tmp_path / "de.docx")
    for text in ("one", "two"):
        document.add_paragraph(text)
        document.save(paths[0])
        translate_file(backend := upper_case(), *paths)
    assert backend.texts == ["two"]
    assert [each.text for each in docx.Document(paths[1]).paragraphs] == ["ONE", "TWO"]


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_kill_leaves_the_lock_and_the_output_in_agreement(run, monkeypatch, renames):
    run("json", '{"a": "one"}')
    left, rename = iter(range(renames)), os.replace

    def dying(*paths):
        if next(left, None) is None:
            raise SystemExit
        rename(*paths)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", dying)
        patch.setattr(Path, "replace", dying)
        run("json", '{"a": "two"}')
    assert json.loads(run("json", '{"a": "one"}')) == {"a": "ONE"}
    assert {path.name for path in run.output.parent.iterdir()} <= {"en.json", "de.json", LOCK_FILE}


def test_a_backup_of_the_lock_is_left_alone(run, tmp_path):
    (backup := tmp_path / f"{LOCK_FILE}.orig").write_text("<<<<<<< HEAD\n")
    run("json", '{"a": "one"}')
    assert backup.exists()


def test_the_released_lock_is_understood(run, tmp_path):
    (tmp_path / LOCK_FILE).write_bytes((Path(__file__).parents[2] / "released/lock-1").read_bytes())
    (tmp_path / "de.json").write_text('{"a": "ONE", "b": "TWO"}')
    backend = TextBackend(lambda text, _: f"new {text}")
    assert json.loads(run("json", '{"a": "one", "b": "three"}', backend)) == {
        "a": "ONE",
        "b": "new three",
    }


@pytest.mark.parametrize(
    ("lock", "cause"), [("# tsuyaku lock, format 2\n", "upgrade"), ("<<<<<<< HEAD\n", "conflict")]
)
def test_a_lock_that_cannot_be_read_is_named(run, tmp_path, lock, cause):
    (tmp_path / LOCK_FILE).write_text(lock)
    with pytest.raises(InvalidRequestError, match=f"{LOCK_FILE}.*{cause}"):
        run("json", '{"a": "one"}')
