"""The server's settings. Each is an option of `tsuyaku serve` and a TSUYAKU_* variable."""

import os
import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tsuyaku.errors import TsuyakuError
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE
from tsuyaku_export.errors import describe_invalid

PREFIX = "TSUYAKU_"


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


CommaSeparated = BeforeValidator(_split_commas)
Port = Annotated[int, Field(ge=0, le=65535)]
Limit = Annotated[int, Field(gt=0, lt=2**31)]


class Section(BaseSettings):
    """Settings that `--help` lists together. A field's docstring is its help."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX, frozen=True, use_attribute_docstrings=True, defer_build=True
    )


class Models(Section):
    model: Annotated[list[Annotated[str, Field(min_length=1)]], NoDecode, CommaSeparated] = []
    """A model, NAME=MODEL, or a folder of models; repeatable. Default: the built-in model."""
    device: str = "auto"
    """auto, cpu, cuda, or given GPUs such as cuda:0,1."""
    precision: str | None = None
    """int8, fp32, fp16 or bf16. Default: the bundle's own, or the fastest for the device."""
    threads: PositiveInt | None = None
    """CPU threads, shared by all models and workers. Default: as many as the CPU limit allows."""
    workers: int | None = Field(None, ge=1, le=256)
    """Processes that each hold the models. Default: chosen from the threads and the models."""
    max_model_memory_bytes: PositiveInt | None = None
    """For the open models of all workers. Default: half of the memory."""
    glossary: FilePath | None = None
    """Terms for every request, in CSV, TSV or TBX. A request's own win. SIGHUP reads it again."""
    memory: FilePath | None = None
    """A TMX file whose translations are used in place of the model's. SIGHUP reads it again."""

    @field_validator("model", mode="before")
    @classmethod
    def _allow_empty_variable(cls, value: Any) -> Any:
        return value or []  # as in an image with no model baked in


class Network(Section):
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on; 0.0.0.0 or :: for all."""
    port: Port = 50051
    """The gRPC port. Here and below, 0 takes a free port and logs it."""
    http_port: Port | None = None
    """Also serve HTTP: the web page, other engines' APIs, /health and /metrics."""
    health_port: Port | None = None
    """Also serve gRPC health alone, with no TLS or key, for probes."""
    metrics_port: Port | None = None
    """Also serve /metrics alone, with no TLS or key, for scrapes."""
    max_connection_age_seconds: int = Field(300, gt=0, le=10**6)
    """Ask a gRPC client to reconnect after this long, so that new replicas get traffic."""
    drain_seconds: NonNegativeFloat = 60
    """How long accepted requests may take to finish after SIGTERM."""


class Security(Section):
    api_key: Annotated[list[SecretStr], NoDecode, CommaSeparated] = []
    """A key that callers must present; repeatable. Prefer the variable: `ps` shows options."""
    keys: FilePath | None = None
    """A TOML file of named keys, each perhaps with a rate. SIGHUP reads it again."""
    tls_certificate: FilePath | None = None
    """The server's certificate chain (PEM). Turns TLS on for gRPC and HTTP."""
    tls_key: FilePath | None = None
    """The certificate's private key (PEM)."""
    tls_client_ca: FilePath | None = None
    """Accept only clients with a certificate from this authority (PEM)."""
    cors_origin: Annotated[list[str], NoDecode, CommaSeparated] = []
    """An origin whose pages may call the HTTP API, such as https://example.org; repeatable."""

    @property
    def needs_key(self) -> bool:
        return bool(self.api_key or self.keys)

    @field_validator("cors_origin")
    @classmethod
    def _check_origins(cls, origins: list[str]) -> list[str]:
        """Browsers send an origin in lower case, with no path and no default port."""
        origins = [origin.lower().removesuffix("/") for origin in origins]
        if not all(re.fullmatch(r"\*|[\w+.-]+://[^/\s*]+", origin) for origin in origins):
            raise ValueError("an origin is a scheme and a host, such as https://example.org, or *")
        return [re.sub(r"^(http:.*):80$|^(https:.*):443$", r"\1\2", each) for each in origins]

    @field_validator("api_key")
    @classmethod
    def _check_keys(cls, keys: list[SecretStr]) -> list[SecretStr]:
        for key in map(SecretStr.get_secret_value, keys):
            if not (key and key.isascii() and key.isprintable() and " " not in key):
                raise ValueError("a key is one or more printable ASCII characters, with no space")
        return keys

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("--tls-certificate and --tls-key go together")
        if self.tls_client_ca and not self.tls_certificate:
            raise ValueError("--tls-client-ca needs --tls-certificate and --tls-key")
        return self


class Limits(Section):
    max_message_bytes: Limit = 16 * 2**20
    """The size of a gRPC message or an HTTP body."""
    max_texts: Limit = 10_000
    """Texts in a request."""
    max_characters: Limit = 1_000_000
    """Characters in a request, its glossary included, or in a document's text."""
    max_response_characters: Limit = 16_000_000
    """Characters that a response could have, with its alternatives and glossary terms."""
    max_beam_size: int = Field(MAX_BEAM_SIZE, ge=1, le=MAX_BEAM_SIZE)
    """The beam size of any search."""
    max_alternatives: NonNegativeInt = MAX_BEAM_SIZE - 1
    """Alternatives for each text."""
    max_glossary_terms: NonNegativeInt = 10_000
    """Entries in a request's glossary."""
    max_markup_depth: Limit = 256
    """How deep the elements of HTML or XML may nest."""
    max_unpacked_bytes: Limit = 128 * 2**20
    """The size of a zipped document, such as DOCX, once unpacked."""
    max_document_parts: Limit = 5000
    """Files in a zipped document."""
    max_document_memory_bytes: Limit = 2**30
    """The memory of the process that reads one document."""
    max_open_documents: Limit = 4
    """Documents being translated at once. More wait in the queue."""
    max_connections: Limit = 4096
    """Connections to each port; fewer if the limit on open files is low."""
    max_transfer_seconds: PositiveFloat = 120
    """The time for a request to arrive, or for an HTTP response to be read."""
    max_streams: Limit = 128
    """Streams open at once."""
    max_queued_requests: Limit = 1024
    """Requests accepted and not yet answered."""
    max_queued_characters: Limit = 4_000_000
    """Characters accepted and not yet answered."""


class Observability(Section):
    log_level: Literal["info", "warning", "error"] = "info"
    """info logs the life cycle and each request; the others, only what goes wrong."""
    otlp_endpoint: str | None = None
    """Send traces to this OpenTelemetry collector, such as http://localhost:4317."""


SECTIONS = (Models, Network, Security, Limits, Observability)


class ServerSettings(Observability, Limits, Security, Network, Models):
    @classmethod
    def read(cls, **options: Any) -> Self:
        """The options, over the environment, over the defaults."""
        known = [name.upper() for name in cls.model_fields]
        for variable in os.environ:
            name = variable.removeprefix(PREFIX)
            # Ignoring TSUYAKU_API_KEYS, say, would leave the server open.
            if name != variable and name not in known:
                longer = [each for each in known if each.startswith(name)]
                for meant in get_close_matches(name, known, n=1, cutoff=0.85) or longer:
                    raise TsuyakuError(f"{variable} is no setting: did you mean {PREFIX}{meant}?")
        try:
            return cls(**options)
        except ValidationError as error:
            raise TsuyakuError(describe_invalid(error)) from None
