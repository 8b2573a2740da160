"""Chooses the models for a language pair. It reads only ModelInfo, so clients can use it too."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple, TypeVar

from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.messages import AUTO, ModelInfo
from tsuyaku.text.language_groups import GROUPS
from tsuyaku.text.languages import (
    INTERCHANGEABLE,
    LONGEST_CODE,
    base_language,
    same_language,
    script,
    standard_tag,
)

PIVOT = "en"
ANY_LANGUAGE = "mul"

_BIBLE_JAPANESE = "jap"  # OPUS-MT's models with this code were trained on the Bible alone

# How badly a model's code fits. Between the first two lie the distances of langcodes, up to 134.
_RESPELT, _IN_GROUP, _IN_ANY = 1, 200, 300
_LISTED_PAIRS = 20  # in a message

T = TypeVar("T")
_Pair = tuple[str, str]


class Leg(NamedTuple):
    """One model's part of a route."""

    model: int  # its place among the router's models
    source: str  # as the model spells them
    target: str
    source_tag: str  # the text's language, which is narrower if the model reads a group
    target_tag: str  # the reader's, which may have a region


class Route(NamedTuple):
    source: str  # AUTO, if each text has a route of its own
    target: str
    legs: tuple[Leg, ...] = ()  # two for a pivot; none if the text is passed through
    models: tuple[str, ...] = ()  # their names


@lru_cache(maxsize=8192)
def _distance(asked: str | None, offered: str, is_target: bool) -> int | None:
    """How badly a model's code fits the one asked for, or None if it does not fit at all."""
    if not asked or asked == offered:
        return 0
    if "+" in offered:
        distances = [_distance(asked, each, is_target) for each in offered.split("+")]
        return min((each for each in distances if each is not None), default=None)
    asked_tag, offered_tag = standard_tag(asked), standard_tag(offered)
    if asked_tag == offered_tag:
        return _RESPELT
    language = base_language(asked)
    both = {language, base_language(offered)}
    if len(both) > 1 and both not in INTERCHANGEABLE:
        if is_target:
            return None
        if language in GROUPS.get(offered.lower(), ()):
            return _IN_GROUP
        return _IN_ANY if offered == ANY_LANGUAGE else None
    if is_target and asked_tag != language and script(asked) != script(offered):
        return None  # whoever asks for zh-TW cannot use Simplified Chinese
    from langcodes import tag_distance  # slow to import, and seldom needed

    try:
        # Of two that are as close, the one with no region of its own: pt rather than pt-BR.
        return 2 + tag_distance(asked_tag, offered_tag) + ("-" in offered_tag)
    except ValueError:
        return None


def _distances(source: str | None, target: str | None, pair: _Pair) -> list[int | None]:
    return [_distance(source, pair[0], False), _distance(target, pair[1], True)]


def _closest_pairs(model: ModelInfo, source: str | None, target: str | None) -> list[_Pair]:
    """Of a many-to-many model, just enough to show that a language left out is not the only one."""
    if not model.language_pairs:
        sources = _closest(
            {each: [_distance(source, each, False)] for each in model.source_languages}
        )
        targets = _closest(
            {each: [_distance(target, each, True)] for each in model.target_languages}
        )
        return list(product(sources[:2], targets[:2]))
    pairs = _closest({pair: _distances(source, target, pair) for pair in model.language_pairs})
    return [_with_usual_script(pair, model.language_pairs) for pair in pairs]


def _with_usual_script(pair: _Pair, pairs: Sequence[_Pair]) -> _Pair:
    """A model that has both "zh" and "zh-Hans" saw the first only with text of unknown script."""
    source, target = pair
    if not any(each.startswith(f"{target}-") for _, each in pairs):  # spares importing langcodes
        return pair
    scripted = source, f"{target}-{script(target)}"
    return scripted if scripted in pairs else pair


def _closest(distances: Mapping[T, list[int | None]]) -> list[T]:
    totals = {key: sum(filter(None, each)) for key, each in distances.items() if None not in each}
    best = min(totals.values(), default=0)
    return [key for key, total in totals.items() if total == best]


def _members(code: str) -> list[str]:
    return sorted(GROUPS.get(code.lower(), ())) or code.split("+")


