"""Turns a TMX file into a translation memory in the cache, once."""

import hashlib
from pathlib import Path

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.decoding import naming_errors
from tsuyaku.files.tmx import read_tmx
from tsuyaku.loading.cache import cache_folder
from tsuyaku.pipeline.memory import TranslationMemory, write_memory
from tsuyaku_export.atomic import atomic_file


def load_memory(tmx: Path) -> TranslationMemory:
    """The copy holds the user's text, so only its owner may read it."""
    with naming_errors(tmx), tmx.open("rb") as stream:
        folder = cache_folder().absolute() / "memories"
        path = folder / f"{hashlib.file_digest(stream, 'sha256').hexdigest()[:32]}.sqlite"
        if not path.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            stream.seek(0)
            with atomic_file(path) as draft:
                if not write_memory(draft, read_tmx(stream)):
                    raise InvalidRequestError("this is no TMX file with a unit in two languages")
    return TranslationMemory(path)
