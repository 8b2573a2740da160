"""The models for two languages, where the user has named none.

Each leg takes the first that can be had of Firefox's model, OPUS-MT's, and the built-in one.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from tsuyaku.errors import ModelError, NotFoundError
from tsuyaku.loading import firefox
from tsuyaku.loading.cache import is_exported
from tsuyaku.loading.downloads import UnreachableError
from tsuyaku.loading.registry import Registry, RegistryEntry
from tsuyaku.loading.sources import BUILT_IN, FIREFOX
from tsuyaku.messages import ModelInfo
from tsuyaku.pipeline.routing import PIVOT, Router
from tsuyaku.text.languages import same_language
from tsuyaku_export.errors import HubError

Pair = tuple[str, str]

BUILT_IN_PAIR = "ja", "en"

logger = logging.getLogger(__name__)


def default_models(source: str, targets: Sequence[str]) -> list[str]:
    """Their sources, each fetched and ready to open."""
    legs: list[Pair] = []
    for target in targets:
        if not same_language(source, target):
            through_pivot = (source, PIVOT), (PIVOT, target)
            is_direct = any(same_language(*leg) for leg in through_pivot)
            legs += [(source, target)] if is_direct else through_pivot
    return list(dict.fromkeys(map(_model_for, dict.fromkeys(legs))))


def _model_for(leg: Pair) -> str:
    listing = None
    try:
        registry, entries = firefox.choose_entries(partial(_closest_entry, leg))
        for entry in entries:
            firefox.fetch(registry, entry)
            return FIREFOX + entry.pair
        reason = "Firefox has no released model for it"
        listing = firefox.describe_released(registry)
    except UnreachableError as error:
        reason = f"Firefox's cannot be had: {error}"
    return _fall_back(leg, reason, listing)


def _fall_back(leg: Pair, reason: str, firefox_listing: str | None) -> str:
    from tsuyaku_export.importers.opus_mt import opus_mt_models

    languages, names = " to ".join(leg), opus_mt_models()
    if (pair := _closest(leg, names)) is None:
        listing = firefox_listing and f"Firefox has {firefox_listing}"
        listing = listing or f"OPUS-MT has {', '.join(map('-'.join, names))}"
        raise NotFoundError(f"there is no model from {languages}: {reason}. {listing}")
    try:
        _fetch_from_hub(names[pair])
    except HubError as error:
        if _closest(leg, [BUILT_IN_PAIR]) is None:
            raise ModelError(
                f"no model from {languages} can be fetched: {reason}; and {error}"
            ) from error
        logger.warning(
            "Using the built-in model from %s, which knows only short everyday sentences, since %s",
            *(languages, reason),
        )
        return BUILT_IN
    logger.warning("Using %s from %s, since %s", names[pair], languages, reason)
    return names[pair]


def _fetch_from_hub(name: str) -> None:
    if not is_exported(name):
        from tsuyaku_export.importers import IMPORTERS
        from tsuyaku_export.importers.hub import download

        download(name, IMPORTERS)


def _closest_entry(leg: Pair, registry: Registry) -> list[RegistryEntry]:
    entries = {entry.languages: entry for entry in registry.released.values()}
    pair = _closest(leg, entries)
    return [entries[pair]] if pair else []


def _closest(leg: Pair, pairs: Collection[Pair]) -> Pair | None:
    """The pair that a request for those languages would be routed to."""
    with suppress(NotFoundError):
        route = Router([ModelInfo("", tuple(pairs), "", "")]).route(*leg)
        if len(route.legs) == 1:
            return route.source, route.target
    return None
