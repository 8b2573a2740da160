"""Attention sees sets. Only positions make a sentence of one."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.implementations import PyTorch, in_fp32, in_fp32_and_int8
from tests.spec.strategies import (
    VOCABULARY_SIZE,
    WITH_POSITIONS,
    batches,
    costly,
    models,
    sentences,
)
from tests.spec.tolerances import ONE_LAYER, WHOLE_MODEL, assert_all_close, assert_close
from tsuyaku_training.model.transformer import segment_mask


def orders(length):
    return st.permutations(range(length))


def reordered(items, order):
    return [items[index] for index in order]


@in_fp32
@costly
@given(model=models(positions="none"), source=sentences(2), data=st.data())
def test_p1_without_positions_the_encoder_is_equivariant(implementation, model, source, data):
    order = data.draw(orders(len(source)))
    plain, permuted = implementation(model.checkpoint).encode([source, reordered(source, order)])
    assert_close(permuted, plain[order], WHOLE_MODEL)


@given(model=models(positions="none"), real=st.lists(st.booleans(), max_size=9), data=st.data())
def test_p1_padding_may_be_anywhere_if_its_mask_moves_with_it(model, real, data):
    network, real = PyTorch(model.checkpoint).model, torch.tensor([[True, *real]])
    order = data.draw(orders(real.shape[1]))
    generator = torch.Generator().manual_seed(model.seed)
    x = torch.randn(*real.shape, model.architecture.model_size, generator=generator)
    x /= model.architecture.embedding_scale

    def self_attention(x, real):
        return network.encoder.layers[0].self_attention(x, mask=segment_mask(real, real))

    for function in (self_attention, network.encoder):
        moved = real[:, order]
        found, expected = function(x[:, order], moved), function(x, real)[:, order]
        assert_close(found[moved].detach(), expected[moved].detach(), WHOLE_MODEL)


@in_fp32
@costly
@given(model=models(positions="none"), batch=batches(), data=st.data())
def test_p2_without_positions_the_decoder_ignores_the_sources_order(
    implementation, model, batch, data
):
    # By P1, a permuted source permutes cross-attention's keys and values together.
    sources, targets = batch
    shuffled = [data.draw(st.permutations(source)) for source in sources]
    decode = implementation(model.checkpoint).decode
    assert_all_close(decode(shuffled, targets), decode(sources, targets), WHOLE_MODEL)


@given(model=models(), real=st.lists(st.booleans(), max_size=9), data=st.data())
def test_p2_cross_attention_is_invariant_when_memory_and_mask_move_together(model, real, data):
    attention = PyTorch(model.checkpoint).model.decoder.layers[0].cross_attention
    mask = torch.where(torch.tensor([True, *real]), 0.0, -torch.inf)
    order = data.draw(orders(len(mask)))
    generator = torch.Generator().manual_seed(model.seed)
    x, memory = torch.randn(2, 1, len(mask), model.architecture.model_size, generator=generator)
    found, expected = attention(x, memory[:, order], mask[order]), attention(x, memory, mask)
    assert_close(found.detach(), expected.detach(), ONE_LAYER)


@in_fp32_and_int8
@costly
@given(model=models(positions=st.sampled_from(WITH_POSITIONS)), source=orders(VOCABULARY_SIZE))
def test_p3_with_positions_word_order_matters(implementation, model, source):
    forwards, backwards = implementation(model.checkpoint).encode([source, source[::-1]])
    assert np.abs(backwards[::-1] - forwards).max() > 10 * WHOLE_MODEL


@in_fp32_and_int8
@costly
@given(model=models(), batch=batches(smallest=2), data=st.data())
def test_p4_reordering_a_batch_only_reorders_its_results(implementation, model, batch, data):
    order = data.draw(orders(len(batch[0])))
    subject = implementation(model.checkpoint)
    found = subject.decode(*(reordered(side, order) for side in batch))
    assert_all_close(found, reordered(subject.decode(*batch), order), subject.noise)
