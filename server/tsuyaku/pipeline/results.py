"""Puts a text's Translation together from its sentences, and joins the halves of a pivot."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

from tsuyaku.engine.jobs import Hypothesis
from tsuyaku.messages import (
    Alignment,
    Alternative,
    SentenceWarning,
    Translation,
    TranslationWarning,
)
from tsuyaku.pipeline.attempt import Attempt
from tsuyaku.text.document import Document
from tsuyaku.text.passage import Range
from tsuyaku.text.protection.restoring import Piece

Ranged = TypeVar("Ranged", Alignment, Alternative, SentenceWarning)

# Each alternative is a whole copy of the text, so a long text gets fewer than were asked for.
MAX_ALTERNATIVE_CHARACTERS = 1_000_000
_TRIES_PER_ALTERNATIVE = 4  # different hypotheses can come to the same text


def assemble(
    document: Document, attempts: Sequence[Attempt], models: tuple[str, ...], aligned: bool
) -> Translation:
    best = [_best_pieces(attempt) for attempt in attempts]
    score = sum([each.hypotheses[0].score for each in attempts if each.hypotheses], 0.0)
    assembly = document.assemble(best)
    warnings = [
        SentenceWarning(warning, each.sentence.start, each.sentence.end, *assembly.target_ranges[i])
        for i, each in enumerate(attempts)
        for warning in each.warnings
    ]
    return Translation(
        assembly.text,
        score,
        _alternatives(document, attempts, best, assembly.text, score),
        _kinds(warnings),
        tuple(assembly.sentence_alignments) if aligned else (),
        tuple(assembly.word_alignments) if aligned else (),
        tuple(warnings),
        models=models,
    )


def unchanged(text: str, *warnings: TranslationWarning) -> Translation:
    whole = tuple(SentenceWarning(each, 0, len(text), 0, len(text)) for each in warnings)
    return Translation(text, warnings=warnings, sentence_warnings=whole)


def concatenate(sources: Sequence[str], parts: Sequence[Translation]) -> Translation:
    """The translation of a text, from those of its consecutive parts."""
    source_starts = list(accumulate(map(len, sources), initial=0))
    target_starts = list(accumulate((len(each.text) for each in parts), initial=0))
    text, score = "".join(each.text for each in parts), sum(each.score for each in parts)

    def moved(ranged: Ranged, index: int) -> Ranged:
        source, target = source_starts[index], target_starts[index]
        return replace(
            ranged,
            source_start=ranged.source_start + source,
            source_end=ranged.source_end + source,
            target_start=ranged.target_start + target,
            target_end=ranged.target_end + target,
        )

    def gathered(field: str) -> tuple[Any, ...]:
        return tuple(
            moved(each, i) for i, part in enumerate(parts) for each in getattr(part, field)
        )

    swaps = [
        (part.score - each.score, i, each)
        for i, part in enumerate(parts)
        for each in part.alternatives
    ]
    wanted = min(
        max(len(each.alternatives) for each in parts), MAX_ALTERNATIVE_CHARACTERS // len(text)
    )
    alternatives = tuple(
        replace(
            moved(each, i),
            text=text[: target_starts[i]] + each.text + text[target_starts[i + 1] :],
            score=score - loss,
        )
        for loss, i, each in sorted(swaps, key=itemgetter(0))[:wanted]
    )
    warnings = gathered("sentence_warnings")
    return Translation(
        text,
        score,
        alternatives,
        _kinds(warnings),
        gathered("sentence_alignments"),
        gathered("word_alignments"),
        warnings,
        models=tuple(dict.fromkeys(name for each in parts for name in each.models)),
    )


def _kinds(warnings: Sequence[SentenceWarning]) -> tuple[TranslationWarning, ...]:
    kinds = {each.warning for each in warnings}
    return tuple(each for each in TranslationWarning if each in kinds) if kinds else ()


def _best_pieces(attempt: Attempt) -> list[Piece]:
    if attempt.remembered:
        return [Piece(attempt.sentence.passage.escape(attempt.remembered))]
    if not attempt.hypotheses:
        return attempt.document.untranslated(attempt.sentence)
    return _pieces(attempt, attempt.hypotheses[0], attempt.target)


def _pieces(attempt: Attempt, hypothesis: Hypothesis, target: str) -> list[Piece]:
    align = None
    if hypothesis.attention is not None:
        align = partial(attempt.direction.align, attempt.masked, hypothesis)
    return attempt.document.restore(attempt.sentence, attempt.masked, target, align)


def _alternatives(
    document: Document,
    attempts: Sequence[Attempt],
    best: list[list[Piece]],
    best_text: str,
    best_score: float,
) -> tuple[Alternative, ...]:
    """Each differs from the best translation in one sentence. Those that lose least come first."""
    if not attempts or attempts[0].search.hypotheses == 1:
        return ()
    wanted = min(attempts[0].search.hypotheses - 1, MAX_ALTERNATIVE_CHARACTERS // len(best_text))
    swaps = [
        (attempt.hypotheses[0].score - hypothesis.score, index, hypothesis)
        for index, attempt in enumerate(attempts)
        for hypothesis in attempt.hypotheses[1:]
    ]
    swaps.sort(key=lambda swap: swap[0])
    found: dict[str, Alternative] = {}
    for loss, index, hypothesis in swaps[: _TRIES_PER_ALTERNATIVE * wanted]:
        attempt = attempts[index]
        pieces = _pieces(attempt, hypothesis, attempt.direction.decode(hypothesis))
        assembly = document.assemble([*best[:index], pieces, *best[index + 1 :]])
        ranges = attempt.sentence.start, attempt.sentence.end, *assembly.target_ranges[index]
        if assembly.text != best_text:
            found.setdefault(assembly.text, Alternative(assembly.text, best_score - loss, *ranges))
        if len(found) == wanted:
            break
    return tuple(found.values())


def join_pivot(first: Translation, second: Translation, aligned: bool) -> Translation:
    """One translation from two, with all ranges in the first's source and the second's text.

    Both need their sentence alignments.
    """
    to_source = _RangeMap([(*_target(each), *_source(each)) for each in first.sentence_alignments])
    to_target = _RangeMap([(*_source(each), *_target(each)) for each in second.sentence_alignments])
    word_to_source = _RangeMap([(*_target(each), *_source(each)) for each in first.word_alignments])
    warnings = [
        *(
            SentenceWarning(each.warning, *_source(each), *to_target(_target(each)))
            for each in first.sentence_warnings
        ),
        *(
            SentenceWarning(each.warning, *to_source(_source(each)), *_target(each))
            for each in second.sentence_warnings
        ),
    ]
    warnings = sorted(dict.fromkeys(warnings), key=attrgetter("source_start"))
    alternatives = [
        Alternative(each.text, first.score + each.score, *to_source(_source(each)), *_target(each))
        for each in second.alternatives
    ]
    joined = replace(
        second,
        score=first.score + second.score,
        alternatives=tuple(alternatives),
        warnings=_kinds(warnings),
        sentence_warnings=tuple(warnings),
        sentence_alignments=(),
        word_alignments=(),
    )
    if not aligned:
        return joined
    return replace(
        joined,
        sentence_alignments=tuple(
            Alignment(*_source(each), *to_target(_target(each)))
            for each in first.sentence_alignments
        ),
        word_alignments=tuple(
            Alignment(*word_to_source(_source(each)), *_target(each))
            for each in (second.word_alignments if first.word_alignments else ())
        ),
    )


def _source(each: Alignment | SentenceWarning | Alternative) -> Range:
    return each.source_start, each.source_end


def _target(each: Alignment | SentenceWarning | Alternative) -> Range:
    return each.target_start, each.target_end


class _RangeMap:
    """Maps a range of one text to the parts of another that are aligned with its two ends."""

    def __init__(self, links: Sequence[tuple[int, int, int, int]]) -> None:
        self._links = sorted(links) or [(0, 0, 0, 0)]
        self._starts = [link[0] for link in self._links]

    def __call__(self, span: Range) -> Range:
        first, last = (
            self._links[max(bisect_right(self._starts, offset) - 1, 0)]
            for offset in (span[0], span[1] - 1)
        )
        return min(first[2], last[2]), max(first[3], last[3])
