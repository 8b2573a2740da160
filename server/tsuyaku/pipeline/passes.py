"""Translates the sentences of a request in up to two passes.

The first is a free search, which is the fastest and nearly always right. Only a sentence whose
result looks wrong goes through the second, which checks it and searches again.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, compress
from operator import not_
from typing import TypeVar

from tsuyaku.concurrency.threads import map_in_sections
from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.messages import TranslationWarning
from tsuyaku.pipeline.attempt import Attempt
from tsuyaku.pipeline.checks.faithfulness import (
    COPIED_SHARE,
    LOW_CONFIDENCE,
    confidence,
    find_inventions,
    is_doubtful,
    may_be_off_target,
)
from tsuyaku.pipeline.checks.frames import FRAMES, NO_FRAME, Frame
from tsuyaku.pipeline.checks.loops import has_loop, most_repeats
from tsuyaku.pipeline.checks.omissions import length_of
from tsuyaku.pipeline.detection import is_off_target, written_in
from tsuyaku.pipeline.direction import Constraints, Direction
from tsuyaku.pipeline.requests.arguments import TEXT_OVERHEAD
from tsuyaku.pipeline.searches import JOB_SIZE, Progress, Query, Searches

T = TypeVar("T")

# A longer sentence gets one frame only: more would cost much, and seldom help.
SHORT_TOKENS = 16


async def translate_sentences(
    searches: Searches, attempts: Sequence[Attempt], progress: Progress | None
) -> None:
    """Leaves each attempt with its hypotheses and its warnings. All are for one model."""
    readable = [each for each in attempts if not (each.sentence.foreign_text or each.remembered)]
    queries = await map_in_sections(lambda each: each.query(NO_FRAME), readable, _quick_size)
    found = dict(zip(readable, await searches.search(queries, progress), strict=True))

    def looks_wrong(attempt: Attempt) -> bool:
        attempt.accept(found[attempt])
        return attempt.looks_wrong()

    if suspects := await _select(looks_wrong, readable):
        await _second_pass(searches, suspects)
    if len(readable) < len(attempts):
        await _for_each(_warn_of_foreign_text, attempts)
    if with_alternatives := [each for each in readable if len(each.hypotheses) > 1]:
        await _drop_bad_alternatives(searches, with_alternatives)
    await map_in_sections(_add_final_warnings, readable, _quick_size)


async def _second_pass(searches: Searches, suspects: list[Attempt]) -> None:
    invented = await _inventions(searches, suspects)

    def needs_a_frame(attempt: Attempt) -> bool:
        # Models copy, or invent, when a sentence is in the target language already.
        language = _language_of(attempt.source, attempt.direction)
        if language == attempt.direction.target_language:
            attempt.keep_source()
            return False
        return attempt in invented or bool(language and attempt.is_copy and not attempt.is_certain)

    # Other inventions and copies are searched again, in one frame after another.
    retries = await _select(needs_a_frame, [a for a in suspects if a in invented or a.copied])
    for frame in FRAMES:
        retries = await _search_in_frame(searches, retries, frame) if retries else []
        retries = [each for each in retries if len(each.masked.tokens) <= SHORT_TOKENS]
    for attempt in invented:
        if attempt.hypotheses and attempt.frame is NO_FRAME:
            attempt.keep_source(TranslationWarning.WITHHELD)

    # What is too short is searched again in halves.
    translated = [each for each in suspects if each.hypotheses and not each.is_copy]
    if short := await _select(Attempt.may_have_omitted, translated):
        await _search_in_halves(searches, short)

    # What lacks a stand-in or a term, has changed a number or has looped, gets constraints.
    broken = await _select(Attempt.is_broken, [each for each in suspects if each.hypotheses])
    # Target terms inside the source help the model, but can set off an invention themselves.
    for inline_terms in (True, False) if broken else ():
        await _search_under_constraints(searches, broken, inline_terms)
        invented = await _inventions(searches, broken)
        broken = [each for each in broken if each in invented]
    for attempt in broken:
        attempt.keep_source(TranslationWarning.WITHHELD)


async def _inventions(searches: Searches, attempts: Sequence[Attempt]) -> set[Attempt]:
    translated = [each for each in attempts if each.hypotheses]
    doubtful = [each for each in translated if is_doubtful(each.direction, each.hypotheses[0])]
    translations = [(each.direction, each.hypotheses[0]) for each in doubtful]
    invented = compress(doubtful, await find_inventions(searches, translations))
    return {*invented, *await _select(_is_in_another_language, translated)}


def _is_in_another_language(attempt: Attempt) -> bool:
    """A paraphrase in the source language counts as an invention, as does a third language."""
    direction, best = attempt.direction, attempt.hypotheses[0]
    if not attempt.copied:
        return may_be_off_target(direction, best) and _is_off_target(attempt.target, direction)
    is_paraphrase = not attempt.is_copy and is_doubtful(direction, best)
    return is_paraphrase and _is_in_source_language(attempt.target, direction)


async def _search_in_frame(
    searches: Searches, attempts: list[Attempt], wanted: Frame
) -> list[Attempt]:
    """Accepts each faithful result, and returns the attempts that still have none."""
    fitted = await _for_each(lambda each: each.direction.fit_frame(wanted, each.masked), attempts)
    frames = {attempt: frame for attempt, frame in zip(attempts, fitted, strict=True) if frame}
    queries = await _for_each(lambda each: each.query(frames[each]), frames)
    found = dict(zip(frames, await searches.search(queries), strict=True))

    def is_usable(attempt: Attempt) -> bool:
        found[attempt] = _without_frame(attempt.direction, frames[attempt], found[attempt])
        return bool(found[attempt]) and _is_usable(attempt, found[attempt][0])

    def accept(attempt: Attempt) -> None:
        attempt.frame = frames[attempt]
        attempt.accept(found[attempt])

    usable = await _select(is_usable, frames)
    # The decoys get no frame, since it is without one that the model invents.
    translations = [(each.direction, found[each][0]) for each in usable]
    invented = await find_inventions(searches, translations)
    await _for_each(accept, compress(usable, map(not_, invented)))
    return [attempt for attempt in attempts if attempt.frame is NO_FRAME]


async def _search_in_halves(searches: Searches, attempts: list[Attempt]) -> None:
    """Where the whole has left something out, sound translations of its halves replace it."""

    def halve(attempt: Attempt) -> list[Query]:
        attempt.length_of_halves = 0
        halves = attempt.direction.halves(attempt.masked) or ()
        return [attempt.query(NO_FRAME)._replace(tokens=tokens) for tokens in halves]

    halved = await _for_each(halve, attempts)
    attempts, queries = list(compress(attempts, halved)), list(chain.from_iterable(halved))
    found = [best for best, *_ in await searches.search(queries)]
    translations = [(query.direction, each) for query, each in zip(queries, found, strict=True)]
    doubtful = [each for each in translations if is_doubtful(*each)]
    invented = [each for _, each in compress(doubtful, await find_inventions(searches, doubtful))]
    pairs = dict(zip(attempts, zip(found[::2], found[1::2], strict=True), strict=True))

    def accept(attempt: Attempt) -> None:
        joined = attempt.direction.join(*pairs[attempt])
        is_invented = any(half is each for half in pairs[attempt] for each in invented)
        if is_invented or not _is_usable(attempt, joined):
            return
        attempt.length_of_halves = length_of(attempt.direction.decode(joined))
        if attempt.length_of_halves > length_of(attempt.target) and attempt.has_omitted():
            attempt.frame = NO_FRAME
            attempt.accept([joined])

    await _for_each(accept, attempts)


async def _search_under_constraints(
    searches: Searches, attempts: list[Attempt], inline_terms: bool
) -> None:
    queries = await _for_each(lambda each: _constrained_query(each, inline_terms), attempts)
    found = dict(zip(attempts, await searches.search(queries), strict=True))

    def accept(attempt: Attempt) -> None:
        if hypotheses := _without_frame(attempt.direction, attempt.frame, found[attempt]):
            attempt.accept(hypotheses)
        else:
            attempt.keep_source(TranslationWarning.WITHHELD)

    await _for_each(accept, attempts)


async def _drop_bad_alternatives(searches: Searches, attempts: list[Attempt]) -> None:
    def keep_sound(attempt: Attempt) -> list[tuple[Attempt, Hypothesis]]:
        best, *others = attempt.hypotheses
        others = [each for each in others if _is_sound(attempt, each)]
        attempt.hypotheses = [best, *others]
        return [(attempt, each) for each in others if is_doubtful(attempt.direction, each)]

    doubtful = list(chain.from_iterable(await _for_each(keep_sound, attempts)))
    translations = [(attempt.direction, hypothesis) for attempt, hypothesis in doubtful]
    for attempt, invention in compress(doubtful, await find_inventions(searches, translations)):
        attempt.hypotheses = [each for each in attempt.hypotheses if each is not invention]


def _warn_of_foreign_text(attempt: Attempt) -> None:
    text, direction = attempt.sentence.foreign_text, attempt.direction
    if (
        text
        and not attempt.remembered
        and _language_of(text, direction) != direction.target_language
    ):
        attempt.warn(TranslationWarning.UNTRANSLATED)


async def _for_each(function: Callable[[Attempt], T], attempts: Iterable[Attempt]) -> list[T]:
    return await map_in_sections(function, attempts, _size)


async def _select(test: Callable[[Attempt], bool], attempts: Collection[Attempt]) -> list[Attempt]:
    return list(compress(attempts, await _for_each(test, attempts)))


def _size(attempt: Attempt) -> int:
    return (len(attempt.source) + TEXT_OVERHEAD) * max(len(attempt.hypotheses), 1)


def _quick_size(_: Attempt) -> int:
    """Of a step that does not read the sentence's text."""
    return JOB_SIZE


