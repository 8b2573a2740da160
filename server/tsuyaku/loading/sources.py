"""From what a user writes for a model to its name, and to its folder or its name on the hub."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from tsuyaku.errors import InvalidRequestError, ModelError

BUILT_IN_MODEL = Path(__file__).parents[1] / "builtin" / "ja-en"
BUILT_IN, FIREFOX = "builtin", "firefox:"

Source = str | Path | None  # None is the built-in model
OnFailure = Callable[[str, ModelError], None]  # takes the name of a model that cannot be fetched

_NAMED = re.compile(r"([\w.-]+)=(.+)")


def locate(source: Source) -> str | Path:
    """One model's folder, or its name on the hub. It fetches a model of Firefox's if need be."""
    if source is None or (source == BUILT_IN and not Path(source).exists()):
        return BUILT_IN_MODEL
    if is_firefox(source):
        [folder] = _fetch_firefox(str(source), only_one=True).values()
        return Path(folder)
    return source


def is_firefox(source: Source) -> bool:
    return isinstance(source, str) and source.lower().startswith(FIREFOX)


def name_sources(sources: Sequence[Source], on_failure: OnFailure | None = None) -> dict[str, str]:
    """Each model's name, and where it is. `NAME=SOURCE` gives a name; a folder has its own.

    Folders of the same name are told apart by their parents: run/model and tuned/model.
    """
    named: list[tuple[str | None, str]] = []
    for source in map(str, (each or BUILT_IN_MODEL for each in sources)):
        match = None if Path(source).exists() else _NAMED.fullmatch(source)
        name, source = (match[1], match[2]) if match else (None, source)
        if is_firefox(source) and not name:
            fetched = _fetch_firefox(source, on_failure=on_failure).items()
            # firefox:de and firefox:en-de overlap, which is no mistake.
            named += [each for each in fetched if each not in named]
        elif Path(place := locate(source)).exists():
            named.append((name, os.path.abspath(place)))  # noqa: PTH100  (a link keeps its name)
        else:
            named.append((name or source, source))

    names = [name or _folder_name(place, named) for name, place in named]
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidRequestError(f"two models are named {name}: name one, as in NAME=SOURCE")
    return {name: place for name, (_, place) in zip(names, named, strict=True)}


def _folder_name(place: str, named: Sequence[tuple[str | None, str]]) -> str:
    others = [Path(other).parts for _, other in named if other != place]
    parts, depth = Path(place).parts, 1
    while any(other[-depth:] == parts[-depth:] for other in others):
        depth += 1
    return "/".join(parts[-depth:])


def _fetch_firefox(
    source: str, *, only_one: bool = False, on_failure: OnFailure | None = None
) -> dict[str, str]:
    """The folders by name. Given `on_failure`, a model that cannot be fetched is left out."""
    from tsuyaku.loading import firefox  # other sources are spared its imports

    registry, _ = firefox.choose_entries(lambda each: firefox.select(each, source))
    entries = firefox.require(registry, source)
    if only_one and len(entries) > 1:
        raise ModelError(f"{source} is several models: name one, as in {FIREFOX}{entries[0].pair}")
    folders = {}
    for entry in entries:
        try:
            folders[FIREFOX + entry.pair] = str(firefox.fetch(registry, entry).absolute())
        except ModelError as error:
            if on_failure is None:
                raise
            on_failure(FIREFOX + entry.pair, error)
    return folders
