"""Checks a request's texts and options."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import NamedTuple

from tsuyaku.engine.engine import check_options
from tsuyaku.engine.jobs import SearchOptions
from tsuyaku.errors import InvalidRequestError
from tsuyaku.messages import (
    TranslationOptions,
)
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, SearchDefaults

# Up to this many characters, a request costs less to handle than to hand to another thread.
SMALL_REQUEST = 2000
TEXT_OVERHEAD = 32  # what a text costs besides its own characters, in characters

_SEARCH_FIELDS = {each.name for each in fields(SearchOptions)} & {
    each.name for each in fields(TranslationOptions)
}


class Limits(NamedTuple):
    max_markup_depth: int
    max_beam_size: int


def search_options(
    options: TranslationOptions, defaults: SearchDefaults, max_beam_size: int
) -> SearchOptions:
    """The request's options over the model's defaults. Refuses those that are out of range."""
    chosen = {
        name: value for name in _SEARCH_FIELDS if (value := getattr(options, name)) is not None
    }
    hypotheses = 1 + options.alternatives
    if "beam_size" not in chosen and hypotheses <= MAX_BEAM_SIZE:
        # Alternatives widen the beam as far as the limit allows.
        hypotheses = min(hypotheses, max_beam_size)
        chosen["beam_size"] = min(max(defaults.beam_size, hypotheses), max_beam_size)
    chosen.setdefault("beam_size", MAX_BEAM_SIZE)
    chosen.setdefault("length_penalty", defaults.length_penalty)
    search = SearchOptions(**chosen, hypotheses=hypotheses, attention=options.alignments)
    check_options(search)
    if search.beam_size > max_beam_size:
        raise InvalidRequestError(
            f"beam_size must be from 1 to {max_beam_size}, not {search.beam_size}"
        )
    return search


def as_strings(name: str, values: Iterable[str]) -> list[str]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidRequestError(f"{name} must be a list of strings")
    strings = list(values)
    for index, value in enumerate(strings):
        if not isinstance(value, str):
            reason = f"{name} must be a list of strings, and this is {type(value).__name__}"
            raise InvalidRequestError(reason).in_text(index, len(strings))
    return strings


def is_small(texts: Sequence[str]) -> bool:
    return sum(map(len, texts)) + TEXT_OVERHEAD * len(texts) <= SMALL_REQUEST