class Router:
    def __init__(self, models: Sequence[ModelInfo]) -> None:
        self.models = tuple(models)
        self._cached_route = lru_cache(maxsize=1024)(self._route)
        self.can_route = lru_cache(maxsize=8192)(self._can_route)

    def route(self, source: str | None, target: str | None, model: str | None = None) -> Route:
        """Earlier models win ties.

        A target that is left out must be the only one. A source that is left out is detected,
        unless it is the only one.
        """
        for code in (source, target):  # before any cache holds on to it
            if code and not (isinstance(code, str) and len(code) <= LONGEST_CODE):
                raise InvalidRequestError(f"{code!r:.40} is not a language code")
        return self._cached_route(source, target, model)

    def _route(self, source: str | None, target: str | None, model: str | None) -> Route:
        if source and source.strip().lower() == AUTO:
            return Route(AUTO, self._sole_target(None, target, model))
        candidates = self._candidates(source, target, model)
        if not target:
            self._sole_target(source, target, model)
        if not source and len({standard_tag(each.source) for each in candidates}) > 1:
            return Route(AUTO, self._sole_target(None, target, model))
        leg = self._leg(source, target, model)
        if source and target and same_language(source, target) and not self._rewrites(leg):
            return Route(source, target)
        legs = [leg]
        if not leg and source and target:
            legs = [self._leg(source, PIVOT, model), self._leg(PIVOT, target, model)]
        found = tuple(each for each in legs if each)
        if len(found) < len(legs):
            raise self._not_found(source, target, model)
        names = tuple(self.models[each.model].name for each in found)
        return Route(found[0].source, found[-1].target, found, names)

    def _can_route(self, target: str, model: str | None, source: str) -> bool:
        try:
            self._route(source, target, model)
        except NotFoundError:
            return False
        return True

    @cached_property
    def languages(self) -> dict[str, list[str]]:
        """Every language, with those that it can be translated into, pivots included."""
        direct: dict[str, dict[str, None]] = {}  # the inner ones are ordered sets
        for model in self.models:
            for source, targets in _targets_by_source(model):
                for member in _members(source):
                    direct.setdefault(member, {}).update(dict.fromkeys(targets))
        from_any = direct.pop(ANY_LANGUAGE, {})
        for target in [*from_any, *(each for targets in direct.values() for each in targets)]:
            direct.setdefault(target, {})
        reachable = {}
        for source, found in direct.items():
            found = found | from_any
            found |= direct.get(PIVOT, {}) if PIVOT in found else {}
            reachable[source] = [each for each in found if each != source]
        return reachable

    @cached_property
    def base_languages(self) -> frozenset[str]:
        return frozenset(map(base_language, self.languages))

    def _named(self, name: str | None) -> list[tuple[int, ModelInfo]]:
        named = [each for each in enumerate(self.models) if not name or name == each[1].name]
        if not named:
            names = ", ".join(each.name for each in self.models)
            raise NotFoundError(f"there are the models {names}, and none named {name!r:.80}")
        return named

    def _candidates(self, source: str | None, target: str | None, name: str | None) -> list[Leg]:
        """The legs that fit best, in the models' order."""
        fits = {}
        for index, model in self._named(name):
            is_named = bool(name) or len(self.models) == 1 or _BIBLE_JAPANESE in (source, target)
            for pair in _closest_pairs(model, source, target):
                if _BIBLE_JAPANESE in pair and not is_named:
                    continue
                leg = Leg(
                    index, *pair, standard_tag(source or pair[0]), standard_tag(target or pair[1])
                )
                # Between two models, a code's spelling does not count.
                fits[leg] = sum(
                    max(each or 0, _RESPELT) for each in _distances(source, target, pair)
                )
        best = min(fits.values(), default=0)
        return [leg for leg, fit in fits.items() if fit == best]

    def _leg(self, source: str | None, target: str | None, name: str | None) -> Leg | None:
        return next(iter(self._candidates(source, target, name)), None)

    def _rewrites(self, leg: Leg | None) -> bool:
        """Whether a model was made to work within one language, as from pt into pt-BR."""
        if not leg or not same_language(leg.source, leg.target):
            return False
        return leg.source != leg.target or bool(self.models[leg.model].language_pairs)

    def _sole_target(self, source: str | None, target: str | None, name: str | None) -> str:
        candidates = self._candidates(source, target, name)
        if not candidates:
            raise self._not_found(source, target, name)
        if not target and len({standard_tag(each.target) for each in candidates}) > 1:
            raise InvalidRequestError(f"name the source and target languages: {self._list(name)}")
        return target or candidates[0].target

    def _not_found(self, source: str | None, target: str | None, name: str | None) -> Exception:
        asked = " ".join(
            f"{word} {code!r:.40}" for word, code in (("from", source), ("to", target)) if code
        )
        return NotFoundError(f"cannot translate {asked}; the language pairs are {self._list(name)}")

    def _list(self, name: str | None) -> str:
        pairs = []
        for _, model in self._named(name):
            pairs += [f"{source} to {target}" for source, target in model.language_pairs]
            if model.target_languages:
                pairs.append(f"those of {model.name}'s {len(model.target_languages)} languages")
        pairs = list(dict.fromkeys(pairs))
        more = f" and {len(pairs) - _LISTED_PAIRS} more" if len(pairs) > _LISTED_PAIRS else ""
        return ", ".join(pairs[:_LISTED_PAIRS]) + more


def _targets_by_source(model: ModelInfo) -> Iterator[tuple[str, Sequence[str]]]:
    yield from ((source, [target]) for source, target in model.language_pairs)
    yield from ((source, model.target_languages) for source in model.source_languages)
