"""From a sentence to the engine's job, and from its hypotheses back to text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tsuyaku.engine.jobs import Hypothesis, Job, SearchOptions
from tsuyaku.engine.search.constraints import ConstraintGuide, Phrase, WordEdges
from tsuyaku.loading.model import Model
from tsuyaku.text.alignment import WordAlignment, token_ends
from tsuyaku.text.languages import JOINING, uses_spaces
from tsuyaku.text.protection.alphabet import Alphabet
from tsuyaku.text.protection.masking import Masked, Required
from tsuyaku_export.checkpoint import (
    MAX_SOURCE_TOKENS,
    MAX_TARGET_TOKENS,
    LanguagePair,
    target_limit,
)
from tsuyaku_export.vocabulary import WORD_START


@dataclass(frozen=True)
class Direction:
    """A model in one of its language pairs."""

    model: Model
    pair: LanguagePair

    @cached_property
    def alphabet(self) -> Alphabet:
        vocabularies = self.model.source_vocabulary, self.model.target_vocabulary
        return Alphabet(*vocabularies, spaced=uses_spaces(self.pair.source))

    @property
    def max_tokens(self) -> int:
        return MAX_SOURCE_TOKENS - len(self.pair.prefix) - 1

    def source_ids(self, tokens: Sequence[int]) -> list[int]:
        return [*self.pair.prefix, *tokens, self.model.config.tokens.source_end]

    def free_job(self, masked: Masked, search: SearchOptions) -> Job:
        if masked.needs_alignment:
            search = replace(search, attention=True)
        return Job(self.source_ids(masked.tokens), search)

    def guided_job(self, masked: Masked, search: SearchOptions, max_repeats: int) -> Job:
        job = self.free_job(masked, search)
        ends = token_ends(self.model.source_vocabulary, masked.tokens)
        phrases: list[Phrase] = []
        last_ordered = None
        for required in masked.required:
            tokens = self._spell(required.text)
            if self.model.target_vocabulary.unknown_id not in tokens:
                positions = self._positions(masked, required, ends)
                after = last_ordered if required.ordered else None
                last_ordered = len(phrases) if required.ordered else last_ordered
                phrases.append(
                    Phrase(
                        tokens, positions, required.open_ended, required.restored is not None, after
                    )
                )
        end = self.model.config.tokens.target_end
        guide = ConstraintGuide(
            phrases, end, self._word_edges, max_repeats=max_repeats, exact=search.exact_beam
        )
        length = target_limit(len(job.source)) + sum(len(phrase.tokens) for phrase in phrases)
        return replace(job, guide=guide, max_length=min(length, MAX_TARGET_TOKENS))

    def decode(self, hypothesis: Hypothesis) -> str:
        return self.model.target_vocabulary.decode(hypothesis.tokens)

    def align(self, masked: Masked, hypothesis: Hypothesis, target: str) -> WordAlignment:
        assert hypothesis.attention is not None
        first = len(self.pair.prefix)
        attention = hypothesis.attention[:, first : first + len(masked.tokens)]
        source_ends = token_ends(self.model.source_vocabulary, masked.tokens)
        target_ends = token_ends(self.model.target_vocabulary, hypothesis.tokens)
        return WordAlignment(masked.passage.text, source_ends, target, target_ends, attention)

    def _spell(self, text: str) -> tuple[int, ...]:
        vocabulary = self.model.target_vocabulary
        tokens = vocabulary.encode(text)
        if not uses_spaces(self.pair.target) and not JOINING.match(text):
            # Inside a sentence of an unspaced script, a word has no mark in front.
            stop = vocabulary.encode("。")
            inside = vocabulary.encode(f"。{text}")
            tokens = inside[len(stop) :] if inside[: len(stop)] == stop else tokens
        return tuple(tokens)

    def _positions(self, masked: Masked, required: Required, ends: list[int]) -> range:
        start, end = map(masked.passage.position, required.source)
        first, last = np.searchsorted(ends, [start + 1, end]).tolist()
        return range(len(self.pair.prefix) + first, len(self.pair.prefix) + last + 1)

    @cached_property
    def _word_edges(self) -> WordEdges:
        pieces = self.model.target_vocabulary.pieces
        joining = {each for each in set("".join(pieces)) if JOINING.match(each)} - {WORD_START}
        return WordEdges(
            frozenset(index for index, piece in enumerate(pieces) if piece[:1] in joining),
            frozenset(index for index, piece in enumerate(pieces) if piece[-1:] in joining),
            tuple(index for index, piece in enumerate(pieces) if piece in ("-", ",", WORD_START)),
        )
