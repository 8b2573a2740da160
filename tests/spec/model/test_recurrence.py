"""The SSRU, which takes the place of the decoder's self-attention in Firefox's models."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.spec.implementations import Packed, PackedInt8, PyTorch, in_fp32, on
from tests.spec.oracle import Oracle
from tests.spec.strategies import batches, changed, costly, models, seeds, sentences, tokens
from tests.spec.tolerances import ONE_LAYER, WHOLE_MODEL, assert_all_close, assert_close
from tsuyaku.engine.runner import Lane
from tsuyaku_training.model.ssru import linear_recurrence

recurrent = models(autoregression="ssru")


@given(length=st.integers(1, 70), seed=seeds)
def test_r1_a_cell_is_a_weighted_mean_of_zero_and_the_inputs_so_far(length, seed):
    generator = np.random.default_rng(seed)
    gates, inputs = generator.random((2, length, 3)), generator.normal(size=(2, length, 3))
    cells = linear_recurrence(torch.tensor(gates), torch.tensor((1 - gates) * inputs)).numpy()
    for last in range(length):
        shares = np.stack(
            [(1 - gates[:, t]) * gates[:, t + 1 : last + 1].prod(axis=1) for t in range(last + 1)]
        )
        assert (shares >= 0).all() and (shares.sum(axis=0) <= 1 + ONE_LAYER).all()
        expected = (shares * inputs[:, : last + 1].transpose(1, 0, 2)).sum(axis=0)
        assert_close(cells[:, last], expected, ONE_LAYER)


@in_fp32
@costly
@given(model=models(autoregression="ssru", biases=True), source=sentences(), data=st.data())
def test_r2_with_its_gates_shut_the_decoder_forgets(implementation, model, source, data):
    shut = changed(model.checkpoint, "ssru.forget.bias", lambda bias: bias - 1000)
    target = data.draw(sentences(2, 8))
    other = [*data.draw(sentences(len(target) - 1, len(target) - 1)), target[-1]]
    first, second = implementation(shut).decode([source] * 2, [target, other])
    assert_close(first[-1], second[-1], WHOLE_MODEL)
    assert_close(first, Oracle(shut).decode(source, target), WHOLE_MODEL)


@given(model=recurrent, batch=batches(smallest=2))
def test_r3_sentences_that_share_a_row_in_training_share_no_cell(model, batch):
    subject = PyTorch(model.checkpoint)
    source, target = (torch.tensor([np.concatenate(side).tolist()]) for side in batch)
    source_segments, target_segments = (
        torch.tensor([[n for n, each in enumerate(side, 1) for _ in each]]) for side in batch
    )
    logits = subject.model(source, target, source_segments, target_segments)[0].detach()
    logits[:, subject.banned] = -torch.inf
    packed = logits.log_softmax(dim=-1).split(list(map(len, batch[1])))
    assert_all_close([each.numpy() for each in packed], subject.decode(*batch), WHOLE_MODEL)


@in_fp32
@costly
@given(model=models(zero_start=True), batch=batches(), start=tokens)
def test_r4_with_a_zero_start_the_start_token_does_not_matter(implementation, model, batch, start):
    sources, targets = batch
    subject = implementation(model.checkpoint)
    found = subject.decode(sources, [[start, *target[1:]] for target in targets])
    assert_all_close(found, subject.decode(sources, targets), 0)


@on(Packed, PackedInt8)
@costly
@given(model=recurrent, batch=batches())
def test_r5_scoring_whole_targets_equals_searching_step_by_step(implementation, model, batch):
    subject, (sources, targets) = implementation(model.checkpoint), batch
    sequences = [[*target, 5] for target in targets]
    scores = subject.runner(Lane(4, 20, 1, 1)).score(sources, sequences)
    for sequence, row, steps in zip(sequences, scores, subject.decode(*batch), strict=True):
        expected = steps[np.arange(len(steps)), sequence[1:]]
        assert_close(row[: len(steps)], expected, WHOLE_MODEL)
