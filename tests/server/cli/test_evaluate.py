import json
from dataclasses import replace

import pytest

from tests.server.text.fakes import copying, shouting
from tests.support.models import sentences
from tsuyaku import Translator
from tsuyaku.cli import backend
from tsuyaku.errors import InvalidRequestError


def test_evaluate_scores_with_signatures(run, capitals, tmp_path):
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


def test_evaluate_reads_pairs_from_one_file(run, capitals, tmp_path):
    (path := tmp_path / "pairs.tsv").write_text("the red dog is here\tTHE RED DOG IS HERE\n")
    assert run("evaluate", path).stdout.startswith("BLEU 100.00  nrefs:1|")


def test_evaluate_refuses_files_of_different_lengths(run, capitals, tmp_path):
    (tmp_path / "en").write_text("one\ntwo\n")
    (tmp_path / "de").write_text("eins\n")
    with pytest.raises(InvalidRequestError, match=r"2 lines, but .* 1"):
        run("evaluate", tmp_path / "en", tmp_path / "de")


def test_several_models_get_a_row_each_and_a_paired_test(run, monkeypatch, tmp_path):
    models = {"capitals": shouting(), "copy": copying()}
    both = Translator([replace(each.models[0], name=name) for name, each in models.items()])
    monkeypatch.setattr(backend, "open_backend", lambda _: both)
    pairs = [f"{text}\t{text.upper()}" for text in sentences(30)]
    (path := tmp_path / "pairs.tsv").write_text("\n".join(pairs))
    output = run("evaluate", path, "--model", "capitals", "--model", "copy", "--json").stdout
    first, second = map(json.loads, output.splitlines())
    assert first["model"] == "capitals" and first["BLEU"]["score"] > 90
    assert second["BLEU"]["score"] < 10 and second["BLEU"]["p_value"] < 0.01


def test_models_that_write_the_same_do_not_differ_significantly(run, monkeypatch, tmp_path):
    twins = Translator([replace(shouting().models[0], name=name) for name in ("a", "b")])
    monkeypatch.setattr(backend, "open_backend", lambda _: twins)
    (path := tmp_path / "pairs.tsv").write_text("the red dog is here\tTHE RED CAT IS HERE\n")
    assert "(p = 1.000)" in run("evaluate", path, "--model", "a", "--model", "b").stdout
