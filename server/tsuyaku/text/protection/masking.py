"""A sentence as the model is given it, and what must be found again in its translation."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tsuyaku.text.languages import JOINING
from tsuyaku.text.passage import OBJECT, Count, Edit, Passage, Range
from tsuyaku.text.plurals import USUAL_COUNTS, begins_with_singular
from tsuyaku.text.protection.alphabet import Alphabet, spells
from tsuyaku.text.protection.capitals import find_capitals, in_usual_case, is_keyword
from tsuyaku.text.protection.placeholders import is_count, is_positional, is_variable

_DIGITS = re.compile(r"\d+")


class Required(NamedTuple):
    """A stand-in or a glossary's target term, which the translation must hold."""

    text: str
    source: Range
    restored: Range | str | None = None  # what replaces a stand-in: the source, or a target term
    ordered: bool = False  # must follow the ordered ones before it
    padding: tuple[bool, bool] = (False, False)  # whether a space was added in front, and behind

    @property
    def open_ended(self) -> bool:
        """A term may be inflected, but a short one or an acronym would become another word."""
        return self.restored is None and len(self.text) > 3 and self.text[-1].islower()

    def count_in(self, target: str) -> int:
        return len(self.places_in(target))

    def places_in(self, target: str) -> list[int]:
        """Where it stands in the target. It may gain a capital to begin the sentence."""
        text = self.text
        opening = len(target) - len(target.lstrip("\"„“«»'(¿¡ "))
        if target.startswith(text[0].upper() + text[1:], opening):
            target = target[:opening] + text[0] + target[opening + len(text[0].upper()) :]
        places, start = [], target.find(text)
        while start >= 0:
            end = start + len(text)
            joined_before = start and JOINING.match(text) and JOINING.match(target, start - 1)
            joined_after = JOINING.match(text[-1]) and JOINING.match(target, end)
            if not joined_before and (self.open_ended or not joined_after):
                places.append(start)
            start = target.find(text, end)
        return places


@dataclass(slots=True)
class Masked:
    passage: Passage
    tokens: list[int]
    required: Sequence[Required] = ()
    respelt: Sequence[tuple[str, Range]] = ()  # plain forms, and the characters that they replace
    capitals: Sequence[Range] = ()  # the ranges of the source that are in capitals

    @property
    def is_all_capitals(self) -> bool:
        return len(self.capitals) == 1 and list(self.capitals) == [
            self.passage.source_range(0, len(self.passage.text))
        ]

    @property
    def needs_alignment(self) -> bool:
        if self.capitals and not self.is_all_capitals:
            return True
        return bool(self.passage.tags) and any(tag.needs_alignment for tag in self.passage.tags)

    def is_satisfied_by(self, target: str) -> bool:
        if not self.required:
            return True
        texts = [each.text for each in self.required]
        for each in self.required:
            found = each.count_in(target)
            if found < texts.count(each.text) or (found > 1 and each.restored is not None):
                return False
        places = [each.places_in(target)[0] for each in self.required if each.ordered]
        return places == sorted(places)


