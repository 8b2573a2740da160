"""Finds the command that was asked for, and turns a user's error into one line."""

import gc
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

# Each is the function of that name in the module of that name, imported only when it is run.
COMMANDS = ("translate", "serve", "models", "export", "evaluate", "verify")
ENTRY_POINT_GROUP = "tsuyaku.commands"

_VALUE_NAMES = {"str": "TEXT", "int": "N", "float": "NUMBER", "file": "PATH", "dir": "PATH"}


def build_app(requested: str | None) -> typer.Typer:
    app = typer.Typer(
        cls=_Program, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback()(_program)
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
    with importing():
        from tsuyaku.errors import TsuyakuError

        app = build_app(sys.argv[1] if len(sys.argv) > 1 else None)
    try:
        app()
    except TsuyakuError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {describe_os_error(error)}")


@contextmanager
def importing() -> Iterator[None]:
    """What imports make is never garbage. Searching it, now and at exit, would slow each start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def describe_os_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"tsuyaku {version('tsuyaku')}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Machine translation that you host yourself."""


class _Program(TyperGroup):
    """Typer's help shows Python's types, such as <bool> and <list[Path]>. This shows none."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _name_values(self, ctx)
        return super().parse_args(ctx, args)


def _name_values(command: Any, context: Any) -> None:
    for parameter in command.get_params(context):
        parameter.display_type = partial(_value_name, parameter, parameter.display_type)
    for subcommand in getattr(command, "commands", {}).values():
        _name_values(subcommand, context)


def _value_name(parameter: Any, display_type: Callable[[Any], str], ctx: Any) -> str:
    """Nothing for a flag or an argument, the choices if there are any, or else a word."""
    name = re.sub(r"^<(?:\w+\[)?| range|\]?>$", "", display_type(ctx))
    if "|" in name:
        return name
    if parameter.param_type_name == "argument" or parameter.is_flag:
        return ""
    return _VALUE_NAMES.get(name, name.upper())
