"""A translation memory: people's translations, which are used in place of the model's."""

import hashlib
import json
import os
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tsuyaku.text.languages import base_language, same_language, standard_tag

_SETUP = """
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    CREATE TABLE units (id INTEGER PRIMARY KEY, variants TEXT);
    CREATE TABLE texts (key BLOB, unit INTEGER);
"""
_FIND = "SELECT variants FROM texts JOIN units ON id = unit WHERE key = ? ORDER BY unit DESC"


@dataclass(frozen=True)
class TranslationMemory:
    """An SQLite file, so that its size costs no memory and workers can share it."""

    path: Path

    def find(self, text: str, source: str, target: str) -> str | None:
        """The latest translation of just that text. One for the target's own region comes first."""
        rows = _connect(self.path, os.getpid()).execute(_FIND, [_key(text)]).fetchall()
        found = []
        for variants in (json.loads(row) for (row,) in rows):
            languages = (base_language(tag) for tag, each in variants if _key(each) == _key(text))
            if base_language(source) in languages:
                found += [(tag, each) for tag, each in variants if same_language(tag, target)]
        found.sort(key=lambda variant: standard_tag(variant[0]) != standard_tag(target))
        return found[0][1] if found else None


def write_memory(path: Path, units: Iterable[Sequence[tuple[str, str]]]) -> int:
    """Each unit has languages' tags with their texts. Returns how many have two or more."""
    count = 0
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SETUP)
        for unit in units:
            if len(variants := [(tag, text.strip()) for tag, text in unit if text.strip()]) > 1:
                count += 1
                database.execute("INSERT INTO units VALUES (?, ?)", [count, json.dumps(variants)])
                keys = [(_key(text), count) for _, text in variants]
                database.executemany("INSERT INTO texts VALUES (?, ?)", keys)
        database.execute("CREATE INDEX by_key ON texts (key)")
    return count


def _key(text: str) -> bytes:
    plain = unicodedata.normalize("NFC", " ".join(text.split()))
    return hashlib.blake2b(plain.encode(errors="surrogatepass"), digest_size=12).digest()


@lru_cache(maxsize=8)
def _connect(path: Path, process_id: int) -> sqlite3.Connection:
    """A connection must not cross a fork."""
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
