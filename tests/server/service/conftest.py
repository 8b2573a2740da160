from contextlib import ExitStack
from functools import partial

import pytest

from tests.server.service.harness import ScriptedTranslator, serving


@pytest.fixture(scope="session")
def load(tiny_model):
    return partial(ScriptedTranslator, tiny_model, threads=1)


@pytest.fixture(scope="module")
def server(load):
    with serving(load) as local:
        yield local


@pytest.fixture
def start(load):
    """Starts a server of the test's own, with given loaders or settings."""
    with ExitStack() as stack:
        yield lambda *loaders, **more: stack.enter_context(serving(*loaders or [load], **more))
