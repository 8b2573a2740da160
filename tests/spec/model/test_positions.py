"""The tables here are read off the running model, never from the code that made them."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from tests.spec import oracle
from tests.spec.implementations import in_fp32
from tests.spec.probes import attention_weights, position_table
from tests.spec.strategies import costly, seeds, stacks
from tests.spec.tolerances import ONE_LAYER, UNIT, assert_close
from tsuyaku_export.checkpoint import MAX_SOURCE_TOKENS, MAX_TARGET_TOKENS

lengths = st.integers(2, 40)
even_sizes = st.integers(1, 16).map(lambda half: 2 * half)

# An entry of the decoder's table is the difference of two log-probabilities of up to 8 in size.
ENTRY = 16 * UNIT


@in_fp32
@costly
@given(stack=stacks, length=lengths, size=st.integers(1, 33), halves=st.booleans())
@example(stack="encoder", length=MAX_SOURCE_TOKENS, size=512, halves=False)
@example(stack="decoder", length=MAX_TARGET_TOKENS, size=7, halves=True)
def test_e1_the_table_matches_the_formula(implementation, stack, length, size, halves):
    layout = "sinusoidal_halves" if halves else "sinusoidal"
    table = position_table(implementation, stack, length, size, layout)
    assert_close(table, oracle.sinusoids(length, size, halves), ENTRY)


@in_fp32
@costly
@given(stack=stacks, length=lengths, size=even_sizes.map(lambda size: size + 2))
def test_e1_firefoxs_table_ends_at_a_frequency_of_one_in_10000(implementation, stack, length, size):
    table = position_table(implementation, stack, length, size, "sinusoidal_marian")
    assert_close(table, oracle.marian_sinusoids(length, size), ENTRY)
    assert_close(table[:, size // 2 - 1], np.sin(np.arange(length) / 10000), ENTRY)


@in_fp32
@costly
@given(stack=stacks, length=lengths, size=even_sizes)
def test_e2_one_rotation_moves_every_position_by_k(implementation, stack, length, size):
    table = position_table(implementation, stack, length, size)
    for offset in range(1, length):
        rotated = table[:-offset] @ oracle.rotation(offset, size).T
        assert_close(table[offset:], rotated, 3 * ENTRY)  # one entry against a mix of two


@given(size=even_sizes, first=st.integers(-500, 500), second=st.integers(-500, 500))
def test_e2_the_rotations_compose_and_are_orthogonal(size, first, second):
    one, other = oracle.rotation(first, size), oracle.rotation(second, size)
    tolerance = 4000 * np.finfo(np.float64).eps  # of angles up to 1,000
    assert_close(one @ other, oracle.rotation(first + second, size), tolerance)
    assert_close(one @ one.T, np.eye(size), tolerance)


@in_fp32
@costly
@given(stack=stacks, length=lengths, size=even_sizes, halves=st.booleans())
def test_e3_dot_products_depend_on_distance_alone(implementation, stack, length, size, halves):
    layout = "sinusoidal_halves" if halves else "sinusoidal"
    table = position_table(implementation, stack, length, size, layout)
    distances = np.abs(np.subtract.outer(range(length), range(length)))
    expected = sum(np.cos(distances * frequency) for frequency in oracle.frequencies(size))

    assert_close(table @ table.T, expected, 2 * size * ENTRY)
    assert_close((table**2).sum(axis=1), size / 2, 2 * size * ENTRY)


@in_fp32
@costly
@given(
    stack=stacks,
    length=lengths,
    buckets=st.integers(4, 32),
    max_distance=st.integers(17, 128),
    seed=seeds,
)
@example(stack="encoder", length=200, buckets=32, max_distance=128, seed=0)  # T5's own
@example(stack="decoder", length=40, buckets=8, max_distance=20, seed=0)
def test_e4_a_relative_bias_depends_on_the_offset_alone(
    implementation, stack, length, buckets, max_distance, seed
):
    table = np.random.default_rng(seed).uniform(-1, 1, (buckets, 1))
    zeros = np.zeros((length, length))
    weights = attention_weights(
        implementation,
        stack,
        zeros,
        zeros,
        {f"{stack}.relative_bias.weight": table},
        positions="relative",
        relative_buckets=buckets,
        relative_max_distance=max_distance,
    )
    causal = stack == "decoder"
    biases = sum(
        table[oracle.relative_bucket(offset, buckets, max_distance, causal)]
        * np.eye(length, k=offset)
        for offset in range(1 - length, length)
    )
    mask = oracle.causal_mask(length) if causal else 0
    assert_close(weights, oracle.softmax(biases + mask), ONE_LAYER)
