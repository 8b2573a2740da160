import pytest
from typer.testing import CliRunner

from tests.server.text.fakes import shouting
from tsuyaku.cli import backend
from tsuyaku.cli.main import build_app

PAIRS = (("en", "de"), ("en", "fr"))


@pytest.fixture
def run():
    def run(command, *arguments, input=None):
        return CliRunner().invoke(
            build_app(command), [command, *map(str, arguments)], input, catch_exceptions=False
        )

    return run


@pytest.fixture
def capitals(monkeypatch):
    """Commands get a model that writes in capitals. The list gains the settings of each."""
    opened = []

    def open_backend(settings):
        opened.append(settings)
        return shouting(pairs=PAIRS[:1] if settings.models is None else PAIRS)

    monkeypatch.setattr(backend, "open_backend", open_backend)
    monkeypatch.setattr("tsuyaku.pipeline.default_models.default_models", lambda *_: [])
    return opened
