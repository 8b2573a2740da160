"""Translates the sentences of a request in up to two passes.

The first is a free search, which is the fastest and nearly always right. Only a sentence whose
result looks wrong goes through the second, which checks it and searches again.
"""

from collections.abc import Sequence
from typing import Any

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
from tsuyaku.pipeline.checks.numbers import changed_numbers, copyable, invented_numbers
from tsuyaku.pipeline.detection import is_off_target, written_in
from tsuyaku.pipeline.direction import Constraints, Direction
from tsuyaku.pipeline.futures import RequestFuture
from tsuyaku.pipeline.searches import Progress, Query, Searches

# A longer sentence gets one frame only: more would cost much, and seldom help.
SHORT_TOKENS = 16


class Passes:
    def __init__(self, future: RequestFuture[Any], searches: Searches) -> None:
        self._future, self._searches = future, searches
        self._each = future.each

    async def translate(self, attempts: Sequence[Attempt], progress: Progress | None) -> None:
        """Leaves each attempt with its hypotheses and its warnings."""
        readable = [each for each in attempts if not each.sentence.foreign_text]
        queries = [attempt.query(NO_FRAME) for attempt in self._each(readable)]
        suspects = []
        found = await self._searches.search(queries, progress)
        for attempt, hypotheses in zip(self._each(readable), found, strict=True):
            attempt.accept(hypotheses)
            if attempt.looks_wrong():
                suspects.append(attempt)

        if suspects:
            await self._second_pass(suspects)
        if len(readable) < len(attempts):
            await self._warn_of_foreign_text(attempts)
        if with_alternatives := [each for each in readable if len(each.hypotheses) > 1]:
            await self._drop_bad_alternatives(with_alternatives)
        for attempt in self._each(readable):
            _add_final_warnings(attempt)

    async def _second_pass(self, suspects: list[Attempt]) -> None:
        invented = await self._inventions(suspects)
        suspects = [
            each
            for each in self._each(suspects)
            if each in invented or each.copied or each.is_broken()
        ]
        if not suspects:
            return
        await self._future.leave_worker()

        # Models copy, or invent, when a sentence is in the target language already.
        retries = []
        for attempt in self._each(suspects):
            if attempt in invented or attempt.copied:
                language = _language_of(attempt.source, attempt.direction)
                if language == attempt.direction.target_language:
                    attempt.keep_source()
                elif attempt in invented or (language and _may_yet_translate(attempt)):
                    retries.append(attempt)

        # Other inventions and copies are searched again, in one frame after another.
        for frame in FRAMES:
            retries = await self._search_in_frame(retries, frame)
            retries = [each for each in retries if len(each.masked.tokens) <= SHORT_TOKENS]
        for attempt in invented:
            if attempt.hypotheses and attempt.frame is NO_FRAME:
                attempt.keep_source(TranslationWarning.WITHHELD)

        # What lacks a stand-in or a term, has changed a number or has looped, gets constraints.
        broken = [each for each in self._each(suspects) if each.hypotheses and each.is_broken()]
        # Target terms inside the source help the model, but can set off an invention themselves.
        for inline_terms in (True, False):
            await self._search_under_constraints(broken, inline_terms)
            invented = await self._inventions(broken)
            broken = [each for each in broken if each in invented]
        for attempt in broken:
            attempt.keep_source(TranslationWarning.WITHHELD)

    async def _inventions(self, attempts: Sequence[Attempt]) -> set[Attempt]:
        doubtful = [
            each
            for each in attempts
            if each.hypotheses and is_doubtful(each.direction, each.hypotheses[0])
        ]
        translations = [(each.direction, each.hypotheses[0]) for each in doubtful]
        invented = await find_inventions(self._searches, translations)
        found = {each for each, is_invented in zip(doubtful, invented, strict=True) if is_invented}
        # A paraphrase in the source language is an invention too, though it depends on its source.
        for attempt in self._each(doubtful):
            if attempt.copied and not attempt.is_copy:
                await self._future.leave_worker()
                if _is_in_source_language(attempt.target, attempt.direction):
                    found.add(attempt)
        # So is a translation into another language than the one that was asked for.
        for attempt in self._each(
            [each for each in attempts if each.hypotheses and not each.copied]
        ):
            if may_be_off_target(attempt.direction, attempt.hypotheses[0]):
                await self._future.leave_worker()
                if _is_off_target(attempt.target, attempt.direction):
                    found.add(attempt)
        return found

    async def _search_in_frame(self, attempts: list[Attempt], wanted: Frame) -> list[Attempt]:
        """Accepts each faithful result, and returns the attempts that still have none."""
        frames = {
            attempt: frame
            for attempt in self._each(attempts)
            if (frame := attempt.direction.fit_frame(wanted, attempt.masked))
        }
        found = await self._searches.search([each.query(frames[each]) for each in frames])
        candidates = {}
        for attempt, framed in zip(self._each(frames), found, strict=True):
            hypotheses = _without_frame(attempt.direction, frames[attempt], framed)
            if hypotheses and _is_usable(attempt, hypotheses[0]):
                candidates[attempt] = hypotheses

        # The decoys get no frame, since it is without one that the model invents.
        translations = [(each.direction, hypotheses[0]) for each, hypotheses in candidates.items()]
        invented = await find_inventions(self._searches, translations)
        for attempt, is_invented in zip(candidates, invented, strict=True):
            if not is_invented:
                attempt.frame = frames[attempt]
                attempt.accept(candidates[attempt])
        return [attempt for attempt in attempts if attempt.frame is NO_FRAME]

    async def _search_under_constraints(self, attempts: list[Attempt], inline_terms: bool) -> None:
        queries = [_constrained_query(attempt, inline_terms) for attempt in self._each(attempts)]
        found = await self._searches.search(queries)
        for attempt, framed in zip(self._each(attempts), found, strict=True):
            if hypotheses := _without_frame(attempt.direction, attempt.frame, framed):
                attempt.accept(hypotheses)
            else:
                attempt.keep_source(TranslationWarning.WITHHELD)

    async def _drop_bad_alternatives(self, attempts: list[Attempt]) -> None:
        await self._future.leave_worker()
        doubtful = []
        for attempt in self._each(attempts):
            others = [each for each in attempt.hypotheses[1:] if _is_sound(attempt, each)]
            attempt.hypotheses = [*attempt.hypotheses[:1], *others]
            doubtful += [(attempt, each) for each in others if is_doubtful(attempt.direction, each)]
        translations = [(attempt.direction, hypothesis) for attempt, hypothesis in doubtful]
        invented = await find_inventions(self._searches, translations)
        for (attempt, hypothesis), is_invented in zip(self._each(doubtful), invented, strict=True):
            if is_invented:
                attempt.hypotheses = [each for each in attempt.hypotheses if each is not hypothesis]

    async def _warn_of_foreign_text(self, attempts: Sequence[Attempt]) -> None:
        await self._future.leave_worker()
        for attempt in self._each(attempts):
            text, direction = attempt.sentence.foreign_text, attempt.direction
            if text and _language_of(text, direction) != direction.target_language:
                attempt.warn(TranslationWarning.UNTRANSLATED)


