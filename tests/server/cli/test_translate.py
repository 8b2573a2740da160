"""`tsuyaku translate` and `tsuyaku evaluate`."""

import codecs
import json
import subprocess
import sys
from functools import partial

import pytest
from typer.testing import CliRunner

from tests.server.service.harness import serving
from tests.server.text.fakes import shouting
from tsuyaku import Translator
from tsuyaku.cli import backend
from tsuyaku.cli.main import build_app
from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.files import batches


def run(command, *arguments, input=None):
    return CliRunner().invoke(
        build_app(command), [command, *map(str, arguments)], input, catch_exceptions=False
    )


@pytest.fixture
def capitals(monkeypatch):
    monkeypatch.setattr(backend, "open_backend", lambda *_, **__: shouting())


def test_arguments_and_standard_input(capitals):
    assert run("translate", "one dog", "", "two").stdout == "ONE DOG\n\nTWO\n"
    assert run("translate", input=b"one\r\n\ntwo").stdout_bytes == b"ONE\r\n\nTWO"


def test_many_batches_keep_their_order(capitals, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_TEXTS", 7)
    text = "".join(f"dog {number}\n" for number in range(100))
    assert run("translate", input=text).stdout == text.upper()


def test_json_and_a_glossary_file(capitals, tmp_path):
    (tmp_path / "terms.tsv").write_text("dog\tHUND\n")
    output = run(
        "translate", "the dog", "--json", "--alignments", "--glossary", tmp_path / "terms.tsv"
    )
    record = json.loads(output.stdout)
    assert (record["source"], record["text"], record["warnings"]) == ("the dog", "THE HUND", [])
    assert record["word_alignments"][1] == {
        "source_start": 4,
        "source_end": 7,
        "target_start": 4,
        "target_end": 8,
    }


def test_warnings_go_to_standard_error(monkeypatch):
    monkeypatch.setattr(backend, "open_backend", lambda *_, **__: shouting(ended=False))
    result = run("translate", input="the dog\n" * 12)
    assert result.stdout == "THE DOG\n" * 12
    assert (
        result.stderr.count("length limit: 'the dog'") == 10
        and "length limit (12)" in result.stderr
    )


def test_a_file_can_replace_itself_and_keeps_its_mode_and_mark(capitals, tmp_path):
    (path := tmp_path / "a.JSON").write_text('{"key": "the dog"}', "utf-16")
    path.chmod(0o600)
    run("translate", "--input", path, "--output", path)
    assert path.read_bytes() == codecs.BOM_UTF8 + b'{"key": "THE DOG"}'
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_malformed_file_overwrites_nothing(capitals, tmp_path):
    (source := tmp_path / "a.po").write_text('msgid "a"\nmsgstr "b\n')
    (target := tmp_path / "b.po").write_text("precious")
    with pytest.raises(InvalidRequestError, match=r"a\.po, line 2"):
        run("translate", "--input", source, "--output", target)
    assert target.read_text() == "precious"
    assert sorted(tmp_path.iterdir()) == [source, target]


def test_a_wrong_language_is_told_even_with_no_input(capitals):
    with pytest.raises(NotFoundError, match="en to de"):
        run("translate", "--to", "fr", input="")


def test_a_server_gives_what_the_model_gives_here(tiny_model):
    arguments = ["translate", "The door. The <b>dog</b>", "--format", "html", "--json"]
    with serving(partial(Translator, tiny_model, threads=1)) as server:
        remote = json.loads(run(*arguments, "--server", server.address).stdout)
    local = json.loads(run(*arguments, "--model", tiny_model, "--threads", 1).stdout)
    assert remote["text"] == local["text"] and "<b>" in local["text"]


def test_the_program_answers_each_line_of_a_pipe_and_imports_little(tiny_model):
    program = "import sys, atexit; from tsuyaku.cli.main import main; "
    program += "atexit.register(lambda: print(*sys.modules)); main()"
    command = [sys.executable, "-c", program, "translate", "--model", str(tiny_model)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        print("{name}", file=process.stdin, flush=True)
        assert process.stdout.readline() == "{name}\n"
        modules = set(process.communicate()[0].split())
    assert "onnxruntime" in modules
    assert not modules & {"torch", "grpc", "sacrebleu", "rich", "onnx", "charset_normalizer"}


def test_evaluate_scores_with_signatures(capitals, tmp_path):
    (source := tmp_path / "en").write_text("the red dog is here\nthe door is open now\n")
    (reference := tmp_path / "de").write_text("THE RED DOG IS HERE\nTHE DOOR IS SHUT NOW\n\n")
    report = json.loads(
        run("evaluate", source, reference, "--json", "--output", tmp_path / "out").stdout
    )
    # 9/10 unigrams, 6/8 bigrams, 4/6 trigrams and 2/4 four-grams match.
    assert report["BLEU"]["score"] == pytest.approx(
        100 * (9 / 10 * 6 / 8 * 4 / 6 * 2 / 4) ** 0.25, abs=0.01
    )
    assert "tok:13a" in report["BLEU"]["signature"] and 50 < report["chrF2"]["score"] < 100
    assert (tmp_path / "out").read_text() == source.read_text().upper()


def test_evaluate_reads_pairs_from_one_file(capitals, tmp_path):
    (path := tmp_path / "pairs.tsv").write_text("the red dog is here\tTHE RED DOG IS HERE\n")
    assert run("evaluate", path).stdout.startswith("BLEU 100.00  nrefs:1|")


def test_evaluate_refuses_files_of_different_lengths(capitals, tmp_path):
    (tmp_path / "en").write_text("one\ntwo\n")
    (tmp_path / "de").write_text("eins\n")
    with pytest.raises(InvalidRequestError, match=r"2 lines, but .* 1"):
        run("evaluate", tmp_path / "en", tmp_path / "de")
