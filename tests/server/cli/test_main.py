import re
from importlib.metadata import version

import pytest
from typer.main import get_command

from tsuyaku.cli.main import build_app


def command_lines(command, words=()):
    yield words
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_lines(subcommand, (*words, name))


def test_the_version(run):
    assert run("--version").stdout == f"tsuyaku {version('tsuyaku')}\n"


@pytest.mark.parametrize("words", list(command_lines(get_command(build_app(None)))), ids=" ".join)
def test_help_shows_no_python_types(run, words):
    text = run(*words, "--help").stdout
    assert "--help" in text and not re.search(r"<(bool|list|str|int|float|path|tuple)", text)