def _language_of(text: str, direction: Direction) -> str | None:
    return written_in(text, direction.source_language, direction.target_language)


def _is_in_source_language(text: str, direction: Direction) -> bool:
    source, target = direction.source_language, direction.target_language
    return not direction.is_within_one_language and written_in(text, target, source) == source


def _is_off_target(text: str, direction: Direction) -> bool:
    others = direction.other_targets
    return bool(others) and is_off_target(text, direction.target_language, others)


def _may_yet_translate(attempt: Attempt) -> bool:
    return attempt.is_copy and not attempt.is_certain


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
    return attempt.masked.is_satisfied_by(target) and not (
        attempt.copied_share(target) >= COPIED_SHARE
        or changed_numbers(attempt.source, target)
        or invented_numbers(f"{attempt.source}\n{attempt.target}", target)
        or _is_off_target(target, attempt.direction)
    )


def _constrained_query(attempt: Attempt, inline_terms: bool) -> Query:
    """Masks the sentence anew, so that the model can copy its terms and its changed numbers."""
    source, direction = attempt.source, attempt.direction
    looped = has_loop(source, attempt.target, attempt.hypotheses[0])
    if looped:
        attempt.warn(TranslationWarning.LOOP_STOPPED)
    numbers = changed_numbers(source, attempt.target)
    attempt.was_constrained = True
    attempt.changed_a_number |= bool(numbers)
    masked = attempt.document.mask(
        attempt.sentence,
        inline_target_terms=inline_terms,
        numbers=[attempt.masked.passage.source_range(*each) for each in copyable(source, numbers)],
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
    if attempt.was_constrained and (
        changed_numbers(attempt.source, attempt.target)
        or (attempt.changed_a_number and invented_numbers(attempt.source, attempt.target))
    ):
        attempt.warn(TranslationWarning.NUMBER_CHANGED)
    if not best.ended:
        attempt.warn(TranslationWarning.LENGTH_LIMIT)
    if confidence(attempt.direction, best) < LOW_CONFIDENCE:
        attempt.warn(TranslationWarning.LOW_CONFIDENCE)
    if attempt.is_copy or not attempt.target:
        attempt.warn(TranslationWarning.UNTRANSLATED)
