"""Who may call: each key's name, and how many characters it may send."""

import hashlib
import time
import tomllib
from collections import Counter
from math import ceil
from typing import Annotated

from grpc import StatusCode
from pydantic import BaseModel, Field, PositiveInt, TypeAdapter, ValidationError

from tsuyaku.errors import TsuyakuError
from tsuyaku.service.settings import ServerSettings
from tsuyaku.service.statuses import CallError
from tsuyaku_export.errors import describe_invalid

UNNAMED = "default"  # stands for the keys of --api-key, and for callers of a server with no keys
RATE_LIMIT = "characters_per_minute"


class NamedKey(BaseModel, extra="forbid", hide_input_in_errors=True, defer_build=True):
    key: str = Field(pattern=r"^[!-~]+$")
    characters_per_minute: PositiveInt | None = None


KeyName = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


class Keys:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.characters: Counter[str] = Counter()  # by name, since the server started
        self._paid_until: dict[str, float] = {}  # when each name will have its whole rate again
        self.reload()

    def reload(self) -> None:
        """Changes nothing if the file is wrong."""
        named = self._read_file()
        names = {_digest(key.get_secret_value()): UNNAMED for key in self._settings.api_key}
        for name, entry in named.items():
            if (other := names.setdefault(_digest(entry.key), name)) != name:
                raise TsuyakuError(f"{self._settings.keys}: {other} and {name} have the same key")
        self._names = names
        self._rates = {name: each.characters_per_minute for name, each in named.items()}

    def name_of(self, key: str) -> str:
        """Keys are looked up by their hashes, so the time taken says nothing about them."""
        if not self._settings.needs_key:
            return UNNAMED
        if (name := self._names.get(_digest(key.strip()))) is None:
            problem = "the API key is wrong" if key else "this server needs an API key"
            message = f'{problem}: send it as "authorization: Bearer KEY"'
            raise CallError(StatusCode.UNAUTHENTICATED, message)
        return name

    def check_rate(self, name: str) -> None:
        """A name may be a minute's worth ahead of its rate. So any one request can pass."""
        if name != UNNAMED and name not in self._rates:  # its stream has outlasted it
            raise CallError(StatusCode.UNAUTHENTICATED, "the API key has been withdrawn")
        wait = self._paid_until.get(name, 0) - time.monotonic() - 60
        if (rate := self._rates.get(name)) and wait > 0:
            message = f"this key has used its {rate:,} characters a minute: wait {ceil(wait)} s"
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, message, (RATE_LIMIT, rate), ceil(wait))

    def charge(self, name: str, characters: int) -> None:
        self.characters[name] += characters
        if rate := self._rates.get(name):
            start = max(self._paid_until.get(name, 0), time.monotonic())
            self._paid_until[name] = start + 60 * characters / rate

    def _read_file(self) -> dict[str, NamedKey]:
        if not (path := self._settings.keys):
            return {}
        try:
            content = tomllib.loads(path.read_text("utf-8-sig"))
            return TypeAdapter(dict[KeyName, NamedKey]).validate_python(content)
        except ValidationError as error:
            raise TsuyakuError(f"{path}: {describe_invalid(error)}") from None
        except (OSError, ValueError) as error:
            raise TsuyakuError(f"{path} cannot be read as TOML in UTF-8: {error}") from None


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()
