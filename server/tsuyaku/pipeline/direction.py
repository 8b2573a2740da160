"""From a sentence to the engine's job, and from its hypotheses back to text."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import log
from typing import NamedTuple

import numpy as np

from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.engine.search.constraints import ConstraintGuide, Phrase, WordEdges
from tsuyaku.loading.model import Model
from tsuyaku.pipeline.checks.frames import NO_FRAME, Frame
from tsuyaku.pipeline.checks.omissions import clause_boundary, usual_growth
from tsuyaku.pipeline.routing import Leg
from tsuyaku.text.alignment import WordAlignment, token_ends
from tsuyaku.text.languages import JOINING, base_language, uses_spaces
from tsuyaku.text.protection.alphabet import Alphabet, spells
from tsuyaku.text.protection.masking import Masked, Required
from tsuyaku_export.checkpoint import (
    MAX_SOURCE_TOKENS,
    MAX_TARGET_TOKENS,
    LanguagePair,
    target_limit,
)
from tsuyaku_export.vocabulary import WORD_START

Tokens = tuple[int, ...]


class Constraints(NamedTuple):
    phrases: tuple[Phrase, ...]
    max_repeats: int


class ModelTables:
    """What is slow to work out from a model's vocabularies. All its directions share it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        vocabularies = model.source_vocabulary, model.target_vocabulary
        self.alphabets = {spaced: Alphabet(*vocabularies, spaced) for spaced in (True, False)}
        config = model.config
        codes = [pair.target for pair in config.language_pairs]
        codes += [language.code for language in config.target_languages]
        self.target_languages = frozenset(map(base_language, codes))
        self.direction = lru_cache(maxsize=1024)(self._direction)

    def _direction(self, leg: Leg) -> "Direction":
        pair = self.model.config.pair(leg.source, leg.target)
        assert pair is not None
        return Direction(self, pair, leg.source_tag, leg.target_tag)

    @cached_property
    def word_edges(self) -> WordEdges:
        pieces = self.model.target_vocabulary.pieces
        joining = {each for each in set("".join(pieces)) if JOINING.match(each)} - {WORD_START}
        return WordEdges(
            frozenset(index for index, piece in enumerate(pieces) if piece[:1] in joining),
            frozenset(index for index, piece in enumerate(pieces) if piece[-1:] in joining),
            tuple(index for index, piece in enumerate(pieces) if piece in ("-", ",", WORD_START)),
            pieces,
        )


