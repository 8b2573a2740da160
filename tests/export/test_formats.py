import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.models import FAMILIES, tiny_checkpoint
from tsuyaku_export.checkpoint import load_checkpoint, save_checkpoint
from tsuyaku_export.errors import ModelError
from tsuyaku_export.graphs import build_graphs
from tsuyaku_export.target import PRECISIONS, Target

TARGETS = [Target(device=d, precision=p) for d in PRECISIONS for p in PRECISIONS[d]]


def test_a_checkpoint_comes_back_whole(tmp_path):
    checkpoint = tiny_checkpoint(tie_embeddings=False, tie_output=False)
    save_checkpoint(checkpoint, tmp_path / "model")
    loaded = load_checkpoint(tmp_path / "model")
    assert loaded.config == checkpoint.config
    assert loaded.target_vocabulary.pieces == checkpoint.target_vocabulary.pieces
    np.testing.assert_equal(loaded.weights, checkpoint.weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4, "novelty": 1}, "format version 4.*upgrade tsuyaku"),
        ({"novelty": 1}, "novelty: Extra inputs"),
        ({"tokens": {"source_end": 999, "target_start": 0, "target_end": 0}}, "outside the vocab"),
    ],
)
def test_settings_that_this_release_cannot_follow_are_refused(tmp_path, change, message):
    save_checkpoint(tiny_checkpoint(), tmp_path / "model")
    path = tmp_path / "model/checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        load_checkpoint(tmp_path / "model")


def test_a_weight_that_is_not_a_number_is_refused():
    checkpoint = tiny_checkpoint()
    checkpoint.weights["source_embedding.weight"][5, 5] = np.nan
    with pytest.raises(ModelError, match=r"source_embedding\.weight holds NaN"):
        replace(checkpoint)


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_graphs_pass_the_checker_and_their_ports_are_documented(family, target):
    page = "graphs.md" if target.device == "cpu" else "cuda-graphs.md"
    manual = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    for model in build_graphs(tiny_checkpoint(**FAMILIES[family]), target).values():
        onnx.checker.check_model(model, full_check=True)
        for port in (*model.graph.input, *model.graph.output):
            name = re.sub(r"\.\d+$", ".L", port.name.removeprefix("new_"))
            assert f"`{name}`" in manual
