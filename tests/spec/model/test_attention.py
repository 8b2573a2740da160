"""softmax(Q Kᵀ / √d_k + mask) V."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.spec import oracle
from tests.spec.implementations import PyTorch, in_fp32, in_fp32_and_int8
from tests.spec.probes import attention_weights, glass_model, look_through
from tests.spec.strategies import batches, changed, costly, models, seeds, stacks
from tests.spec.tolerances import ONE_LAYER, WHOLE_MODEL, assert_all_close, assert_close
from tsuyaku_export.architecture import Architecture
from tsuyaku_training.model.transformer import MultiHeadAttention


@in_fp32
@costly
@given(stack=stacks, size=st.integers(2, 20), seed=seeds, scaled=st.booleans())
def test_a1_weights_are_the_softmax_and_so_a_distribution(
    implementation, stack, size, seed, scaled
):
    queries, keys = np.random.default_rng(seed).standard_normal((2, size, size), np.float32)
    weights = attention_weights(implementation, stack, queries, keys, scale_scores=scaled)

    assert weights.min() >= -ONE_LAYER
    assert_close(weights.sum(axis=1), 1, ONE_LAYER)
    scores = np.float64(queries) @ keys.T / (size**0.5 if scaled else 1)
    mask = oracle.causal_mask(size) if stack == "decoder" else 0
    assert_close(weights, oracle.softmax(scores + mask), ONE_LAYER)


@in_fp32
@costly
@given(size=st.integers(3, 20), length=st.integers(1, 4), seed=seeds)
def test_a1_outputs_lie_in_the_convex_hull_of_the_values(implementation, size, length, seed):
    generator = np.random.default_rng(seed)
    query, key, value = generator.standard_normal((3, size, size))
    matrices = {"query": query, "key": key, "value": value, "output": np.eye(size)}
    weights = {f"encoder.layers.0.self_attention.{k}.weight": v for k, v in matrices.items()}
    inputs = weights["source_embedding.weight"] = np.eye(size + 1, size)
    tokens = [*range(length)]
    outputs = look_through(implementation, glass_model(size, weights), "encoder", tokens)

    # A point is in the hull if, in every direction, some value lies at least as far out.
    directions = generator.standard_normal((size, 200))
    directions /= np.linalg.norm(directions, axis=0)
    farthest = (inputs[tokens] @ value.T @ directions).max(axis=0)
    assert ((outputs - inputs[tokens]) @ directions <= farthest + ONE_LAYER).all()


@in_fp32
@costly
@given(size=st.integers(48, 128), seed=seeds, scaled=st.booleans())
def test_a2_scaled_scores_have_variance_one(implementation, size, seed, scaled):
    # Components of ±1 have mean 0 and variance 1, and every vector the same length.
    queries, keys = np.random.default_rng(seed).choice([-1.0, 1.0], (2, size, size))
    # Unscaled scores are read at 1/16 of their size, or small weights would round to 0.
    shrink = 1 if scaled else 16
    weights = attention_weights(
        implementation, "encoder", queries / shrink, keys, scale_scores=scaled
    )
    assert weights.min() > 0
    variance = (shrink * np.log(weights)).var(axis=1, ddof=1).mean()

    # The variance of n samples has a relative deviation of √(2 / n). Allow six times that.
    assert variance == pytest.approx(1 if scaled else size, rel=6 * np.sqrt(2 / size**2))


@in_fp32
@costly
@given(model=models(biases=True), batch=batches())
def test_a3_a_constant_added_to_a_row_of_scores_changes_nothing(implementation, model, batch):
    # Adding b to every key adds q · b to the whole of q's row.
    shifted = changed(model.checkpoint, "key.bias", lambda bias: bias + 1)
    expected = implementation(model.checkpoint).decode(*batch)
    assert_all_close(implementation(shifted).decode(*batch), expected, WHOLE_MODEL)


@in_fp32_and_int8
@costly
@given(model=models(), batch=batches(), exponent=st.integers(3, 20))
def test_a3_very_large_scores_give_no_nan(implementation, model, batch, exponent):
    sharp = changed(model.checkpoint, "query.weight", lambda weight: weight * 10.0**exponent)
    for log_probabilities in implementation(sharp).decode(*batch):
        assert_close(np.exp(log_probabilities).sum(axis=1), 1, ONE_LAYER)


@given(model=models(), lengths=st.tuples(st.integers(1, 9), st.integers(1, 9)))
def test_a4_multi_head_attention_is_separate_heads_concatenated(model, lengths):
    generator, size = np.random.default_rng(model.seed), model.architecture.model_size
    x, memory = (generator.standard_normal((length, size), np.float32) for length in lengths)
    name = "decoder.layers.0.cross_attention"
    attention = PyTorch(model.checkpoint).model.get_submodule(name)

    found = attention(torch.tensor(x[None]), torch.tensor(memory[None]))[0].detach()
    assert_close(found, oracle.Oracle(model.checkpoint).attention(x, name, memory), ONE_LAYER)


@given(heads=st.integers(1, 16), head_size=st.integers(1, 8), remainder=st.integers(0, 15))
def test_a4_heads_cost_no_parameters_and_must_divide_the_size(heads, head_size, remainder):
    size = heads * head_size + remainder % heads
    fields = {"source_vocabulary_size": 1, "target_vocabulary_size": 1, "model_size": size}
    if remainder % heads:
        with pytest.raises(ValueError, match="do not divide"):
            Architecture(**fields, heads=heads)
    else:
        attention = MultiHeadAttention(Architecture(**fields, heads=heads))
        assert sum(weight.numel() for weight in attention.parameters()) == 4 * size * (size + 1)
