"""Opens the language detector.

py3langid's own loader unpacks 70 MB of tables at every start, in half a second, and through a
temporary file, which a read-only container cannot write. Here they are unpacked once, into the
cache, and then mapped: only the pages that a text needs are read.
"""

import lzma
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tsuyaku.loading.cache import cache_folder
from tsuyaku_export.atomic import atomic_folder

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# The arrays in py3langid's model file.
_TABLES = ("ptc", "pc", "classes", "nextmove", "nextmove_row", "out_feat")
_CHECKSUM_FILE = "crc32"


@cache
def open_detector() -> "LanguageIdentifier":
    from py3langid import __version__
    from py3langid.langid import MODEL_DIR, MODEL_FILE

    folder = cache_folder() / f"language-detector-{__version__}"
    paths = [folder / f"{name}.npy" for name in _TABLES]
    with suppress(OSError):  # it is not unpacked yet
        if (folder / _CHECKSUM_FILE).read_bytes() == _checksum(paths):
            return _detector([np.load(path, mmap_mode="r") for path in paths])
    with np.load(BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes()))) as archive:
        tables = [archive[name] for name in _TABLES]
    with suppress(OSError), atomic_folder(folder) as draft:  # the cache may be read-only
        for path, table in zip(paths, tables, strict=True):
            np.save(draft / path.name, table)
        (draft / _CHECKSUM_FILE).write_bytes(_checksum(draft / path.name for path in paths))
    return _detector(tables)


def _checksum(paths: Iterable[Path]) -> bytes:
    """Damaged tables would give wrong languages, with no error."""
    checksum = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum


def _detector(tables: Sequence[Any]) -> "LanguageIdentifier":
    from py3langid.langid import LanguageIdentifier

    weights, priors, languages, transitions, rows, features = map(np.asarray, tables)
    # It reads these one element at a time, which is faster from a memoryview than from an array.
    return LanguageIdentifier(
        weights,
        priors,
        languages.tolist(),
        transitions.data,
        features.data,
        norm_probs=True,
        tk_row=rows.data,
    )
