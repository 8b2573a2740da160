import pytest
import torch
from hypothesis import Phase, settings

# For planted faults: any failure will do, so none is shrunk or explained.
settings.register_profile(
    "unshrunk",
    settings.get_profile("quick"),
    phases=[Phase.explicit, Phase.generate],
    report_multiple_bugs=False,
)


@pytest.fixture(scope="package", autouse=True)
def _one_thread():
    """On tensors this small, more threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
