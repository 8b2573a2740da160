"""The translations that a long job has finished, on disk, so that it can resume after a kill.

A resumed job reads its input from the start and writes its output anew, but takes from here what
it would have asked the model. So it works for every format, and after the input has been edited.
"""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock

from pydantic import TypeAdapter

from tsuyaku.errors import TsuyakuError
from tsuyaku.files.jobs.backend import Backend
from tsuyaku.messages import Translation, TranslationOptions

_TRANSLATION = TypeAdapter(Translation)
# Keys are hashes, so each new text changes another page of the index: small pages write less.
_SETUP = """
    PRAGMA page_size = 1024;
    PRAGMA cache_size = 16000;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 32000;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS translations (key BLOB PRIMARY KEY, translation BLOB);
    CREATE TABLE IF NOT EXISTS probes (options BLOB PRIMARY KEY, text TEXT);
    COMMIT;
"""


class Journal:
    """An SQLite table from a hash of the text, the options and the model to the translation."""

    def __init__(self, path: Path, backend: Backend) -> None:
        self.path = path
        self._backend = backend
        self._salts: dict[bytes, bytes] = {}  # for each set of options
        self._lock = Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # it holds the user's text
        self._connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
        with self._transaction() as database:
            database.executescript(_SETUP)

    def find(self, texts: Sequence[str], options: TranslationOptions) -> dict[str, Translation]:
        keys = self._keys(texts, options)
        query = "SELECT translation FROM translations WHERE key = ?"
        with self._transaction() as database:
            rows = [database.execute(query, [key]).fetchone() for key in keys]
        return {
            text: _TRANSLATION.validate_json(row[0])
            for text, row in zip(texts, rows, strict=True)
            if row
        }

    def add(
        self, texts: Sequence[str], options: TranslationOptions, records: Iterable[bytes]
    ) -> None:
        """Each record is `encode` of a text's translation."""
        rows = zip(self._keys(texts, options), records, strict=True)
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO translations VALUES (?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _keys(self, texts: Sequence[str], options: TranslationOptions) -> list[bytes]:
        if not texts:
            return []
        options_key = _digest(json.dumps(vars(options), sort_keys=True, default=dict))
        if options_key not in self._salts:
            self._salts[options_key] = self._identify_model(options_key, texts, options)
        return [_digest(text, self._salts[options_key]) for text in texts]

    def _identify_model(
        self, options_key: bytes, texts: Sequence[str], options: TranslationOptions
    ) -> bytes:
        """A name does not identify a model: it may be retrained, or replaced on the server.

        What it makes of one text does, by its score. Each run asks about the same text.
        """
        with self._transaction() as database:
            probe = json.dumps(_choose_probe(texts))
            database.execute("INSERT OR IGNORE INTO probes VALUES (?, ?)", [options_key, probe])
            query = "SELECT text FROM probes WHERE options = ?"
            [probe] = database.execute(query, [options_key]).fetchone()
        plain = replace(options, format="text")
        [answer] = self._backend.submit([json.loads(probe)], plain).result()
        names = [model.name for model in self._backend.list_models()]
        return _digest(f"{names} {answer.text} {answer.score:.3f}", options_key)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            is_locked = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            problem = "another job is writing the same output" if is_locked else error
            raise TsuyakuError(f"{self.path}: {problem}") from error


def encode(translation: Translation) -> bytes:
    return _TRANSLATION.dump_json(translation, exclude_defaults=True)


def _choose_probe(texts: Sequence[str]) -> str:
    """Words of the job's own, which will reach the model: no markup, and not too many."""
    words = re.findall(r"[^\W\d_]+", max((text[:1000] for text in texts), key=len))
    return " ".join(words)[:100]


def _digest(text: str, salt: bytes = b"") -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16, salt=salt).digest()
