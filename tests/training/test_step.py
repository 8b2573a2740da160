from collections import Counter
from itertools import islice, takewhile

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.support.models import END, FAMILIES, START, random_sources, tiny_checkpoint
from tsuyaku_training.data.batches import Batcher, Position
from tsuyaku_training.data.dataset import Dataset, write_dataset
from tsuyaku_training.loop.learner import Objective
from tsuyaku_training.model.dropout import Dropout, DropoutRates
from tsuyaku_training.model.loss import IGNORED
from tsuyaku_training.model.transformer import Transformer

CPU = torch.device("cpu")
SIZES = (5000, 700)


@pytest.fixture(scope="module")
def batcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    draws = [zip(random_sources(n, 0), random_sources(n, 1), strict=True) for n in SIZES]
    write_dataset([(draw, Counter()) for draw in draws], folder)
    return Batcher(Dataset(folder), START, seed=1)


def epoch(batcher, number):
    rows = batcher.rows(Position(number))
    return list(takewhile(lambda row: row.next_position.epoch == number, rows))


def test_each_epoch_has_every_pair_of_its_draw_once_in_a_new_order(batcher):
    first, second, third = ([p for row in epoch(batcher, n) for p in row.pairs] for n in range(3))
    assert sorted(first) == sorted(third) == list(range(SIZES[0]))
    assert sorted(second) == list(range(SIZES[0], sum(SIZES)))
    assert abs(np.corrcoef(first, third)[0, 1]) < 0.1


def test_rows_are_nearly_full(batcher):
    batch = batcher.batch(epoch(batcher, 0), CPU)
    assert (batch.labels == END).sum() == SIZES[0]
    assert (batch.labels != IGNORED).float().mean() > 0.92


def test_rows_go_on_from_any_position(batcher):
    rows = list(islice(batcher.rows(Position()), 1400))
    pool_ends = [i for i, row in enumerate(rows[1:]) if row.next_position.row == 1]
    assert len(pool_ends) >= 4
    for index in [3, *pool_ends]:
        assert (
            list(islice(batcher.rows(rows[index].next_position), 3)) == rows[index + 1 : index + 4]
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_packed_batch_has_the_loss_and_gradients_of_its_pairs_one_by_one(batcher, family):
    model = Transformer.from_checkpoint(tiny_checkpoint(**FAMILIES[family])).double()
    rows = list(islice(batcher.rows(Position()), 4))
    packed = Objective(model, smoothing=0.1)(batcher.batch(rows, CPU))
    alone = 0
    for pair in (pair for row in rows for pair in row.pairs):
        source, labels = (torch.tensor(ids.tolist()) for ids in batcher.dataset[pair])
        logits = model(source[None], torch.tensor([[START, *labels[:-1]]]))[0]
        alone += functional.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")
    torch.testing.assert_close(packed, alone)
    gradients = [torch.autograd.grad(loss, list(model.parameters())) for loss in (packed, alone)]
    torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-5)


def test_bf16_gives_nearly_the_gradients_of_fp32(batcher):
    model = Transformer.from_checkpoint(tiny_checkpoint(logits_bias=True))
    batch, gradients = batcher.batch(epoch(batcher, 1)[:20], CPU), []
    for bf16 in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            loss = Objective(model, smoothing=0.1)(batch)
        parts = torch.autograd.grad(loss, list(model.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert 0 < (gradients[0] - gradients[1]).norm() < 0.05 * gradients[0].norm()


def test_a_layer_compiles_as_one_graph():
    model = Transformer.from_checkpoint(tiny_checkpoint(), DropoutRates(0.1, 0.1, 0.1)).train()
    layer, x, outputs = model.decoder.layers[0], torch.randn(2, 5, 32), []
    for run in (layer, torch.compile(layer, fullgraph=True, backend="eager")):
        torch.manual_seed(0)
        outputs.append(run(x, None, x))
    torch.testing.assert_close(*outputs)


def test_dropout_keeps_the_mean_and_drops_elements_independently():
    torch.manual_seed(0)
    output = Dropout(0.3)(torch.ones(4, 500, 64)).flatten(0, 1)
    assert output.mean() == pytest.approx(1, abs=0.01)
    assert (output == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert (torch.corrcoef(output.T) - torch.eye(64)).abs().max() < 0.1
