from contextlib import ExitStack
from functools import partial

import pytest

from tests.server.service.harness import open_holding, serving
from tests.server.service.real_servers import save_terse_model


@pytest.fixture(scope="session")
def terse_model(tmp_path_factory):
    return save_terse_model(tmp_path_factory.mktemp("models") / "terse")


@pytest.fixture(scope="session")
def load(tiny_model):
    return partial(open_holding, tiny_model)


@pytest.fixture(scope="module")
def server(load):
    with serving(load) as local:
        yield local


@pytest.fixture
def start(load):
    """Starts a server of the test's own, with given loaders or settings."""

    def start(*loaders, **settings):
        default = [] if "model" in settings else [load]
        return stack.enter_context(serving(*loaders or default, **settings))

    with ExitStack() as stack:
        yield start
