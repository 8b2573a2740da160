import pytest
import torch

from tests.training.task import RECIPE, pairs, write_tsv


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    """Here and in child processes: more would change the rounding, and slow tiny steps."""
    threads = torch.get_num_threads()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        torch.set_num_threads(1)
        yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="package")
def recipe_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    write_tsv(folder / "train.tsv", pairs(1500, seed=0))
    write_tsv(folder / "validation.tsv", pairs(12, seed=1))
    (folder / "recipe.toml").write_text(RECIPE)
    return folder / "recipe.toml"
