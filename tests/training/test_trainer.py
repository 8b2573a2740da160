import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
import safetensors.numpy
from filelock import FileLock
from tensorboardX.proto.event_pb2 import Event

from tests.training.task import TSUYAKU, metrics, recipe_with, weights
from tsuyaku_training.errors import CorpusError, RunError
from tsuyaku_training.loop.learner import Objective
from tsuyaku_training.loop.run_folder import RunFolder
from tsuyaku_training.loop.trainer import train

LONG = ("training.steps=60", "training.save_every=8", "validation.every=32")


def state(run):
    return safetensors.numpy.load_file(run / "state.safetensors")


def arguments(recipe_file, run, assignments):
    return ["train", recipe_file, "--output", run, *(f"--set={each}" for each in assignments)]


@pytest.fixture(scope="module")
def undisturbed(recipe_file, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed")
    train(recipe_with(recipe_file, *LONG), run)
    return run


@contextmanager
def trained_past(step, recipe_file, run):
    command = [*TSUYAKU, *arguments(recipe_file, run, LONG)]
    log = run / "metrics.jsonl"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not log.exists() or f'"step": {step},' not in log.read_text():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        yield process


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["SIGKILL", "Ctrl-C"])
def test_a_resumed_run_ends_exactly_as_one_left_alone(recipe_file, undisturbed, tmp_path, ending):
    with trained_past(10, recipe_file, tmp_path) as process:
        process.send_signal(ending)
        report = process.stderr.read()
    saved = RunFolder(tmp_path).load_state()[0].step
    assert 8 <= saved < 60
    if ending == signal.SIGINT:
        assert (process.returncode, saved >= 10) == (130, True)
        assert f"Saved step {saved}. Add --resume" in report

    train(recipe_with(recipe_file, *LONG), tmp_path, resume=True)
    np.testing.assert_equal(state(tmp_path), state(undisturbed))
    np.testing.assert_equal(weights(tmp_path), weights(undisturbed))
    assert metrics(tmp_path, "gradient_norm") == metrics(undisturbed, "gradient_norm")


def test_two_processes_match_one_with_the_same_total_batch(recipe_file, tmp_path):
    # Muon works in bf16, which would magnify the rounding of the sums.
    adam = ("optimizer.algorithm=adam", "training.steps=6")
    train(recipe_with(recipe_file, *adam), tmp_path / "one")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*torchrun, *TSUYAKU, *arguments(recipe_file, tmp_path / "two", adam)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert "on 2 × cpu" in result.stderr
    one, two = state(tmp_path / "one"), state(tmp_path / "two")
    for name in one:
        np.testing.assert_allclose(two[name], one[name], atol=2e-5, err_msg=name)
    for key in ("loss", "gradient_norm"):
        logs = [metrics(tmp_path / name, key) for name in ("one", "two")]
        np.testing.assert_allclose(*logs, rtol=1e-5)


def test_accumulating_gradients_equals_one_large_batch(recipe_file, tmp_path):
    plain = ("training.dropout=0", "training.attention_dropout=0", "training.steps=2")
    for size in (64, 256):
        recipe = recipe_with(recipe_file, *plain, f"training.micro_batch_tokens={size}")
        train(recipe, tmp_path / str(size))
    norms = [metrics(tmp_path / name, "gradient_norm") for name in ("64", "256")]
    np.testing.assert_allclose(*norms, rtol=1e-3)


def test_the_model_is_the_best_of_the_latest_weights_and_the_averages(undisturbed):
    run = RunFolder(undisturbed)
    progress, _ = run.load_state()
    snapshots = [safetensors.numpy.load_file(path) for path in run.snapshots.iterdir()]
    assert (progress.snapshots, len(snapshots)) == ([48, 56, 60], 3)
    for name, average in run.average_snapshots(progress.snapshots).items():
        np.testing.assert_allclose(average, np.mean([s[name] for s in snapshots], 0), atol=1e-6)
    scores = metrics(undisturbed, "validation_bleu") + metrics(undisturbed, "averaged_bleu")
    assert (progress.best_step, progress.best_bleu) == max(scores, key=lambda each: each[::-1])


def test_the_events_for_tensorboard_hold_the_logged_losses(undisturbed):
    [path] = (undisturbed / "tensorboard").iterdir()
    records, losses = path.read_bytes(), []
    while records:  # a length, its checksum, an event, and its checksum
        length = int.from_bytes(records[:8], "little")
        event, records = Event.FromString(records[12 : 12 + length]), records[16 + length :]
        losses += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    np.testing.assert_allclose(losses, metrics(undisturbed, "loss"), rtol=1e-6)


def test_a_run_that_stops_improving_ends_early(recipe_file, tmp_path):
    stuck = ("optimizer.learning_rate=1e-12", "validation.every=2", "validation.patience=2")
    assert train(recipe_with(recipe_file, *stuck), tmp_path).step == 6


def test_a_run_says_when_it_is_compiling(recipe_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Objective, "compile_parts", lambda _: None)  # it takes a minute
    for compiles in ("true", "false"):
        recipe = recipe_with(recipe_file, "training.steps=1", f"training.compile={compiles}")
        train(recipe, tmp_path / compiles)
        assert ("Compiling" in capsys.readouterr().err) == (compiles == "true")


def test_a_run_out_of_time_still_leaves_a_model(recipe_file, tmp_path):
    assert train(recipe_with(recipe_file, "training.minutes=1e-9"), tmp_path).step == 1
    assert weights(tmp_path)


def test_divergence_stops_the_run_and_leaves_the_last_good_checkpoint(recipe_file, tmp_path):
    rising = ("optimizer.learning_rate=300", "optimizer.warmup_steps=1000", "training.steps=1000")
    with pytest.raises(RunError, match=r"diverged after step (\d+)") as error:
        train(recipe_with(recipe_file, *rising, "training.save_every=1"), tmp_path)
    progress, tensors = RunFolder(tmp_path).load_state()
    assert f"after step {progress.step + 1} " in str(error.value)
    assert all(weight.isfinite().all() for weight in tensors["model"].values())


def test_nothing_is_overwritten(recipe_file, undisturbed):
    before = state(undisturbed), (undisturbed / "metrics.jsonl").read_text()
    recipe = recipe_with(recipe_file, *LONG)
    with pytest.raises(RunError, match="continue it with --resume"):
        train(recipe, undisturbed)
    with pytest.raises(RunError, match=r"another recipe: training.seed \(was 1\)"):
        train(recipe_with(recipe_file, *LONG, "training.seed=2"), undisturbed, resume=True)
    with pytest.raises(RunError, match=r"another recipe: data.train \(was \['train.tsv'\]\)"):
        train(recipe_with(recipe_file, *LONG, "data.train=other.tsv"), undisturbed, resume=True)
    with FileLock(undisturbed / ".lock"), pytest.raises(RunError, match="another process"):
        train(recipe, undisturbed, resume=True)
    with pytest.raises(RunError, match="not empty and holds no run"):
        train(recipe, recipe_file.parent, resume=True)
    assert train(recipe, undisturbed, resume=True).step == 60
    after = state(undisturbed), (undisturbed / "metrics.jsonl").read_text()
    np.testing.assert_equal(after, before)


def test_unusable_text_leaves_the_folder_free_for_another_try(recipe_file, tmp_path):
    (tmp_path / "a.tsv").write_text("red,rot\n")
    with pytest.raises(CorpusError, match="1 without two columns"):
        train(recipe_with(recipe_file, f"data.train={tmp_path / 'a.tsv'}"), tmp_path / "run")
    assert train(recipe_with(recipe_file, "training.steps=1"), tmp_path / "run").step == 1
