"""Checks a request's texts and options."""

from dataclasses import fields, replace
from functools import lru_cache
from numbers import Integral
from operator import attrgetter
from typing import Any

from tsuyaku.engine.engine import check_options
from tsuyaku.engine.jobs import SearchOptions
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import TranslationOptions
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, SearchDefaults

TEXT_OVERHEAD = 32  # what a text costs besides its own characters, in characters

_SEARCH_FIELDS = [
    each.name for each in fields(SearchOptions) if hasattr(TranslationOptions, each.name)
]
_search_values = attrgetter("alternatives", "alignments", *_SEARCH_FIELDS)


def search_options(
    options: TranslationOptions, defaults: SearchDefaults, max_beam_size: int
) -> SearchOptions:
    """The request's options over the model's defaults. Refuses those that are out of range."""
    return _search_options(
        defaults.beam_size, defaults.length_penalty, max_beam_size, *_search_values(options)
    )


@lru_cache(maxsize=256, typed=True)
def _search_options(
    default_beam_size: int,
    default_length_penalty: float,
    max_beam_size: int,
    alternatives: int,
    alignments: bool,
    *values: Any,
) -> SearchOptions:
    given = {
        name: value for name, value in zip(_SEARCH_FIELDS, values, strict=True) if value is not None
    }
    for name, value in ("alternatives", alternatives), ("beam_size", given.get("beam_size", 1)):
        if not isinstance(value, Integral):
            raise InvalidRequestError(f"{name} must be a whole number, not {value!r:.40}")
    hypotheses = 1 + alternatives
    beam_size = min(max(default_beam_size, hypotheses), MAX_BEAM_SIZE)  # alternatives widen it
    defaults = SearchOptions(beam_size=beam_size, length_penalty=default_length_penalty)
    search = replace(defaults, **given, hypotheses=hypotheses, attention=alignments)
    check_options(search)
    if search.beam_size <= max_beam_size:
        return search
    if "beam_size" in given:
        raise InvalidRequestError(
            f"beam_size must be from 1 to {max_beam_size}, not {search.beam_size}"
        )
    return replace(search, beam_size=max_beam_size, hypotheses=min(hypotheses, max_beam_size))


def text_size(text: str) -> int:
    """The size of the text work for one text."""
    return len(text) + TEXT_OVERHEAD
