import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

from tests.spec import oracle
from tsuyaku.errors import TsuyakuError
from tsuyaku_training.loop.metrics import MetricsLog
from tsuyaku_training.loop.run_folder import Progress
from tsuyaku_training.plots.commands import plot

# Matplotlib only warns of a character that no font has, and draws a box.
pytestmark = pytest.mark.filterwarnings("error:Glyph")


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Runs `tsuyaku plot`, and returns the figure that it wrote."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *both: (figures.append(both[0]), save(*both)))

    def run(*arguments, name="picture.png"):
        output = tmp_path / "pictures" / name
        plot([*map(str, arguments), "--output", str(output)], standalone_mode=False)
        assert output.stat().st_size
        return figures[-1]

    return run


def test_positions_shows_the_table_and_its_dot_products(draw):
    table, products, *_ = draw("positions", "--model-size", 7, "--length", 9, name="a.SVG").axes
    expected = oracle.sinusoids(9, 7)
    np.testing.assert_allclose(table.images[0].get_array(), expected)
    np.testing.assert_allclose(products.images[0].get_array(), expected @ expected.T)


def test_schedule_passes_through_its_peak(draw):
    [line] = draw("schedule", "--warmup", 4000, name="a.pdf").axes[0].lines
    step, rate = max(line.get_xydata(), key=lambda point: point[1])
    assert (step, rate) == (4000, pytest.approx(6.988e-4, rel=1e-4))


@pytest.mark.parametrize("kind", ["cross", "encoder", "decoder"])
def test_attention_has_a_labelled_panel_for_each_head(draw, tiny_model, kind):
    text = r"猫 $\x$ door"  # in a script that Matplotlib's own fonts lack, and not a formula
    figure = draw("attention", text, "--model", tiny_model, "--kind", kind, "--layer", 2)
    *panels, _colour_bar = figure.axes
    assert [axes.get_title() for axes in panels] == ["layer 2, head 1", "layer 2, head 2"]
    assert figure.get_suptitle().startswith(text)

    weights, first = panels[0].images[0].get_array(), panels[0]
    assert weights.shape == (len(first.get_yticklabels()), len(first.get_xticklabels()))
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert np.triu(weights, 1).any() == (kind != "decoder")
    columns = "".join(label.get_text() for label in first.get_xticklabels())
    assert columns.startswith("<s>") if kind == "decoder" else columns.endswith("door</s>")


def test_shapes_are_recorded_for_both_stacks(draw, tiny_model):
    figure = draw("shapes", "--model", tiny_model)
    encoder, decoder = ([text.get_text() for text in axes.texts] for axes in figure.axes)
    assert {"[2, 7]", "[2, 2, 7, 16]", "[2, 2, 7, 7]", "[2, 7, 48]"} <= set(encoder)
    assert "[2, 2, 5, 7]" in decoder
    assert decoder[-2:] == ["logits", "[2, 5, 120]"]


def test_training_draws_a_live_runs_log(draw, tmp_path):
    progress = Progress()
    log = MetricsLog(tmp_path, progress)
    for progress.step, loss in [(10, 5.0), (20, float("nan")), (30, 3.0)]:
        log.write(loss=loss, learning_rate=0.1, tokens_per_second=900)
    log.write(validation_loss=3.5, validation_bleu=12)
    log.close()
    with log.path.open("a") as file:
        file.write('{"step": 4')

    loss, bleu, *_ = draw("training", tmp_path).axes
    np.testing.assert_equal(loss.lines[0].get_xydata(), [[10, 5], [20, np.nan], [30, 3]])
    assert bleu.lines[0].get_xydata().tolist() == [[30, 12]]


@pytest.mark.parametrize(
    ("log", "message"),
    [("", "no measurements"), ('{"loss": 1}\n', "no measurements"), ("a\n", "line 1")],
)
def test_a_file_that_is_no_log_is_refused(draw, tmp_path, log, message):
    (tmp_path / "log").write_text(log)
    with pytest.raises(TsuyakuError, match=message):
        draw("training", tmp_path / "log")


@pytest.mark.parametrize(
    ("arguments", "name", "message"),
    [
        ([" "], "a.png", "0 tokens"),
        (["door " * 65], "a.png", "1 to 64"),
        (["door", "--layer", 3], "a.png", "layers 1 to 2"),
        (["door", "--to", "fr"], "a.png", "en to de"),
        (["door"], "a.txt", "must end in"),
    ],
)
def test_bad_requests_are_told_why(draw, tiny_model, tmp_path, arguments, name, message):
    with pytest.raises(TsuyakuError, match=message):
        draw("attention", *arguments, "--model", tiny_model, name=name)
    assert not (tmp_path / "pictures").exists()


@pytest.mark.parametrize(("command", "extra"), [("positions", "plot"), ("shapes", "train")])
def test_without_the_extras_it_says_what_to_install(command, extra):
    program = (
        "import sys; sys.modules.update(torch=None, matplotlib=None); "
        "from tsuyaku.cli.main import main; main()"
    )
    arguments = [sys.executable, "-c", program, "plot", command]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == f"error: this plot needs matplotlib: pip install '.[{extra}]'\n"
