"""The translations that a long job has finished, on disk, so that it can resume after a kill.

A resumed job reads its input from the start and writes its output anew, but takes from here what
it would have asked the model. So it works for every format, and after the input has been edited.
"""

import hashlib
import json
import logging
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter

from tsuyaku.errors import TsuyakuError
from tsuyaku.messages import ModelInfo, Translation, TranslationOptions

MIN_FREE_BYTES = 64 * 2**20  # that a journal leaves to the output, besides its own size

_TRANSLATION = TypeAdapter(Translation)
# Keys are hashes, so each new text changes another page of the index: small pages write less.
# A row with no translation is a text that is under way on a cluster.
_SETUP = """
    PRAGMA page_size = 1024;
    PRAGMA cache_size = 16000;
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA wal_autocheckpoint = 32000;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS translations (key BLOB PRIMARY KEY, translation BLOB);
    DELETE FROM translations WHERE translation IS NULL;
    COMMIT;
"""

logger = logging.getLogger(__name__)


class Journal:
    """An SQLite table from a hash of the text, the options and the models to the translation.

    If it is damaged, or the disk is nearly full, it removes itself and the job goes on without it.
    """

    def __init__(self, path: Path, models: Sequence[ModelInfo]) -> None:
        self._path = path
        self._models = [(model.name, model.version, model.precision) for model in models]
        self._database = sqlite3.connect(":memory:")  # until the file opens
        self.is_kept = True
        with self._transaction():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)  # it holds the user's text
            self._database = sqlite3.connect(path, timeout=0)
            self._database.executescript(_SETUP)

    def find(self, texts: Sequence[str], options: TranslationOptions) -> dict[str, Translation]:
        query = "SELECT translation FROM translations WHERE key = ? AND translation IS NOT NULL"
        found = {}
        with self._transaction():
            for text, key in zip(texts, self._keys(texts, options), strict=True):
                if row := self._database.execute(query, [key]).fetchone():
                    found[text] = decode(row[0])
        return found

    def add(
        self, texts: Sequence[str], options: TranslationOptions, translations: Sequence[Translation]
    ) -> bool:
        """Returns whether they were written."""
        with self._transaction():
            if shutil.disk_usage(self._path).free < MIN_FREE_BYTES + self._path.stat().st_size:
                raise OSError("the disk is nearly full")
            rows = zip(self._keys(texts, options), map(encode, translations), strict=True)
            self._database.executemany("INSERT OR REPLACE INTO translations VALUES (?, ?)", rows)
        return self.is_kept

    def claim(self, texts: Sequence[str], options: TranslationOptions) -> list[str]:
        """Those that are neither translated nor claimed yet."""
        insert, claimed = "INSERT OR IGNORE INTO translations VALUES (?, NULL)", []
        with self._transaction():
            for text, key in zip(texts, self._keys(texts, options), strict=True):
                claimed += [text] * self._database.execute(insert, [key]).rowcount
        return claimed

    def close(self, *, remove: bool) -> None:
        self._database.close()
        for suffix in ("", "-wal") if remove else ():
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()

    def _keys(self, texts: Sequence[str], options: TranslationOptions) -> list[bytes]:
        salt = _digest(json.dumps([self._models, vars(options)], sort_keys=True, default=dict))
        return [_digest(text, salt) for text in texts]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Once the journal is given up, each block fails at its first use of it, in silence."""
        try:
            yield
            self._database.commit()
        except (sqlite3.Error, OSError, ValueError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise TsuyakuError(
                    f"{self._path}: another job is writing the same output"
                ) from None
            if self.is_kept:
                logger.warning(
                    "Going on without %s, so a kill starts afresh: %s", self._path, error
                )
                self.is_kept = False
                self.close(remove=True)


def encode(translation: Translation) -> bytes:
    """In ASCII, by Python's own JSON, since no other takes a lone surrogate."""
    return json.dumps(_TRANSLATION.dump_python(translation, exclude_defaults=True)).encode()


def decode(record: bytes) -> Translation:
    return _TRANSLATION.validate_python(json.loads(record))


def _digest(text: str, salt: bytes = b"") -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16, salt=salt).digest()
