"""Finds the command that was asked for, and turns a user's error into one line."""

import sys
from importlib import import_module

import typer

from tsuyaku.errors import TsuyakuError

# Each is the function of that name in the module of that name, imported only when it is run.
COMMANDS = ("translate", "serve", "export", "evaluate", "verify")
ENTRY_POINT_GROUP = "tsuyaku.commands"


def build_app(requested: str | None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Machine translation that you host yourself.")(lambda: None)
    for name in [requested] if requested in COMMANDS else COMMANDS:
        app.command(name)(getattr(import_module(f"tsuyaku.cli.{name}"), name))
    if requested not in COMMANDS:
        from importlib.metadata import entry_points

        for entry_point in entry_points(group=ENTRY_POINT_GROUP):
            command = entry_point.load()
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=entry_point.name)
            else:
                app.command(entry_point.name)(command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)()
    except TsuyakuError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
