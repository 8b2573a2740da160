"""The schedule, the loss and the paper's presets."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn import functional

from tests.spec.strategies import seeds
from tsuyaku_training.loop.optimizer import learning_rate
from tsuyaku_training.model.loss import CPU_CHUNK_ROWS, IGNORED, smoothed_loss
from tsuyaku_training.recipes.files import load_recipe
from tsuyaku_training.recipes.settings import OptimizerSettings


def rate(step, model_size, warmup):
    """What the trainer uses under its default settings."""
    return learning_rate(OptimizerSettings(warmup_steps=warmup), step, 10**6, model_size)


@given(step=st.integers(1, 10**5), model_size=st.integers(1, 4096), warmup=st.integers(1, 20_000))
@example(step=1, model_size=512, warmup=4000)
@example(step=16_000, model_size=512, warmup=4000)
def test_t1_the_rate_rises_linearly_then_falls_as_an_inverse_square_root(step, model_size, warmup):
    peak = (model_size * warmup) ** -0.5
    share = step / warmup if step <= warmup else (warmup / step) ** 0.5
    assert rate(step, model_size, warmup) == pytest.approx(peak * share, rel=1e-12)


def test_t1_the_base_models_peak():
    assert f"{rate(4000, 512, 4000):.3e}" == "6.988e-04"


@given(
    rows=st.integers(1, 20),
    vocabulary=st.integers(2, 40),
    smoothing=st.floats(0, 0.9),
    padding=st.floats(0, 1),
    biased=st.booleans(),
    seed=seeds,
)
@example(rows=CPU_CHUNK_ROWS + 3, vocabulary=9, smoothing=0.1, padding=0.3, biased=True, seed=0)
def test_t2_the_loss_is_pytorchs_smoothed_cross_entropy(
    rows, vocabulary, smoothing, padding, biased, seed
):
    generator = torch.Generator().manual_seed(seed)
    inputs = [
        torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)
        for shape in [(rows, 8), (vocabulary, 8), (vocabulary,)][: 2 + biased]
    ]
    states, weight, bias = [*inputs, None][:3]
    labels = torch.randint(vocabulary, (rows,), generator=generator)
    real = torch.rand(rows, generator=generator) >= padding

    found = smoothed_loss(states, weight, bias, labels.where(real, IGNORED), smoothing)
    # The reference never sees the padding.
    logits = functional.linear(states[real], weight, bias)
    expected = functional.cross_entropy(
        logits, labels[real], label_smoothing=smoothing, reduction="sum"
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(3 * loss, inputs) for loss in (found, expected))
    )


@pytest.mark.parametrize(
    ("name", "sizes", "dropout", "steps", "averaged"),
    [("base", (512, 2048, 8), 0.1, 100_000, 5), ("big", (1024, 4096, 16), 0.3, 300_000, 20)],
)
def test_t3_the_presets_are_the_papers(name, sizes, dropout, steps, averaged):
    recipe = load_recipe(name)
    shape, training, optimizer = recipe.architecture, recipe.training, recipe.optimizer
    assert (shape.model_size, shape.feed_forward_size, shape.heads) == sizes
    assert (shape.encoder_layers, shape.decoder_layers) == (6, 6)
    assert (training.dropout, training.steps) == (dropout, steps)
    assert (training.average_checkpoints, training.batch_tokens) == (averaged, 25_000)
    assert (recipe.vocabulary.algorithm, recipe.vocabulary.size) == ("bpe", 37_000)
    assert (optimizer.algorithm, optimizer.betas, optimizer.epsilon) == ("adam", (0.9, 0.98), 1e-9)
    assert (optimizer.schedule, optimizer.learning_rate) == ("inverse_sqrt", None)
    assert (optimizer.warmup_steps, training.label_smoothing) == (4000, 0.1)
