"""A sentence as the model is given it, and what must be found again in its translation."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tsuyaku.text.languages import JOINING
from tsuyaku.text.passage import OBJECT, Edit, Passage, Range
from tsuyaku.text.protection.alphabet import Alphabet, spells
from tsuyaku.text.protection.capitals import find_capitals, in_usual_case
from tsuyaku.text.protection.placeholders import is_count, is_positional

_COUNTS = ("27", "38", "46", "57", "68", "79")  # plural in any language, and seldom spelt out


class Required(NamedTuple):
    """A stand-in or a glossary's target term, which the translation must hold."""

    text: str
    source: Range
    restored: Range | str | None = None  # what replaces a stand-in: the source, or a target term
    ordered: bool = False  # must follow the ordered ones before it

    @property
    def open_ended(self) -> bool:
        """A term may be inflected, but a short one or an acronym would become another word."""
        return self.restored is None and len(self.text) > 3 and self.text[-1].islower()

    def count_in(self, target: str) -> int:
        """How often it stands in the target. It may gain a capital to begin the sentence."""
        text = self.text
        opening = len(target) - len(target.lstrip("\"„“«»'(¿¡ "))
        if target.startswith(text[0].upper() + text[1:], opening):
            target = target[:opening] + text[0] + target[opening + len(text[0].upper()) :]
        count, start = 0, target.find(text)
        while start >= 0:
            end = start + len(text)
            joined_before = start and JOINING.match(text) and JOINING.match(target, start - 1)
            joined_after = JOINING.match(text[-1]) and JOINING.match(target, end)
            count += not joined_before and (self.open_ended or not joined_after)
            start = target.find(text, end)
        return count


@dataclass(slots=True)
class Masked:
    passage: Passage
    tokens: list[int]
    required: Sequence[Required] = ()
    respelt: Sequence[tuple[str, Range]] = ()  # plain forms, and the characters that they replace
    capitals: Sequence[Range] = ()  # the ranges of the source that are in capitals

    @property
    def is_all_capitals(self) -> bool:
        return list(self.capitals) == [self.passage.source_range(0, len(self.passage.text))]

    @property
    def needs_alignment(self) -> bool:
        return bool(self.passage.tags or (self.capitals and not self.is_all_capitals))

    def is_satisfied_by(self, target: str) -> bool:
        texts = [each.text for each in self.required]
        for each in self.required:
            found = each.count_in(target)
            if found < texts.count(each.text) or (found > 1 and each.restored is not None):
                return False
        places = [target.find(each.text) for each in self.required if each.ordered]
        return places == sorted(places)


def mask(
    sentence: Passage,
    source: str,
    alphabet: Alphabet,
    terms: Sequence[Edit] = (),
    *,
    insist: bool = False,
    numbers: Sequence[Range] = (),
) -> Masked:
    """Gives each object a stand-in: a short code or a number, which models copy.

    To `insist` is to write the glossary's target terms into the sentence, so that the model
    copies them too. `numbers` are ranges of the source to treat as objects.
    """
    if numbers:
        sentence = _hide_numbers(sentence, numbers, terms)
    text = sentence.text
    shouted = find_capitals(text, alphabet.source)
    capitals = [sentence.source_range(*at) for at in shouted]
    if shouted:
        sentence = replace(sentence, text=in_usual_case(text, shouted, alphabet.source))
    if not terms and alphabet.is_ordinary(text):
        return Masked(sentence, alphabet.source.encode(sentence.text), capitals=capitals)

    stand_ins = _StandIns(" ".join([sentence.text, *(target for *_, target in terms)]), alphabet)
    edits: list[Edit] = []
    required = []
    for source_start, source_end, target in terms:
        at = (source_start, source_end)
        start, end = map(sentence.position, at)
        if alphabet.writes(target) and OBJECT not in text[start:end]:
            required.append(Required(target, at))
            shown = target if insist and spells(alphabet.source, target) else None
        else:
            shown = stand_ins.take(counts=False)
            required.append(Required(shown, at, restored=target))
        if shown:
            first, *others = sentence.between_tags(start, end)
            edits += [(*first, shown), *((*part, "") for part in others)]
    in_terms = {index for start, end, _ in edits for index in range(start, end)}
    for index in (index for index, each in enumerate(text) if each == OBJECT):
        at = sentence.source_range(index, index + 1)
        original = source[at[0] : at[1]]
        if index in in_terms:
            continue
        stand_in = stand_ins.take(counts=is_count(original))
        is_wide_number = at in numbers and not alphabet.spaced
        restored = unicodedata.normalize("NFKC", original) if is_wide_number else at
        required.append(Required(stand_in, at, restored, ordered=is_positional(original)))
        edits.append((index, index + 1, _set_apart(stand_in, text, index)))
    forms = [edit for edit in alphabet.plain_forms(text) if edit[0] not in in_terms]
    respelt = [(form, sentence.source_range(start, end)) for start, end, form in forms]
    sentence = sentence.replace(sorted([*edits, *forms]))
    tokens = alphabet.source.encode(sentence.text)
    return Masked(sentence, tokens, required, respelt if alphabet.spaced else (), capitals)


def _hide_numbers(sentence: Passage, numbers: Sequence[Range], terms: Sequence[Edit]) -> Passage:
    return sentence.hide(
        (sentence.position(start), sentence.position(end))
        for start, end in numbers
        if not any(start < term_end and term_start < end for term_start, term_end, _ in terms)
    )


def _set_apart(stand_in: str, text: str, index: int) -> str:
    """A stand-in must be a word of its own to be found again."""
    before, after = text[index - 1 : index], text[index + 1 : index + 2]
    joins_after = after == OBJECT or JOINING.match(after)
    return f"{' ' if JOINING.match(before) else ''}{stand_in}{' ' if joins_after else ''}"


class _StandIns:
    def __init__(self, text: str, alphabet: Alphabet) -> None:
        lowered = text.lower()
        self._counts = (each for each in _COUNTS if each not in text and alphabet.writes(each))
        self._codes = (each for each in alphabet.codes() if each.lower() not in lowered)

    def take(self, counts: bool) -> str:
        return (counts and next(self._counts, None)) or next(self._codes)
