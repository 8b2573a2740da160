import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.models import tiny_checkpoint
from tsuyaku.errors import ModelError
from tsuyaku.loading.model import open_model
from tsuyaku.loading.placement import choose_target
from tsuyaku.loading.publishing import publish_bundle

# Examples cost what their model does, so no clock judges them.
UNTIMED = settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.register_profile("quick", UNTIMED, max_examples=25, derandomize=True, database=None)
settings.register_profile("thorough", UNTIMED, max_examples=500, derandomize=False)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a missing GPU excuses a test."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TSUYAKU_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TSUYAKU_REGISTRY", str(tmp_path_factory.mktemp("registry") / "absent.json"))
        yield


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A bundle with random weights, English to German."""
    folder = tmp_path_factory.mktemp("models") / "tiny"
    publish_bundle(tiny_checkpoint(), choose_target("cpu", "int8"), folder)
    return folder


@pytest.fixture(scope="session")
def t5_small(_own_cache):
    name = "google-t5/t5-small"
    try:
        open_model(name, device="cpu").engine.close()
    except ModelError as error:
        if "hub did not supply" not in str(error):
            raise
        pytest.skip(str(error))
    return name


@pytest.fixture(scope="session")
def corpora():
    if not (folder := os.environ.get("TSUYAKU_TEST_DATA")):
        pytest.skip("TSUYAKU_TEST_DATA names no folder of corpora")
    return Path(folder)
