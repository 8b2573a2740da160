"""Chooses the models for a language pair. It reads only ModelInfo, so clients can use it too."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from langcodes import tag_distance
from langcodes.tag_parser import LanguageTagError

from tsuyaku.errors import InvalidRequestError, NotFoundError
from tsuyaku.messages import AUTO, ModelInfo
from tsuyaku.text.languages import base_language, same_language, script, standard_tag

PIVOT = "en"
ANY_LANGUAGE = "mul"

_ROMANCE = "an ast ca co es fr fur gl it la lad lij lmo mwl nap oc pt rm ro sc scn vec wa"
_WEST_GERMANIC, _NORTH_GERMANIC = "af de en fy gsw lb li nds nl sco yi", "da fo is nb nn no sv"
_EAST_SLAVIC, _WEST_SLAVIC = "be ru rue uk", "cs csb dsb hsb pl sk"
_SOUTH_SLAVIC = "bg bs hr mk sl sr"
# The groups that OPUS-MT models name as their source. No library lists their members.
_GROUPS = {
    group: frozenset(members.split())
    for groups, members in {
        "romance roa itc": _ROMANCE,
        "gmw": _WEST_GERMANIC,
        "gmq scandinavia": _NORTH_GERMANIC,
        "gem north_eu": f"{_WEST_GERMANIC} {_NORTH_GERMANIC}",
        "zle": _EAST_SLAVIC,
        "zlw": _WEST_SLAVIC,
        "zls": _SOUTH_SLAVIC,
        "sla": f"{_EAST_SLAVIC} {_WEST_SLAVIC} {_SOUTH_SLAVIC}",
        "bat": "lt ltg lv",
        "cel celtic": "br cy ga gd gv kw",
        "fiu urj": "et fi hu se",
        "inc": "as bn gu hi mr ne or pa si ur",
        "dra": "kn ml ta te",
        "sem": "am ar he mt ti",
        "trk": "az ba kk ky tk tr tt ug uz",
    }.items()
    for group in groups.split()
}
_NORWEGIAN = {"no", "nb"}

# How badly a model's code fits, beyond the 0 to 134 of langcodes' distance between two tags.
_IN_GROUP, _IN_ANY = 200, 300
_LISTED_PAIRS = 20  # in a message


class Leg(NamedTuple):
    """One model's part of a route."""

    model: int  # its place among the router's models
    source: str  # as the model spells them
    target: str
    source_tag: str  # the text's language, which is narrower if the model reads a group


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
        return 1
    language = base_language(asked)
    if language != base_language(offered) and {language, base_language(offered)} != _NORWEGIAN:
        if is_target:
            return None
        if language in _GROUPS.get(offered.lower(), ()):
            return _IN_GROUP
        return _IN_ANY if offered == ANY_LANGUAGE else None
    if is_target and asked_tag != language and script(asked) != script(offered):
        return None  # whoever asks for zh-TW cannot use Simplified Chinese
    try:
        # Of two that are as close, the one with no region of its own: pt rather than pt-BR.
        return 2 + tag_distance(asked_tag, offered_tag) + ("-" in offered_tag)
    except LanguageTagError:
        return None


def _closest(asked: str | None, codes: Sequence[str], is_target: bool) -> list[str]:
    distances = {code: _distance(asked, code, is_target) for code in codes}
    best = min((each for each in distances.values() if each is not None), default=-1)
    return [code for code, distance in distances.items() if distance == best]


def _members(code: str) -> list[str]:
    return sorted(_GROUPS.get(code.lower(), ())) or code.split("+")


class Router:
    def __init__(self, models: Sequence[ModelInfo]) -> None:
        self.models = tuple(models)
        self.route = lru_cache(maxsize=1024)(self._route)
        self.can_route = lru_cache(maxsize=8192)(self._can_route)

    def _route(self, source: str | None, target: str | None, model: str | None = None) -> Route:
        """A language that is left out must be the only one that fits. Earlier models win ties."""
        if source and source.strip().lower() == AUTO:
            return Route(AUTO, self._sole_target(target, model))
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

    def _candidates(
        self, source: str | None, target: str | None, name: str | None
    ) -> list[tuple[int, str, str]]:
        """Each model's place and pair, for those that fit best."""
        fits = {}
        for index, model in self._named(name):
            pairs = model.language_pairs or [
                (each_source, each_target)
                for each_source in _closest(source, model.source_languages, False)[:_LISTED_PAIRS]
                for each_target in _closest(target, model.target_languages, True)[:_LISTED_PAIRS]
            ]
            for pair in pairs:
                distances = _distance(source, pair[0], False), _distance(target, pair[1], True)
                if distances[0] is not None and distances[1] is not None:
                    # Codes that differ only in spelling are equally good, in different models.
                    fits[index, *pair] = max(distances[0], 1) + max(distances[1], 1)
        best = min(fits.values(), default=0)
        return [candidate for candidate, fit in fits.items() if fit == best]

    def _leg(self, source: str | None, target: str | None, name: str | None) -> Leg | None:
        candidates = self._candidates(source, target, name)
        if not candidates:
            return None
        sources = {standard_tag(each[1]) for each in candidates}
        targets = {standard_tag(each[2]) for each in candidates}
        # A model that lists several sources and one target reads them all alike.
        is_one_model = all(each[0] == candidates[0][0] for each in candidates)
        reads_alike = is_one_model and self.models[candidates[0][0]].language_pairs
        if (not target and len(targets) > 1) or (
            not source and len(sources) > 1 and not reads_alike
        ):
            raise InvalidRequestError(f"name the source and target languages: {self._list(name)}")
        exact = [each for each in candidates if each[0] == candidates[0][0] and each[2] == target]
        index, model_source, model_target = (exact or candidates)[0]
        return Leg(index, model_source, model_target, standard_tag(source or model_source))

    def _rewrites(self, leg: Leg | None) -> bool:
        """Whether a model was made to work within one language, as from pt into pt-BR."""
        if not leg or not same_language(leg.source, leg.target):
            return False
        return leg.source != leg.target or bool(self.models[leg.model].language_pairs)

    def _sole_target(self, target: str | None, name: str | None) -> str:
        candidates = self._candidates(None, target, name)
        if not candidates:
            raise self._not_found(None, target, name)
        if not target and len({standard_tag(each[2]) for each in candidates}) > 1:
            raise InvalidRequestError(f"name the target language: {self._list(name)}")
        return target or candidates[0][2]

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
