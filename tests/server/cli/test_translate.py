"""`tsuyaku translate`, on texts and single files."""

import json
import subprocess
import sys
from functools import partial

import pytest

from tests.server.service.harness import open_holding, serving
from tests.server.text.fakes import shouting
from tests.support.files import identity
from tsuyaku.cli import backend
from tsuyaku.errors import InvalidRequestError, NotFoundError, TsuyakuError
from tsuyaku.files.jobs import batches
from tsuyaku.messages import TranslationOptions


def test_arguments_and_standard_input(run, capitals):
    assert run("translate", "one dog", "", "two").stdout == "ONE DOG\n\nTWO\n"
    assert run("translate", input=b"one\r\n\ntwo").stdout_bytes == b"ONE\r\n\nTWO"


def test_many_batches_keep_their_order(run, capitals, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_TEXTS", 7)
    text = "".join(f"dog {number}\n" for number in range(100))
    assert run("translate", input=text).stdout == text.upper()


def test_json_and_a_glossary_file(run, capitals, tmp_path):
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


def test_the_first_warnings_give_their_line_and_sentence(run, monkeypatch):
    monkeypatch.setattr(backend, "open_backend", lambda _: shouting(ended=False))
    result = run("translate", input="The dog.\n" * 12)
    assert result.stdout == "THE DOG.\n" * 12
    assert "warning: standard input, line 10: length limit: 'The dog.'\n" in result.stderr
    assert "line 11" not in result.stderr and "length limit (12)" in result.stderr


def test_warnings_can_fail_the_command_after_it_has_written(run, monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "open_backend", lambda _: shouting(ended=False))
    with pytest.raises(TsuyakuError, match=r"length limit \(1\)"):
        run("translate", "The dog.", "--fail-on-warning", "--output", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "THE DOG.\n"


def test_a_file_name_given_as_text_gets_a_hint(run, capitals, tmp_path):
    (path := tmp_path / "a.md").touch()
    assert f"--input {path}" in run("translate", path).stderr


def test_a_refused_suffix_is_told_before_a_model_loads(run, capitals):
    with pytest.raises(InvalidRequestError, match="ods files cannot be translated"):
        run("translate", "--input", "a.ods")
    assert not capitals


def test_each_option_with_a_flag_reaches_the_model(run, monkeypatch):
    seen = []
    model = identity()
    submit = model.submit
    model.submit = lambda texts, options, *rest: seen.append(options) or submit(texts, options)
    monkeypatch.setattr(backend, "open_backend", lambda _: model)
    flags = "--from auto --to de --no-split --beam-size 3 --exact-beam --length-penalty 0.5"
    run("translate", "one", *flags.split(), "--json", "--alternatives", 2, "--alignments")
    assert seen[-1] == TranslationOptions(
        source_language="auto",
        target_language="de",
        split_sentences=False,
        beam_size=3,
        exact_beam=True,
        length_penalty=0.5,
        alternatives=2,
        alignments=True,
    )


def test_a_wrong_language_is_told_even_with_no_input(run, capitals):
    with pytest.raises(NotFoundError, match="en to de"):
        run("translate", "--to", "fr", input="")


def test_a_server_gives_what_the_model_gives_here(run, tiny_model):
    arguments = ["translate", "The door. The <b>dog</b>", "--format", "html", "--json"]
    with serving(partial(open_holding, tiny_model)) as server:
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
    assert not modules & {
        "torch",
        "grpc",
        "sacrebleu",
        "rich",
        "onnx",
        "pyarrow",
    }
