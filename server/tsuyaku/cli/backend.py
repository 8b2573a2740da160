"""What `translate` and `evaluate` share: their options, and a model here or on a server."""

from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields, replace
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tsuyaku.cli.main import importing
from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.jobs.backend import Backend, resolve_languages
from tsuyaku.messages import AUTO, TranslationOptions
from tsuyaku.terminal.options import MODEL_SOURCES, DeviceOption, PrecisionOption, ThreadsOption

if TYPE_CHECKING:
    from tsuyaku.client import Client
    from tsuyaku.translator import Translator

Command = Callable[..., None]

GlossaryOption = Annotated[
    Path | None,
    Option(
        "--glossary",
        help="TBX, or CSV or TSV: source term, target term.",
        rich_help_panel="Translation",
    ),
]
EncodingOption = Annotated[
    str | None, Option("--encoding", help="Of the input.", show_default="declared, or detected")
]

_server = partial(Option, rich_help_panel="Server")


@dataclass(frozen=True, kw_only=True)
class BackendOptions:
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="[NAME=]SOURCE",
            help=f"{MODEL_SOURCES}. May be repeated.",
            show_default="Firefox's for --from and --to, else the built-in Japanese-English model",
        ),
    ] = None
    device: DeviceOption = "auto"
    precision: PrecisionOption = None
    threads: ThreadsOption = None
    memory: Annotated[
        Path | None,
        Option(
            metavar="FILE.tmx",
            help="Translations to use in place of the model's.",
            rich_help_panel="Translation",
        ),
    ] = None
    server: Annotated[
        str | None,
        _server(metavar="HOST:PORT", help="Translate there. --model names one of its models."),
    ] = None
    api_key: Annotated[str | None, _server(envvar="TSUYAKU_API_KEY", help="The server's key.")] = (
        None
    )
    tls: Annotated[bool, _server("--tls", help="Use TLS. The files below imply it.")] = False
    tls_ca: Annotated[Path | None, _server(help="Trust this authority (PEM).")] = None
    tls_certificate: Annotated[Path | None, _server(help="The client's certificate (PEM).")] = None
    tls_key: Annotated[Path | None, _server(help="Its private key (PEM).")] = None


def with_shared_options(*, without: Sequence[str]) -> Callable[[Command], Command]:
    """Gives a command a flag for each field of BackendOptions and of TranslationOptions.

    The command receives them gathered, as its parameters `backend_options` and `options`.
    """
    derived = [
        each
        for each in fields(TranslationOptions)
        if each.metadata["flag"] and each.name not in without
    ]
    backend_parameters = signature(BackendOptions).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            backend = BackendOptions(**{name: values.pop(name) for name in backend_parameters})
            options = {each.name: _value(each, values.pop(each.name)) for each in derived}
            if backend.server and backend.models:
                options["model"] = backend.models[0]
            command(**values, backend_options=backend, options=TranslationOptions(**options))

        own = signature(command).parameters
        parameters = [
            *(own[name] for name in own if name not in ("backend_options", "options")),
            *map(_parameter, derived),
            *backend_parameters.values(),
        ]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _parameter(field: Field[Any]) -> Parameter:
    option = Option(
        field.metadata["flag"],
        help=field.metadata["help"],
        show_default=field.metadata["shown_default"] or False,
        rich_help_panel="Translation",
    )
    annotation: Any = Annotated[field.type, option]
    default = False if field.type is bool else field.default
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(field: Field[Any], given: Any) -> Any:
    """A boolean's flag turns its default around."""
    return given != field.default if field.type is bool else given


def with_default_models(
    settings: BackendOptions, source: str | None, targets: Sequence[str | None]
) -> BackendOptions:
    """Where no model is named, the two languages choose. Without those, it is the built-in one."""
    named = [target for target in targets if target]
    if settings.models or settings.server or not source or source == AUTO or not named:
        return settings
    with importing():
        from tsuyaku.pipeline.default_models import default_models

    return replace(settings, models=default_models(source, named) or None)


def open_backend(settings: BackendOptions) -> "Translator | Client":
    if settings.server is None:
        with importing():
            from tsuyaku.translator import Translator

        return Translator(
            settings.models or None,
            device=settings.device,
            precision=settings.precision,
            threads=settings.threads,
            memory=settings.memory,
        )
    from tsuyaku.client import Client

    if settings.memory:
        raise InvalidRequestError("with --server, give --memory to `tsuyaku serve`")
    if settings.models and len(settings.models) > 1:
        raise InvalidRequestError("with --server, name one model, or none to let it choose")
    return Client(
        settings.server,
        api_key=settings.api_key,
        tls=settings.tls,
        ca_certificate=settings.tls_ca,
        certificate=settings.tls_certificate,
        private_key=settings.tls_key,
    )


def with_glossary(
    options: TranslationOptions, path: Path | None, backend: Backend
) -> TranslationOptions:
    """The file's columns are chosen by the languages, which only the model may know."""
    if path is None:
        return options
    from tsuyaku.files.glossary import read_glossary

    return replace(options, glossary=read_glossary(path, *resolve_languages(backend, options)))
