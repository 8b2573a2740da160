"""What each release stored, and the clients generated from its proto, keep working."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tsuyaku import Translator
from tsuyaku.cli.main import build_app
from tsuyaku.errors import ModelError
from tsuyaku_export.checkpoint import FORMAT_VERSION, load_checkpoint, read_json, save_checkpoint

PROTOS = Path(__file__).parents[2] / "protos"
FORMATS = {"0.1.0": 1, "0.2.0": 2, "0.3.0": 3}


@pytest.fixture(params=FORMATS)
def released(request):
    return Path(__file__).with_name(request.param)


def assert_translates_the_validation_set(released, model):
    lines = (released / "validation.tsv").read_text("utf-8").splitlines()
    sources, references = zip(*(line.split("\t") for line in lines), strict=True)
    with Translator(model, device="cpu", threads=1) as translator:
        assert tuple(result.text for result in translator.translate(sources)) == references


@pytest.mark.parametrize("name", ["run/model", "bundle"])
def test_the_model_translates_as_it_did(released, name):
    assert_translates_the_validation_set(released, released / name)


def test_the_checkpoint_is_saved_again_whole_in_todays_format(released, tmp_path):
    old = load_checkpoint(released / "run/model")
    save_checkpoint(old, tmp_path / "model")
    before, after = (read_json(f / "model/checkpoint.json") for f in (released / "run", tmp_path))
    assert before["format_version"] == FORMATS[released.name]
    assert after["format_version"] == FORMAT_VERSION
    for section in ("architecture", "tokens", "search"):
        assert before[section].items() <= after[section].items()
    new = load_checkpoint(tmp_path / "model")
    assert new.config.pair("en", "de").language_token is None
    np.testing.assert_equal(new.weights, old.weights)


def test_graphs_are_not_rebuilt_from_damaged_weights(released, tmp_path):
    weights = shutil.copytree(released / "bundle", tmp_path / "bundle") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(ModelError, match=r"weights\.safetensors is corrupt"):
        Translator(tmp_path / "bundle", device="cpu", precision="fp32")


def test_the_run_resumes(released, tmp_path):
    folder = shutil.copytree(released, tmp_path / "copy")
    recipe = folder / "run/prepared/recipe.json"
    recipe.write_text(recipe.read_text().replace("FOLDER", folder.as_posix()))
    arguments = ["train", folder / "recipe.toml", "--output", folder / "run", "--resume"]
    arguments += ["--set", "training.steps=510"]
    result = CliRunner().invoke(build_app("train"), list(map(str, arguments)))
    assert result.exit_code == 0, result.output

    before, after = ((f / "run/metrics.jsonl").read_text().splitlines() for f in (released, folder))
    assert after[: len(before)] == before
    steps = [json.loads(line)["step"] for line in after[len(before) :]]
    assert 500 < min(steps) <= max(steps) == 510
    assert_translates_the_validation_set(released, folder / "run/model")


@pytest.mark.program
def test_the_proto_has_no_breaking_change(released, tmp_path):
    if not shutil.which("buf"):
        pytest.skip("buf is not installed")
    (tmp_path / "tsuyaku/v1").mkdir(parents=True)
    shutil.copy(released / "translation.proto", tmp_path / "tsuyaku/v1")
    command = ["buf", "breaking", PROTOS, "--against", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
