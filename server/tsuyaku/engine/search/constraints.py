"""A guide that makes the search write given phrases, and keeps it out of loops.

Phrases follow Hu et al. (2019), "Improved Lexically Constrained Decoding for Translation and
Monolingual Rewriting": candidates are put in banks by how much of the phrases they have written,
and the beam takes the best of each bank in turn. As in Hasler et al. (2018), a phrase is begun
only where the model looks at the words that it translates.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np

from tsuyaku.engine.jobs import WANTED_TOKENS, Floats, Integers
from tsuyaku_export.vocabulary import WORD_START

ATTENTION_TO_BEGIN = 0.25  # the share of attention on a phrase's source at which it may be begun
MARGIN = 1.0  # how far, in log-probability, a candidate may lie behind the best of its bank


@dataclass(frozen=True)
class Phrase:
    tokens: tuple[int, ...]
    source: range  # the source positions that it translates
    open_ended: bool = False  # its last word may go on, with an ending or as a compound
    once: bool = False  # may not be written a second time
    after: int | None = None  # the index of a phrase that must be written first


@dataclass(frozen=True)
class WordEdges:
    """Tokens that begin and that end with a letter or digit. Two such in a row share a word."""

    joins_previous: frozenset[int]
    joins_next: frozenset[int]
    separators: tuple[int, ...] = ()  # a few tokens that end a word, and not the sentence
    pieces: Sequence[str] = ()  # each token's text; without them, a phrase has only one spelling


@dataclass
class _Beam:
    tokens: tuple[int, ...] = ()
    written: frozenset[int] = frozenset()  # indices of phrases
    begun: tuple[int, int] | None = None  # a phrase, and how many of its tokens are written
    needs_word_end: bool = False
    moves: dict[int, tuple[int, int]] = field(default_factory=dict)  # `begun`, by the next token


class ConstraintGuide:
    """`max_repeats` limits how often a run of tokens may come in a row. `exact` prunes nothing."""

    def __init__(
        self,
        phrases: Sequence[Phrase],
        end_token: int,
        edges: WordEdges,
        *,
        max_repeats: int | None = None,
        exact: bool = False,
    ) -> None:
        self._phrases = phrases
        self._end_token = end_token
        self._edges = edges
        self._max_repeats = max_repeats
        self._margin = np.inf if exact else MARGIN
        self._beams = [_Beam()]

    def wanted(self) -> list[list[int]]:
        wanted = []
        for beam in self._beams:
            if beam.begun:
                index, length = beam.begun
                wanted.append([self._phrases[index].tokens[length]])
            else:
                first_tokens = dict.fromkeys(
                    self._phrases[i].tokens[0] for i in self._available(beam)
                )
                # Behind the last phrase, every likely token might be one that extends its word.
                way_out = list(self._edges.separators) if beam.needs_word_end else []
                wanted.append([*first_tokens][:WANTED_TOKENS] or way_out)
        return wanted

    def rank(
        self, tokens: Integers, cumulative: Floats, attention: Floats, steps_left: int
    ) -> Floats:
        candidates = []
        for row, beam in enumerate(self._beams):
            columns = np.flatnonzero(cumulative[row] > -np.inf)
            offered = dict(
                zip(tokens[row, columns].tolist(), cumulative[row, columns].tolist(), strict=True)
            )
            banks = self._banks(beam, offered, attention[row], steps_left)
            candidates += [
                (log_probability, banks[token], row, column)
                for (token, log_probability), column in zip(
                    offered.items(), columns.tolist(), strict=True
                )
                if token in banks
            ]
        priorities = np.full(cumulative.shape, -np.inf, np.float32)
        best: dict[int, float] = {}
        taken: Counter[int] = Counter()
        for log_probability, bank, row, column in sorted(candidates, reverse=True):
            if log_probability >= best.setdefault(bank, log_probability) - self._margin:
                # The best of every bank come before any second best, and higher banks first.
                priorities[row, column] = bank / (bank + 1) - taken[bank]
                taken[bank] += 1
        return priorities

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        self._beams = [
            self._extend(self._beams[parent], token)
            for parent, token in zip(parents, tokens, strict=True)
        ]

    def _banks(
        self, beam: _Beam, offered: dict[int, float], attention: Floats, steps_left: int
    ) -> dict[int, int]:
        """For each token that is allowed, how many tokens of phrases the beam would then hold."""
        bank = sum(len(self._phrases[index].tokens) for index in beam.written)
        needed = sum(len(phrase.tokens) for phrase in self._phrases) - bank
        wants_to_end = max(offered, key=offered.__getitem__, default=None) == self._end_token
        urgent = needed > 0 and (wants_to_end or needed >= steps_left)
        beam.moves = self._moves(beam, attention, urgent, offered)
        banks = {token: bank + length for token, (_, length) in beam.moves.items()}
        if urgent and banks:
            return banks
        allowed = offered.keys() - self._forbidden(beam) - ({self._end_token} if needed else set())
        if beam.needs_word_end:
            allowed = {token for token in allowed if token not in self._edges.joins_previous}
        return dict.fromkeys(allowed, bank) | banks

    def _available(self, beam: _Beam) -> list[int]:
        return [
            index
            for index, phrase in enumerate(self._phrases)
            if index not in beam.written and (phrase.after is None or phrase.after in beam.written)
        ]

    def _moves(
        self, beam: _Beam, attention: Floats, urgent: bool, offered: Container[int]
    ) -> dict[int, tuple[int, int]]:
        if beam.begun:
            index, length = beam.begun
            return {self._phrases[index].tokens[length]: (index, length + 1)}
        shares = {
            index: float(
                attention[
                    self._phrases[index].source.start : self._phrases[index].source.stop
                ].sum()
            )
            for index in self._available(beam)
            if self._phrases[index].tokens[0] in offered
        }
        # Of phrases that begin alike, the one with the most attention comes last and wins.
        return {
            self._phrases[index].tokens[0]: (index, 1)
            for index in sorted(shares, key=shares.__getitem__)
            if urgent or shares[index] >= ATTENTION_TO_BEGIN
        }

    def _forbidden(self, beam: _Beam) -> set[int]:
        available = self._available(beam)
        forbidden = set()
        for index, phrase in enumerate(self._phrases):
            barred = phrase.once and index not in available
            if barred and self._ends_with((*beam.tokens, phrase.tokens[-1]), phrase):
                forbidden.add(phrase.tokens[-1])
        if repeats := self._max_repeats:
            for period in range(1, len(beam.tokens) // repeats + 1):
                if beam.tokens[-period * repeats :] == beam.tokens[-period:] * repeats:
                    forbidden.add(beam.tokens[-period])
        return forbidden

    def _ends_with(self, tokens: tuple[int, ...], phrase: Phrase) -> bool:
        """A model may spell a phrase in other tokens, as when it copies the source's."""
        if tokens[-len(phrase.tokens) :] == phrase.tokens:
            return True
        if not (pieces := self._edges.pieces):
            return False
        spelling = "".join(pieces[token] for token in phrase.tokens)
        words, written = spelling.lstrip(WORD_START), ""
        while tokens and len(written) < len(words):
            tokens, written = tokens[:-1], pieces[tokens[-1]] + written
        if written in (spelling, WORD_START + words):
            return True
        # After a quote or a bracket, a word has no mark in front.
        return written == words and not (tokens and tokens[-1] in self._edges.joins_next)

    def _extend(self, beam: _Beam, token: int) -> _Beam:
        tokens = (*beam.tokens, token)
        begun = beam.moves.get(token)
        if begun:
            finished = [begun[0]] if begun[1] == len(self._phrases[begun[0]].tokens) else []
        else:  # the model may write a phrase of its own accord
            finished = [
                i for i in self._available(beam) if self._ends_with(tokens, self._phrases[i])
            ]
        if finished:
            closed = token in self._edges.joins_next and not self._phrases[finished[0]].open_ended
            return _Beam(tokens, beam.written | {finished[0]}, needs_word_end=closed)
        return _Beam(tokens, beam.written, begun)
