"""Sentence pairs from a translation memory."""

from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from tsuyaku.errors import InvalidRequestError
from tsuyaku.files.tmx import read_tmx
from tsuyaku_training.data.tables import Row, find_columns
from tsuyaku_training.recipes.settings import DataSettings


def read_tmx_rows(stream: IO[bytes], data: DataSettings) -> Iterator[Row]:
    """A unit may lack a language. It is an error only if none has both."""
    by_language = data.model_copy(update={"columns": ()})
    columns_among = lru_cache(maxsize=1024)(lambda tags: find_columns(tags, by_language))
    seen: set[str] = set()
    found_any = False
    for variants in read_tmx(stream, data.encoding):
        tags = tuple(tag for tag, _ in variants)
        if columns := columns_among(tags):
            found_any = True
            yield [variants[index][1] for index in columns]
        else:
            seen.update(tags)
            yield "", ""
    if not found_any:
        raise InvalidRequestError(
            f"no unit has both {data.source_language} and {data.target_language}; "
            f"its languages are {', '.join(sorted(seen)[:20]) or 'none'}"
        )
