"""Translates the sentences of a request in up to two passes.

The first is a free search, which is the fastest and nearly always right. A sentence that then
lacks a stand-in or a term, has changed a number or has looped is searched again under a guide.
"""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.messages import Alternative, Translation, TranslationWarning
from tsuyaku.pipeline.checks import (
    LOW_CONFIDENCE,
    changed_numbers,
    has_loop,
    invented_numbers,
    is_untranslated,
    most_repeats,
)
from tsuyaku.pipeline.direction import Direction
from tsuyaku.pipeline.futures import continue_with
from tsuyaku.text.document import Document, Sentence
from tsuyaku.text.protection.masking import Masked, mask
from tsuyaku.text.protection.restoring import (
    Piece,
    complete,
    match_opening_case,
    restore,
    unchanged,
)

LIGHT_WORK = 32  # sentences that the engine's worker may put together itself


@dataclass(slots=True)
class _Attempt:
    """The state of one sentence."""

    document: Document
    sentence: Sentence
    masked: Masked
    hypotheses: Sequence[Hypothesis] = ()
    changed_a_number: bool = False  # in the first pass
    warnings: set[TranslationWarning] = field(default_factory=set)


class Passes:
    def __init__(
        self, direction: Direction, documents: list[Document], search: SearchOptions
    ) -> None:
        self._direction, self._search = direction, search
        self._documents = [
            (document, [_Attempt(document, each, each.masked) for each in document.sentences])
            for document in documents
        ]
        self._attempts = [attempt for _, attempts in self._documents for attempt in attempts]

    def start(
        self, progress: Callable[[int], None] | None, caller: Hashable
    ) -> Future[list[Translation]]:
        result: Future[list[Translation]] = Future()
        engine, heavy = self._direction.model.engine, len(self._attempts) > LIGHT_WORK
        retried: list[_Attempt] = []

        def review(found: list[list[Hypothesis]]) -> None:
            jobs = []
            for attempt, hypotheses in zip(self._attempts, found, strict=True):
                attempt.hypotheses = hypotheses
                if job := self._second_job(attempt):
                    retried.append(attempt)
                    jobs.append(job)
            if jobs:
                continue_with(result, engine.submit(jobs), finish, heavy=heavy)
            else:
                finish([])

        def finish(found: list[list[Hypothesis]]) -> None:
            for attempt, hypotheses in zip(retried, found, strict=True):
                attempt.hypotheses = hypotheses
                source, target = attempt.masked.passage.text, self._direction.decode(hypotheses[0])
                remains = attempt.changed_a_number and invented_numbers(source, target)
                if remains or changed_numbers(source, target):
                    attempt.warnings.add(TranslationWarning.NUMBER_CHANGED)
            result.set_result([self._translation(*each) for each in self._documents])

        jobs = [self._direction.free_job(each.masked, self._search) for each in self._attempts]
        continue_with(result, engine.submit(jobs, progress, caller), review, heavy=heavy)
        return result

    def _second_job(self, attempt: _Attempt) -> Job | None:
        masked, best = attempt.masked, attempt.hypotheses[0]
        source, target = masked.passage.text, self._direction.decode(best)
        numbers = [masked.passage.source_range(*at) for at in changed_numbers(source, target)]
        if is_untranslated(source, target):
            attempt.warnings.add(TranslationWarning.LOW_CONFIDENCE)
        looped = has_loop(source, target, best.ended)
        if attempt.sentence.sole_term or (
            not numbers and not looped and masked.is_satisfied_by(target)
        ):
            return None
        sentence, alphabet = attempt.sentence, self._direction.alphabet
        insistent = mask(
            sentence.passage,
            attempt.document.source,
            alphabet,
            sentence.terms,
            insist=True,
            numbers=numbers,
        )
        if len(insistent.tokens) <= self._direction.max_tokens:
            attempt.masked = insistent
        attempt.changed_a_number = bool(numbers)
        if looped:
            attempt.warnings.add(TranslationWarning.LOOP_STOPPED)
        # Forcing a phrase can set off a loop of its own, so every guided search has some limit.
        max_repeats = max(2, most_repeats(source)) + (0 if looped else 3)
        return self._direction.guided_job(attempt.masked, self._search, max_repeats)

    def _translation(self, document: Document, attempts: list[_Attempt]) -> Translation:
        best = [self._pieces(attempt, attempt.hypotheses[0]) for attempt in attempts]
        score = sum((attempt.hypotheses[0].score for attempt in attempts), 0.0)
        assembly = document.assemble(best)
        warnings = {warning for attempt in attempts for warning in _warnings(attempt)}
        aligned = self._search.attention
        return Translation(
            assembly.text,
            score,
            self._alternatives(document, attempts, best, Alternative(assembly.text, score)),
            tuple(each for each in TranslationWarning if each in warnings) if warnings else (),
            tuple(assembly.sentence_alignments) if aligned else (),
            tuple(assembly.word_alignments) if aligned else (),
        )

    def _pieces(self, attempt: _Attempt, hypothesis: Hypothesis) -> list[Piece]:
        masked = attempt.masked
        if term := attempt.sentence.sole_term:
            return [Piece(masked.passage.escape(term), attempt.sentence.terms[0][:2])]
        target = complete(masked, self._direction.decode(hypothesis).strip())
        if target == masked.passage.text and not attempt.sentence.terms:
            return unchanged(masked.passage, attempt.sentence.start, attempt.sentence.end)
        target = match_opening_case(masked, target)
        traced = hypothesis.attention is not None
        return restore(
            masked, target, self._direction.align(masked, hypothesis, target) if traced else None
        )

    def _alternatives(
        self,
        document: Document,
        attempts: list[_Attempt],
        best: list[list[Piece]],
        top: Alternative,
    ) -> tuple[Alternative, ...]:
        """Each differs from the best translation in one sentence."""
        wanted = self._search.hypotheses - 1
        if not wanted:
            return ()
        swaps = [
            (attempt.hypotheses[0].score - hypothesis.score, index, hypothesis)
            for index, attempt in enumerate(attempts)
            for hypothesis in attempt.hypotheses[1:]
            if attempt.masked.is_satisfied_by(self._direction.decode(hypothesis))
        ]
        found = {top.text: top}
        for loss, index, hypothesis in sorted(swaps, key=lambda swap: swap[0])[: 4 * wanted]:
            pieces = [*best[:index], self._pieces(attempts[index], hypothesis), *best[index + 1 :]]
            text = document.assemble(pieces).text
            found.setdefault(text, Alternative(text, top.score - loss))
            if len(found) > wanted:
                break
        return tuple(found.values())[1:]


def _warnings(attempt: _Attempt) -> set[TranslationWarning]:
    best = attempt.hypotheses[0]
    if not best.ended:
        attempt.warnings.add(TranslationWarning.LENGTH_LIMIT)
    if best.log_probability < LOW_CONFIDENCE * (len(best.tokens) + 1):
        attempt.warnings.add(TranslationWarning.LOW_CONFIDENCE)
    return attempt.warnings
