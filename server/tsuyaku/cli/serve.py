"""`tsuyaku serve`. Its options are made from the server's settings, so each is defined once."""

import os
import signal
from inspect import Parameter, Signature
from typing import Annotated, Any, get_origin

import typer

from tsuyaku.service.settings import SECTIONS, Section, ServerSettings


def serve(**options: str | list[str] | None) -> None:
    """Serve models over gRPC, and optionally HTTP. SIGHUP reloads them and SIGTERM drains.

    Each option is also a variable: --http-port is TSUYAKU_HTTP_PORT. Lists take commas.
    """
    given = {name: value for name, value in options.items() if value is not None}
    settings = ServerSettings.read(**given)
    # Until the server has its own handlers. A container's first process has no default ones.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    from tsuyaku.service.lifecycle import run_server

    run_server(settings)


def _parameter(section: type[Section], name: str) -> Parameter:
    """An option that passes its text on, for the settings to parse and check."""
    field = section.model_fields[name]
    option = typer.Option(
        help=field.description,
        metavar="VALUE",
        show_default=str(field.default) if field.default else False,
        rich_help_panel=section.__name__,
    )
    kind: Any = list[str] if get_origin(field.annotation) is list else str
    annotation: Any = Annotated[kind | None, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


serve.__signature__ = Signature(  # type: ignore[attr-defined]
    [_parameter(section, name) for section in SECTIONS for name in section.model_fields]
)