def mask(
    sentence: Passage,
    source: str,
    alphabet: Alphabet,
    language: str,
    terms: Sequence[Edit] = (),
    *,
    inline_target_terms: bool = False,
    numbers: Sequence[Range] = (),
) -> Masked:
    """Gives each object a stand-in: a short code or a number, which models copy.

    `inline_target_terms` writes the glossary's target terms into the sentence, so that the model
    copies them too. `numbers` are ranges of the source to treat as objects.
    """
    if numbers:
        sentence = _hide_outside_terms(sentence, numbers, terms)
    capitals: Sequence[Range] = ()
    if runs := find_capitals(sentence.text, alphabet.source):
        sentence, capitals = _without_capitals(sentence, runs, alphabet, terms)
    text = sentence.text
    if not terms and alphabet.is_ordinary(text):
        return Masked(sentence, alphabet.source.encode(text), (), (), capitals)

    stand_ins = _StandIns(" ".join([sentence.text, *(target for *_, target in terms)]), alphabet)
    edits: list[Edit] = []
    required = []
    for source_start, source_end, target in terms:
        at = (source_start, source_end)
        start, end = map(sentence.position, at)
        if alphabet.writes(target) and OBJECT not in text[start:end]:
            required.append(Required(target, at))
            shown = target if inline_target_terms and spells(alphabet.source, target) else None
        else:
            shown = stand_ins.code()
            required.append(Required(shown, at, restored=target))
        if shown:
            first = next(sentence.between_tags(start, end))
            # Character by character, since a longer edit would swallow the tag of a line end.
            rest = range(first[1], end)
            edits += [(*first, shown), *((index, index + 1, "") for index in rest)]
    in_terms = {index for start, end, _ in edits for index in range(start, end)}
    objects = {
        index: source[slice(*sentence.source_range(index, index + 1))]
        for index, each in enumerate(text if OBJECT in text else "")
        if each == OBJECT and index not in in_terms
    }
    counted = _find_count(objects, sentence.count)
    for index, original in objects.items():
        at = sentence.source_range(index, index + 1)
        if sentence.count and index == counted:
            stand_in = stand_ins.number(sentence.count.number)
        elif is_count(original):
            is_english_count = language.startswith("en") and is_variable(original)
            is_one = is_english_count and begins_with_singular(text, index + 1)
            stand_in = stand_ins.number(1 if is_one else USUAL_COUNTS[0])
        else:
            stand_in = stand_ins.code()
        is_wide_number = at in numbers and not alphabet.spaced
        restored = unicodedata.normalize("NFKC", original) if is_wide_number else at
        before, after = padding = _padding(text, index)
        required.append(Required(stand_in, at, restored, is_positional(original), padding))
        edits.append((index, index + 1, f"{' ' * before}{stand_in}{' ' * after}"))
    forms = [edit for edit in alphabet.plain_forms(text) if edit[0] not in in_terms]
    respelt = [(form, sentence.source_range(start, end)) for start, end, form in forms]
    sentence = sentence.replace(sorted([*edits, *forms]))
    tokens = alphabet.source.encode(sentence.text)
    return Masked(sentence, tokens, required, respelt if alphabet.spaced else (), capitals)


def _hide_outside_terms(
    sentence: Passage, ranges: Sequence[Range], terms: Sequence[Edit]
) -> Passage:
    """The ranges are those of the source."""
    return sentence.hide(
        (sentence.position(start), sentence.position(end))
        for start, end in ranges
        if not any(start < term_end and term_start < end for term_start, term_end, _ in terms)
    )


def _without_capitals(
    sentence: Passage, runs: Sequence[Range], alphabet: Alphabet, terms: Sequence[Edit]
) -> tuple[Passage, list[Range]]:
    """Recases emphasis and hides keywords. Also returns the source ranges of the emphasis."""
    keywords = [run for run in runs if is_keyword(sentence.text, *run)]
    emphasis = [run for run in runs if run not in keywords]
    recased = replace(sentence, text=in_usual_case(sentence.text, emphasis, alphabet.source))
    hidden = _hide_outside_terms(recased, [sentence.source_range(*run) for run in keywords], terms)
    return hidden, [sentence.source_range(*run) for run in emphasis]


def _find_count(objects: dict[int, str], count: Count | None) -> int | None:
    """Which of a plural form's objects is the count that selects the form."""
    if count is None:
        return None
    variables = {index: each for index, each in objects.items() if is_variable(each)}
    named = [
        index
        for index, each in variables.items()
        if each.strip("{ }").partition(",")[0] in ("#", count.name)
    ]
    numeric = [index for index, each in variables.items() if is_count(each)]
    lone = list(variables) if len(variables) == 1 and not count.name else []
    return next(iter(named + numeric + lone), None)


def _padding(text: str, index: int) -> tuple[bool, bool]:
    """A stand-in must be a word of its own to be found again."""
    before, after = text[index - 1 : index], text[index + 1 : index + 2]
    return bool(JOINING.match(before)), after == OBJECT or bool(JOINING.match(after))


class _StandIns:
    """Hands out codes and numbers that the text does not hold, each once."""

    def __init__(self, text: str, alphabet: Alphabet) -> None:
        lowered = text.lower()
        self._alphabet = alphabet
        self._taken = set(_DIGITS.findall(text))
        self._codes = (each for each in alphabet.codes() if each.lower() not in lowered)

    def code(self) -> str:
        return next(self._codes)

    def number(self, wanted: int) -> str:
        """If that one is taken, a code serves for a singular, and another number for a plural."""
        for each in map(str, (wanted,) if wanted == 1 else (wanted, *USUAL_COUNTS)):
            if each not in self._taken and self._alphabet.writes(each):
                self._taken.add(each)
                return each
        return self.code()
