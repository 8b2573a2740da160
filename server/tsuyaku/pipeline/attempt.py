"""One sentence on its way through the passes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tsuyaku.engine.jobs import Hypothesis, SearchOptions
from tsuyaku.messages import TranslationWarning
from tsuyaku.pipeline.checks.faithfulness import (
    COPIED_SHARE,
    copied_share,
    is_certain,
    is_doubtful,
    may_be_off_target,
)
from tsuyaku.pipeline.checks.frames import NO_FRAME, Frame
from tsuyaku.pipeline.checks.loops import has_loop
from tsuyaku.pipeline.checks.numbers import NumberFaults, compare_numbers
from tsuyaku.pipeline.checks.omissions import has_omitted, may_have_omitted
from tsuyaku.pipeline.checks.words import is_garbled_symbol, needs_translation
from tsuyaku.pipeline.direction import Constraints, Direction
from tsuyaku.pipeline.searches import Query
from tsuyaku.text.document import Document, Sentence
from tsuyaku.text.protection.masking import Masked

_DIGIT = re.compile(r"\d")


@dataclass(slots=True, eq=False)
class Attempt:
    direction: Direction
    search: SearchOptions
    document: Document
    sentence: Sentence
    masked: Masked
    remembered: str | None = None  # its translation in the memory, which needs no search
    frame: Frame = NO_FRAME
    hypotheses: Sequence[Hypothesis] = ()  # best first; with none, the source stays as it is
    target: str = ""  # the text of the best
    copied: float = 0.0  # the share of its words that are the source's, if that is large
    length_of_halves: float | None = None  # of their sound translations, once they are tried
    was_constrained: bool = False
    first_pass_changed_a_number: bool = False
    warnings: tuple[TranslationWarning, ...] = ()

    @property
    def source(self) -> str:
        """What the model reads."""
        return self.masked.passage.text

    @property
    def is_copy(self) -> bool:
        return self.copied >= COPIED_SHARE

    @property
    def is_certain(self) -> bool:
        return is_certain(self.direction, self.hypotheses[0])

    def query(self, frame: Frame, constraints: Constraints | None = None) -> Query:
        search = self.search
        if self.masked.needs_alignment:
            search = replace(search, attention=True)
        tokens = self.direction.add_frame(frame, self.masked)
        return Query(self.direction, tokens, search, constraints)

    def accept(self, hypotheses: Sequence[Hypothesis]) -> None:
        self.hypotheses = hypotheses
        self.target = self.direction.decode(hypotheses[0])
        model = self.direction.model
        if is_garbled_symbol(
            self.source, self.target, model.source_vocabulary, model.target_vocabulary
        ):
            self.target = self.source
        # A model is certain when it copies a name, but not when it copies "Loading".
        is_unsure_copy = self.target == self.source and not self.is_certain
        self.copied = self.copied_share(self.target, ignore_case=is_unsure_copy)
        if self.copied and not needs_translation(
            self.sentence.passage.text, model.source_vocabulary
        ):
            self.copied = 0.0

    def copied_share(self, target: str, *, ignore_case: bool = False) -> float:
        if self.direction.is_within_one_language:
            return 0.0
        source = self.source
        for required in self.masked.required:  # which are meant to be copied
            source, target = source.replace(required.text, " "), target.replace(required.text, " ")
        if ignore_case:
            source, target = source.lower(), target.lower()
        return copied_share(source, target)

    def number_faults(self, target: str) -> NumberFaults:
        languages = self.direction.source_language, self.direction.target_language
        return compare_numbers(self.source, target, *languages)

    def has_changed_a_number(self, target: str) -> bool:
        return bool(_DIGIT.search(self.source) and self.number_faults(target).changed)

    def may_have_omitted(self) -> bool:
        growth = self.direction.growth
        return self.hypotheses[0].ended and may_have_omitted(self.source, self.target, growth)

    def has_omitted(self) -> bool:
        growth, halves = self.direction.growth, self.length_of_halves
        return halves is not None and has_omitted(self.source, self.target, growth, halves)

    def keep_source(self, *warnings: TranslationWarning) -> None:
        self.hypotheses, self.warnings = (), warnings

    def warn(self, warning: TranslationWarning) -> None:
        if warning not in self.warnings:
            self.warnings += (warning,)

    def is_broken(self) -> bool:
        """Whether it lacks a stand-in or a term, has changed a number or has looped."""
        return bool(
            (self.masked.required and not self.masked.is_satisfied_by(self.target))
            or self.has_changed_a_number(self.target)
            or has_loop(self.source, self.target, self.hypotheses[0])
        )

    def looks_wrong(self) -> bool:
        best = self.hypotheses[0]
        return not self.sentence.sole_term and (
            is_doubtful(self.direction, best)
            or may_be_off_target(self.direction, best)
            or self.copied > 0
            or self.may_have_omitted()
            or self.is_broken()
        )
