"""Repeats, batches, and resuming."""

import signal
import subprocess
import sys
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from tests.server.text.fakes import shouting
from tests.support.files import TextBackend, identity, translated, upper_case
from tsuyaku.errors import EngineError, TsuyakuError
from tsuyaku.files.jobs import batches, job
from tsuyaku.files.translation import translate_file

ROWS = "id,text\n" + "".join(f"{number},dog {number}\n" for number in range(100))

# Translates a table, and is killed when the model is asked about the row in its last argument.
KILLED_JOB = """
import os, signal, sys
from tests.support.files import TextBackend
from tsuyaku.files.jobs import batches, job
from tsuyaku.files.translation import translate_file

def write(text, _):
    if text == sys.argv[3]:
        os.kill(os.getpid(), signal.SIGKILL)
    return text.upper()

batches.BATCH_TEXTS, job.JOURNAL_AFTER_SECONDS = 5, 0
translate_file(TextBackend(write), sys.argv[1], sys.argv[2], columns=["text"])
"""


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_TEXTS", 5)
    monkeypatch.setattr(job, "JOURNAL_AFTER_SECONDS", 0)


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "en.csv").write_text(ROWS)
    return tmp_path / "en.csv", tmp_path / "de.csv"


def stop_at(row, backend, source, output):
    """Runs the job until the backend fails at that row."""
    submit = backend.submit

    def failing(texts, *arguments):
        if f"dog {row}" in texts:
            raise EngineError("stopped")
        return submit(texts, *arguments)

    backend.submit = failing
    with pytest.raises(EngineError):
        translate_file(backend, source, output, columns=["text"])


def test_a_repeated_text_is_translated_once():
    backend = upper_case()
    rows = "text\n" + "".join(f"DOG {number % 7}\ncat\n" for number in range(50))
    assert translated(backend, rows, "a.csv", columns=["text"]) == rows.replace("cat", "CAT")
    assert len(backend.texts) == 8


def test_a_sentence_is_searched_once_though_its_texts_differ():
    backend = shouting()
    rows = "text\n" + "".join(f"The dog is here. The door is {n}.\n" for n in range(100))
    assert translated(backend, rows, "a.csv", columns=["text"]) == "text" + rows[4:].upper()
    # The few batches that are under way together cannot see each other's results.
    assert backend.engine.inputs.count("The dog is here.") <= batches.BATCHES_UNDER_WAY


def test_only_recent_texts_are_kept_in_memory(monkeypatch):
    monkeypatch.setattr(job, "RECENT_TEXTS", 10)
    backend = identity()
    assert translated(backend, f"{ROWS}0,dog 0\n", "a.csv", columns=["text"]).endswith("0,dog 0\n")
    assert backend.texts.count("dog 0") == 2


def test_a_job_killed_twice_ends_with_the_same_file(paths):
    source, output = paths
    for row in ("dog 40", "dog 80"):
        command = [sys.executable, "-c", KILLED_JOB, source, output, row]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        assert not output.exists()
    backend = upper_case()
    translate_file(backend, source, output, columns=["text"])
    assert output.read_text() == ROWS.replace("dog", "DOG")
    assert "dog 50" not in backend.texts and "dog 80" in backend.texts
    assert sorted(source.parent.iterdir()) == [output, source]


def test_a_resumed_job_follows_an_edited_input_and_keeps_its_warnings(paths):
    source, output = paths
    stop_at(50, shouting(ended=False), source, output)
    source.write_text(ROWS.replace("0,dog 0", "0,the door"))
    backend = shouting(ended=False)
    warnings = translate_file(backend, source, output, columns=["text"])
    assert output.read_text() == "id,text" + source.read_text().upper()[7:]
    assert "dog 10" not in backend.engine.inputs
    assert {each.line for each in warnings} == set(range(2, 102))


def test_another_model_or_other_options_start_afresh(paths):
    stop_at(50, upper_case(version="retrained"), *paths)
    translate_file(identity(), *paths, columns=["text"])
    assert paths[1].read_text() == ROWS
    stop_at(50, identity(), *paths)
    translate_file(backend := identity(), *paths, columns=["text"], beam_size=2)
    assert "dog 10" in backend.texts


def test_a_lone_surrogate_goes_through_the_journal(tmp_path):
    source, output = tmp_path / "en.jsonl", tmp_path / "de.jsonl"
    source.write_text("".join(f'{{"text": "dog {number} \\ud83d"}}\n' for number in range(30)))
    translate_file(identity(), source, output, columns=["text"])
    assert output.read_text() == source.read_text()


def test_a_job_goes_on_without_a_damaged_journal(paths):
    stop_at(50, upper_case(), *paths)
    [journal] = paths[0].parent.glob("*.tsuyaku-resume")
    journal.write_bytes(bytes(journal.stat().st_size))
    translate_file(upper_case(), *paths, columns=["text"])
    assert paths[1].read_text() == ROWS.replace("dog", "DOG")
    assert not journal.exists()


def test_a_journal_leaves_a_nearly_full_disk_to_the_output(paths, monkeypatch, caplog):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
    translate_file(upper_case(), *paths, columns=["text"])
    assert paths[1].read_text() == ROWS.replace("dog", "DOG")
    assert caplog.text.count("the disk is nearly full") == 1


def test_two_jobs_cannot_share_a_journal(paths):
    stop_at(50, identity(), *paths)
    [journal] = paths[0].parent.glob("*.tsuyaku-resume")
    with job.FileJob(identity(), journal), pytest.raises(TsuyakuError, match="another job"):
        translate_file(identity(), *paths, columns=["text"])


def test_a_failure_cancels_the_batches_under_way():
    futures = []

    class Stalling(TextBackend):
        def submit(self, texts, options, progress=None):
            if not texts:
                return super().submit(texts, options)
            futures.append(Future())
            if len(futures) == 3:
                futures[0].set_exception(EngineError("failed"))
            return futures[-1]

    with pytest.raises(EngineError):
        translated(Stalling(None), ROWS, "a.csv", columns=["text"])
    assert len(futures) < 10 and all(future.cancelled() for future in futures[1:])
