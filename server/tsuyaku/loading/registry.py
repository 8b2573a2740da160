"""Mozilla's registry of Firefox's models: what it lists, and which model of a pair is the best."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urljoin, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from tsuyaku.errors import ModelError
from tsuyaku.loading.cache import cache_folder
from tsuyaku.loading.downloads import UnreachableError, read_url
from tsuyaku.text.languages import standard_tag
from tsuyaku_export.atomic import atomic_file
from tsuyaku_export.errors import describe_invalid

MOZILLA_REGISTRY = (
    "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data"
    "/db/models.json"
)
MAX_REGISTRY_BYTES = 2**25
TEST_SET = "flores200-plus"
METRICS_BY_TRUST = ("comet22", "chrf", "bleu")
ARCHITECTURES_BY_QUALITY = ("tiny", "base-memory", "base")

# A code becomes part of a folder's name. Nothing else from the registry ever does.
LanguageCode = Annotated[str, Field(pattern=r"^[A-Za-z]{2,8}([_-][A-Za-z0-9]{2,8}){0,2}$")]


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class RemoteFile(_Record):
    path: str


class RemoteModelFile(RemoteFile):
    uncompressed_size: int = Field(gt=0, lt=2**32)
    uncompressed_hash: str = Field(pattern="^[0-9a-f]{64}$")


class RemoteFiles(_Record):
    model: RemoteModelFile
    vocab: RemoteFile | None = None
    src_vocab: RemoteFile | None = None
    trg_vocab: RemoteFile | None = None

    @model_validator(mode="after")
    def _check_vocabularies(self) -> Self:
        if not (self.vocab or (self.src_vocab and self.trg_vocab)):
            raise ValueError("it has no vocabulary")
        return self

    @property
    def vocabularies(self) -> dict[str, RemoteFile]:
        """By the first word of each one's usual name."""
        if self.src_vocab and self.trg_vocab:
            return {"srcvocab": self.src_vocab, "trgvocab": self.trg_vocab}
        assert self.vocab is not None
        return {"vocab": self.vocab}


class RegistryEntry(_Record):
    source_language: LanguageCode
    target_language: LanguageCode
    architecture: str | None = None
    release_status: str | None = None
    files: RemoteFiles
    metrics: dict[str, dict[str, float | None]] | None = None

    @property
    def languages(self) -> tuple[str, str]:
        return standard_tag(self.source_language), standard_tag(self.target_language)

    @property
    def pair(self) -> str:
        return "-".join(self.languages)

    @property
    def is_released(self) -> bool:
        return (self.release_status or "").startswith("Release")

    def score(self, metric: str) -> float | None:
        """As Mozilla measured it."""
        return (self.metrics or {}).get(TEST_SET, {}).get(metric)


class _Listing(_Record):
    base_url: str
    models: dict[str, list[Any]]


class Registry:
    def __init__(self, content: bytes) -> None:
        try:
            listing = _Listing.model_validate(json.loads(content))
        except (ValueError, RecursionError) as error:
            # A network's login page answers in place of any address, so this counts as offline.
            reason = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise UnreachableError(f"{registry_url()} is no registry of models: {reason}") from None
        self._base_url = urljoin(registry_url(), listing.base_url.rstrip("/") + "/")
        by_pair: dict[str, list[RegistryEntry]] = {}
        for fields in (each for entries in listing.models.values() for each in entries):
            with suppress(ValidationError):  # one unusable entry must not hide the others
                entry = RegistryEntry.model_validate(fields)
                by_pair.setdefault(entry.pair, []).append(entry)
        self.best = {pair: _best(entries) for pair, entries in sorted(by_pair.items())}
        self.released = {pair: entry for pair, entry in self.best.items() if entry.is_released}

    def url_of(self, file: RemoteFile) -> str:
        url = self._base_url + quote(file.path)
        if urlsplit(url).scheme not in ("https", "http", urlsplit(registry_url()).scheme):
            raise ModelError(f"the registry points at {url!r:.200}, which is not on the web")
        return url


def registry_url() -> str:
    chosen = os.environ.get("TSUYAKU_REGISTRY") or MOZILLA_REGISTRY
    is_url = urlsplit(chosen).scheme in ("https", "http", "file")
    return chosen if is_url else Path(chosen).expanduser().resolve().as_uri()


def firefox_cache() -> Path:
    return cache_folder() / "firefox"


def saved_registry() -> Registry | None:
    """As it was last read, which needs no network."""
    with suppress(OSError, ModelError):
        return Registry((firefox_cache() / "models.json").read_bytes())
    return None


def current_registry() -> Registry:
    content = read_url(registry_url(), MAX_REGISTRY_BYTES)
    registry = Registry(content)
    with suppress(OSError):  # the cache may be read-only
        firefox_cache().mkdir(parents=True, exist_ok=True)
        with atomic_file(firefox_cache() / "models.json") as draft:
            draft.write_bytes(content)
    return registry


def _best(entries: list[RegistryEntry]) -> RegistryEntry:
    """A released one, by the most trusted score that all of those have, or else by its size."""
    entries = [entry for entry in entries if entry.is_released] or entries
    for metric in METRICS_BY_TRUST:
        if all(entry.score(metric) is not None for entry in entries):
            return max(entries, key=lambda entry: entry.score(metric) or 0)
    ranks = {name: rank for rank, name in enumerate(ARCHITECTURES_BY_QUALITY)}
    return max(entries, key=lambda entry: ranks.get(entry.architecture or "", -1))
