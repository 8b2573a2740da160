"""Opens the language detector.

py3langid's own loader unpacks 70 MB of tables into memory, in half a second, at every start. Here
they are unpacked once, into the cache, and then mapped: only the pages that a text needs are read.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from tsuyaku.loading.cache import cache_folder
from tsuyaku_export.atomic import atomic_folder

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_TABLES = ("weights", "priors", "languages", "transitions", "rows", "features")


@cache
def open_detector() -> "LanguageIdentifier":
    from py3langid import __version__
    from py3langid.langid import MODEL_DIR, MODEL_FILE
    from py3langid.modelio import load_model

    folder = cache_folder() / f"language-detector-{__version__}"
    paths = [folder / f"{name}.npy" for name in _TABLES]
    with suppress(OSError, ValueError, EOFError):  # absent or damaged
        return _detector([np.load(path, mmap_mode="r") for path in paths])
    tables = [np.asarray(table) for table in load_model(MODEL_DIR / MODEL_FILE)]
    with suppress(OSError), atomic_folder(folder) as draft:  # the cache may be read-only
        for path, table in zip(paths, tables, strict=True):
            np.save(draft / path.name, table)
    return _detector(tables)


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