@dataclass(eq=False)
class Direction:
    """A model in one of its language pairs."""

    tables: ModelTables
    pair: LanguagePair
    source_language: str  # standard tags
    target_language: str

    def __post_init__(self) -> None:
        self.model = self.tables.model
        self.alphabet = self.tables.alphabets[uses_spaces(self.source_language)]
        self.is_within_one_language = base_language(self.source_language) == base_language(
            self.target_language
        )
        self.growth = usual_growth(self.source_language, self.target_language)
        self.other_targets = self.tables.target_languages - {base_language(self.target_language)}
        # In nats a token. Label smoothing of ε teaches a model to give no token more than 1 - ε.
        self.smoothing_cost = -log(1 - self.model.config.label_smoothing)
        self.max_tokens = MAX_SOURCE_TOKENS - len(self.source_ids(()))
        self.max_target_tokens = MAX_TARGET_TOKENS - (self.pair.language_token is not None)

    def source_ids(self, tokens: Sequence[int]) -> list[int]:
        return self.model.config.frame_source(self.pair, tokens)

    def encode(self, source: str) -> Tokens:
        return tuple(self.model.source_vocabulary.encode(source))

    def decode(self, hypothesis: Hypothesis) -> str:
        return self.model.target_vocabulary.decode(hypothesis.tokens)

    def job(self, tokens: Tokens, search: SearchOptions, constraints: Constraints | None) -> Job:
        source, language_token = self.source_ids(tokens), self.pair.language_token
        if constraints is None:
            return Job(source, search, language_token=language_token)
        guide = ConstraintGuide(
            constraints.phrases,
            self.model.config.tokens.target_end,
            self.tables.word_edges,
            max_repeats=constraints.max_repeats,
            exact=search.exact_beam,
        )
        length = target_limit(len(source)) + sum(len(each.tokens) for each in constraints.phrases)
        return Job(source, search, guide, min(length, self.max_target_tokens), language_token)

    def phrases(self, masked: Masked, frame: Frame) -> tuple[Phrase, ...]:
        """What the translation must hold: each stand-in and target term."""
        ends = token_ends(self.model.source_vocabulary, masked.tokens)
        offset = self._offset(frame)
        phrases: list[Phrase] = []
        last_ordered = None
        for required in masked.required:
            tokens = self._spell(required.text)
            if self.model.target_vocabulary.unknown_id in tokens:
                continue
            after = last_ordered if required.ordered else None
            last_ordered = len(phrases) if required.ordered else last_ordered
            positions = _positions(masked, required, ends, offset)
            is_stand_in = required.restored is not None
            phrases.append(Phrase(tokens, positions, required.open_ended, is_stand_in, after))
        return tuple(phrases)

    def align(self, masked: Masked, hypothesis: Hypothesis, target: str) -> WordAlignment:
        assert hypothesis.attention is not None
        first = len(self.pair.prefix)
        attention = hypothesis.attention[:, first : first + len(masked.tokens)]
        source_ends = token_ends(self.model.source_vocabulary, masked.tokens)
        target_ends = token_ends(self.model.target_vocabulary, hypothesis.tokens)
        return WordAlignment(masked.passage.text, source_ends, target, target_ends, attention)

    def fit_frame(self, frame: Frame, masked: Masked) -> Frame | None:
        """The frame with a label that is free in this sentence, if it can be used at all."""
        text = masked.passage.text
        if frame.label:
            free = (code for code in self.alphabet.codes() if code.lower() not in text.lower())
            frame = frame._replace(label=next(free))
        is_readable = spells(self.model.source_vocabulary, (frame.before + frame.closing).strip())
        fits = len(self.add_frame(frame, masked)) <= self.max_tokens
        return frame if is_readable and fits and frame.suits(text) else None

    def add_frame(self, frame: Frame, masked: Masked) -> Tokens:
        if frame is NO_FRAME:
            return tuple(masked.tokens)
        return (*self.encode(frame.before), *masked.tokens, *self.encode(frame.closing))

    def remove_frame(self, frame: Frame, hypothesis: Hypothesis) -> Hypothesis | None:
        """The hypothesis as it would be for the bare sentence, if the frame can be taken off."""
        if frame is NO_FRAME:
            return hypothesis
        vocabulary = self.model.target_vocabulary
        if not (found := frame.remove(self.decode(hypothesis))):
            return None
        start, text = found
        tokens = vocabulary.encode(text)
        if not tokens or vocabulary.unknown_id in tokens or len(tokens) >= self.max_target_tokens:
            return None
        attention = hypothesis.attention
        if attention is not None:
            # Each new token takes the row of the old one in which it ends.
            ends = start + np.array(token_ends(vocabulary, tokens))
            rows = np.searchsorted(token_ends(vocabulary, hypothesis.tokens)[:-1], ends)
            frame_columns = range(len(self.pair.prefix), self._offset(frame))
            attention = np.delete(attention[rows], frame_columns, axis=1)
        return replace(hypothesis, tokens=tokens, attention=attention)

    def halves(self, masked: Masked) -> tuple[Tokens, Tokens] | None:
        if (end := clause_boundary(masked.passage.text)) is None:
            return None
        ends = token_ends(self.model.source_vocabulary, masked.tokens)
        cut = max(1, min(bisect_right(ends, end), len(ends) - 1))
        return tuple(masked.tokens[:cut]), tuple(masked.tokens[cut:])

    def join(self, first: Hypothesis, second: Hypothesis) -> Hypothesis:
        """The hypothesis for a sentence, from those for its halves."""
        attention = None
        if first.attention is not None and second.attention is not None:
            # Of the first half's source the end token goes, and of the second's the prefix.
            left, right = first.attention[:, :-1], second.attention[:, len(self.pair.prefix) :]
            attention = np.vstack([
                np.pad(left, ((0, 0), (0, right.shape[1]))),
                np.pad(right, ((0, 0), (left.shape[1], 0))),
            ])  # fmt: skip
        return Hypothesis(
            [*first.tokens, *second.tokens],
            first.score + second.score,
            first.log_probability + second.log_probability,
            first.ended and second.ended,
            attention,
        )

    def _offset(self, frame: Frame) -> int:
        """The source position of the sentence's first token."""
        return len(self.pair.prefix) + len(self.encode(frame.before))

    def _spell(self, text: str) -> Tokens:
        vocabulary = self.model.target_vocabulary
        tokens = vocabulary.encode(text)
        if not uses_spaces(self.target_language) and not JOINING.match(text):
            # Inside a sentence of an unspaced script, a word has no mark in front.
            stop = vocabulary.encode("。")
            inside = vocabulary.encode(f"。{text}")
            tokens = inside[len(stop) :] if inside[: len(stop)] == stop else tokens
        return tuple(tokens)


def _positions(masked: Masked, required: Required, ends: list[int], offset: int) -> range:
    start, end = map(masked.passage.position, required.source)
    first, last = np.searchsorted(ends, [start + 1, end]).tolist()
    return range(offset + first, offset + last + 1)
