import random

import numpy as np
import pytest
import torch

from tests.export.huggingface_models import write_marian
from tsuyaku_export.errors import ModelError
from tsuyaku_export.importers import read_source
from tsuyaku_export.importers.weights import index_weights


@pytest.fixture(params=["zip", "legacy"])
def save(request, tmp_path):
    def save(content):
        zipped = request.param == "zip"
        torch.save(content, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
        return tmp_path / "pytorch_model.bin"

    return save


def test_views_and_types_are_read_as_torch_reads_them(tmp_path, save):
    matrix = torch.randn(6, 10)
    tensors = {
        "whole": matrix,
        "shared": matrix,
        "transposed": matrix.T,
        "slice": matrix[2:5, 1::3],
        "parameter": torch.nn.Parameter(torch.randn(3)),
        "scalar": torch.tensor(2.5),
        **{str(dtype): matrix.to(dtype) for dtype in (torch.half, torch.bfloat16, torch.double)},
    }
    save(tensors)
    found = index_weights(tmp_path)
    assert found.keys() == tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(found[name].read(), tensor.detach().float().numpy())


class OpensAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_never_runs_code(tmp_path, save):
    save({"weight": OpensAFile(tmp_path / "ran")})
    with pytest.raises(ModelError, match=r"holds code.*open"):
        index_weights(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_truncated_file_is_refused(tmp_path, save):
    path = save({"first": torch.ones(50), "second": torch.ones(4, 4)})
    whole = path.read_bytes()
    for size in [0, len(whole) - 1, *random.Random(0).sample(range(len(whole)), 30)]:
        path.write_bytes(whole[:size])
        with pytest.raises(ModelError, match=r"pytorch_model\.bin"):
            index_weights(tmp_path)


def test_a_training_state_is_not_taken_for_weights(tmp_path, save):
    save({"model": {"weight": torch.ones(2)}, "step": 3})
    with pytest.raises(ModelError, match="its entry 'model' is no tensor"):
        index_weights(tmp_path)


def test_sharded_bfloat16_weights_load_as_the_whole(tmp_path):
    folder = tmp_path / "model"
    reference = write_marian(folder).bfloat16()
    expected = dict(read_source(folder).weights)
    (folder / "model.safetensors").unlink()
    reference.save_pretrained(folder, max_shard_size="10KB")
    sharded = read_source(folder).weights
    for name, weight in expected.items():
        np.testing.assert_allclose(sharded[name], weight, rtol=2**-8)
