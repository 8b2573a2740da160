"""What a position must not see has no effect on it."""

import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tests.spec import oracle
from tests.spec.implementations import PyTorch, in_fp32, in_fp32_and_int8
from tests.spec.probes import attention_model, attention_weights
from tests.spec.strategies import batches, costly, models, seeds, sentences
from tests.spec.tolerances import ONE_LAYER, assert_all_close, assert_close
from tests.support.models import START
from tsuyaku_training.model.transformer import AttentionWeights, causal_mask


@given(length=st.integers(1, 40), seed=seeds)
def test_m1_the_causal_mask_gives_exact_zeros_above_the_diagonal(length, seed):
    assert_close(causal_mask(length), oracle.causal_mask(length), 0)
    queries, keys = torch.randn(2, length, 4, generator=torch.Generator().manual_seed(seed))
    weights = AttentionWeights(scale=1)(queries, keys, causal_mask(length))
    assert torch.equal(weights == 0, causal_mask(length).isinf())


@in_fp32
@costly
@given(size=st.integers(2, 20), seed=seeds, lure=st.integers(0, 1000))
def test_m1_the_future_gets_no_weight_however_high_its_scores(implementation, size, seed, lure):
    future = np.triu(np.ones((size, size), bool), 1)
    # With unit keys the queries are the scores, and those of the future are as high as we like.
    scores = np.random.default_rng(seed).uniform(-1, 1, (size, size)) + lure * future
    weights = attention_weights(implementation, "decoder", scores, np.eye(size), scale_scores=False)
    assert_close(weights, oracle.softmax(scores + oracle.causal_mask(size)), ONE_LAYER)


@in_fp32
@costly
@given(length=st.integers(1, 15), padding=st.integers(1, 15), lure=st.integers(0, 1000))
@example(length=3, padding=2, lure=1000)
def test_m1_weights_of_padding_are_exactly_zero(implementation, length, padding, lure):
    tokens = [*range(length + padding)]
    sentence, filler = tokens[:length], tokens[length:]
    scores = np.zeros((len(tokens), len(tokens)))
    scores[:, filler] = lure
    checkpoint = attention_model("encoder", scores, np.eye(len(tokens)), scale_scores=False)
    # Packed rows are padded with other sentences' rows, so the filler is a sentence too.
    outputs, _ = implementation(checkpoint).encode([sentence, filler], filler)
    assert not outputs[:, filler].any()


@in_fp32_and_int8
@costly
@given(
    model=models(),
    source=sentences(),
    prefix=sentences(0, 6),
    endings=st.lists(sentences(1, 6), min_size=2, max_size=2, unique_by=lambda ending: ending[0]),
)
def test_m2_later_tokens_change_no_earlier_output(implementation, model, source, prefix, endings):
    subject, known = implementation(model.checkpoint), 1 + len(prefix)
    one, other = subject.decode([source] * 2, [[START, *prefix, *ending] for ending in endings])
    assert_close(one[:known], other[:known], subject.noise)
    assert (one[known] != other[known]).any()


@given(model=models(), source=sentences(), target=sentences(2, 9), data=st.data())
def test_m2_no_gradient_reaches_later_tokens(model, source, target, data):
    position = data.draw(st.integers(0, len(target) - 2))
    network, embeddings = PyTorch(model.checkpoint).model, []
    network.decoder.register_forward_pre_hook(lambda _, inputs: embeddings.append(inputs[0]))
    logits = network(torch.tensor([source]), torch.tensor([target]))

    [[gradient]] = torch.autograd.grad(logits[0, position].square().sum(), embeddings)
    assert not gradient[position + 1 :].any()
    assert gradient[position].any() != (model.architecture.zero_start and position == 0)


@in_fp32_and_int8
@costly
@given(model=models(), batch=batches(), filler=sentences(1, 40))
def test_m3_neither_amount_nor_content_of_padding_matters(implementation, model, batch, filler):
    subject, (sources, targets) = implementation(model.checkpoint), batch
    assert_all_close(subject.encode(sources, filler), subject.encode(sources), subject.noise)
    found = subject.decode(sources, targets, filler)
    assert_all_close(found, subject.decode(sources, targets), subject.noise)


@in_fp32_and_int8
@costly
@given(model=models(), batch=batches(), data=st.data())
def test_m4_a_wholly_masked_row_gives_no_nan_and_harms_no_other(implementation, model, batch, data):
    subject, (sources, targets) = implementation(model.checkpoint), batch
    place = data.draw(st.integers(0, len(sources)))
    # An empty source masks every key, in the encoder and in cross-attention.
    with_idle = [*sources[:place], [], *sources[place:]]
    encoded = subject.encode(with_idle)
    decoded = subject.decode(with_idle, [*targets[:place], [START], *targets[place:]])

    assert not np.isnan(decoded.pop(place)).any()
    del encoded[place]
    assert_all_close(encoded, subject.encode(sources), subject.noise)
    assert_all_close(decoded, subject.decode(sources, targets), subject.noise)