def _language_of(text: str, direction: Direction) -> str | None:
    return written_in(text, direction.source_language, direction.target_language)


def _is_in_source_language(text: str, direction: Direction) -> bool:
    source, target = direction.source_language, direction.target_language
    return not direction.is_within_one_language and written_in(text, target, source) == source


def _is_off_target(text: str, direction: Direction) -> bool:
    others = direction.other_targets
    return bool(others) and is_off_target(text, direction.target_language, others)


def _without_frame(
    direction: Direction, frame: Frame, hypotheses: Sequence[Hypothesis]
) -> list[Hypothesis]:
    return [bare for each in hypotheses if (bare := direction.remove_frame(frame, each))]


def _is_usable(attempt: Attempt, hypothesis: Hypothesis) -> bool:
    target = attempt.direction.decode(hypothesis)
    return hypothesis.ended and not (
        attempt.copied_share(target, ignore_case=True) >= COPIED_SHARE
        or has_loop(attempt.source, target, hypothesis)
        or _is_in_source_language(target, attempt.direction)
        or _is_off_target(target, attempt.direction)
    )


def _is_sound(attempt: Attempt, alternative: Hypothesis) -> bool:
    target = attempt.direction.decode(alternative)
    new_numbers = set(attempt.number_faults(target).invented)
    return attempt.masked.is_satisfied_by(target) and not (
        attempt.copied_share(target) >= COPIED_SHARE
        or attempt.has_changed_a_number(target)
        or not new_numbers.issubset(attempt.number_faults(attempt.target).invented)
        or _is_off_target(target, attempt.direction)
    )


