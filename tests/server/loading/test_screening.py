"""The screened output layer, on the built-in model, which has trained weights and needs no hub."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.loading.sources import BUILT_IN_MODEL
from tsuyaku_export.checkpoint import load_checkpoint

SUBJECTS = ["私", "医者", "弁護士", "Kowalski", "祖母", "警察官"]
ENDINGS = ["は傘を買った。", "は空港で待っている。", "は砂糖が嫌いだ。", "はZurichに住んでいる。"]
TEXTS = [subject + ending for subject in SUBJECTS for ending in ENDINGS]


def publish_with_screen(checkpoint, folder):
    """Tries a screen, even on a processor where this small model would not gain from one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tsuyaku.loading.screening.MIN_OUTPUT_WEIGHTS", 0)
        publish_bundle(checkpoint, choose_target("cpu", "int8"), folder)
    return folder


@pytest.fixture(scope="module")
def screened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened") / "bundle"
    publish_with_screen(load_checkpoint(BUILT_IN_MODEL), folder)
    with open_model(folder, device="cpu", threads=1) as model:
        yield model


@pytest.fixture(scope="module")
def whole():
    with model_from_checkpoint(load_checkpoint(BUILT_IN_MODEL), threads=1) as model:
        yield model


def jobs(model, options):
    pair, vocabulary = model.config.first_pair, model.source_vocabulary
    return [Job(model.config.frame_source(pair, vocabulary.encode(t)), options) for t in TEXTS]


def search(model, options):
    return [best for best, *_ in model.engine.submit(jobs(model, options)).result()]


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_screen_finds_the_whole_layers_translations(screened, whole, beam_size):
    found, expected = (search(model, SearchOptions(beam_size)) for model in (screened, whole))
    same = [(a, b) for a, b in zip(found, expected, strict=True) if a.tokens == b.tokens]
    assert len(same) >= 0.8 * len(TEXTS)
    errors = [abs(a.log_probability - b.log_probability) / (len(a.tokens) + 1) for a, b in same]
    assert 0 < np.median(errors) < 0.1  # 0 would mean that no screen was used


@pytest.mark.parametrize("options", [SearchOptions(exact_beam=True), SearchOptions(hypotheses=2)])
def test_the_exact_beam_keeps_the_whole_layer(screened, whole, options):
    assert search(screened, options) == search(whole, options)


def test_scores_keep_the_whole_layer(screened, whole):
    pairs = [(job.source, [100, 200, 300]) for job in jobs(whole, SearchOptions())]
    assert screened.engine.score(pairs, 0).result() == whole.engine.score(pairs, 0).result()


def test_screened_results_do_not_depend_on_batch_mates(screened):
    kinds = SearchOptions(1), SearchOptions(4), SearchOptions(4, exact_beam=True)
    mixed = [job for options in kinds for job in jobs(screened, options)]
    random.Random(0).shuffle(mixed)
    alone = [screened.engine.submit([job]).result()[0] for job in mixed]
    assert screened.engine.submit(mixed).result() == alone


def test_a_screen_that_fails_its_check_is_left_out(tmp_path):
    checkpoint = load_checkpoint(BUILT_IN_MODEL)
    architecture = checkpoint.config.architecture.model_copy(update={"tie_output": False})
    # No product of low rank can stand in for a random matrix.
    shape = architecture.weight_shapes()["output.weight"]
    output = np.random.default_rng(0).standard_normal(shape, np.float32)
    untrained = replace(
        checkpoint,
        config=checkpoint.config.model_copy(update={"architecture": architecture}),
        weights={**checkpoint.weights, "output.weight": output},
    )
    publish_with_screen(untrained, tmp_path / "bundle")
    assert [path.stem for path in sorted(tmp_path.glob("bundle/*.onnx"))] == [
        "decoder",
        "encoder",
        "output",
    ]