def _constrained_query(attempt: Attempt, inline_terms: bool) -> Query:
    """Masks the sentence anew, so that the model can copy its terms and its changed numbers."""
    source, direction = attempt.source, attempt.direction
    looped = has_loop(source, attempt.target, attempt.hypotheses[0])
    if looped:
        attempt.warn(TranslationWarning.LOOP_STOPPED)
    numbers = attempt.number_faults(attempt.target)
    attempt.was_constrained = True
    attempt.first_pass_changed_a_number |= bool(numbers.changed)
    masked = attempt.document.mask(
        attempt.sentence,
        inline_target_terms=inline_terms,
        numbers=[attempt.masked.passage.source_range(*each) for each in numbers.copyable],
    )
    frame = (
        direction.fit_frame(attempt.frame, masked) if attempt.frame is not NO_FRAME else NO_FRAME
    )
    if frame and len(masked.tokens) <= direction.max_tokens:
        attempt.masked, attempt.frame = masked, frame
    # Forcing a phrase can set off a loop of its own, so every constrained search has some limit.
    max_repeats = max(2, most_repeats(source)) + (0 if looped else 3)
    phrases = direction.phrases(attempt.masked, attempt.frame)
    return attempt.query(attempt.frame, Constraints(phrases, max_repeats))


def _add_final_warnings(attempt: Attempt) -> None:
    if not attempt.hypotheses or attempt.sentence.sole_term:
        return
    best = attempt.hypotheses[0]
    if attempt.was_constrained:
        numbers = attempt.number_faults(attempt.target)
        if numbers.changed or (attempt.first_pass_changed_a_number and numbers.invented):
            attempt.warn(TranslationWarning.NUMBER_CHANGED)
    if attempt.has_omitted():
        attempt.warn(TranslationWarning.OMITTED)
    if not best.ended:
        attempt.warn(TranslationWarning.LENGTH_LIMIT)
    if confidence(attempt.direction, best) < LOW_CONFIDENCE:
        attempt.warn(TranslationWarning.LOW_CONFIDENCE)
    if attempt.is_copy or not attempt.target:
        attempt.warn(TranslationWarning.UNTRANSLATED)
