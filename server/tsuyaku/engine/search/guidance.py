"""Lets the guides of a batch's sentences take part in one step of the search."""

from collections.abc import Sequence

import numpy as np

from tsuyaku.engine.jobs import WANTED_TOKENS, Flags, Floats, Integers
from tsuyaku.engine.runner import Candidates
from tsuyaku.engine.search.state import SearchState, Sentence


class Guidance:
    """With no guided sentence in the batch, it does nothing."""

    def __init__(self, sentences: Sequence[Sentence], state: SearchState) -> None:
        self._state = state
        self._sentences = sentences
        self._guides = {
            index: guide
            for index in np.flatnonzero(state.guided).tolist()
            if (guide := sentences[index].job.guide) is not None
        }
        self._wanted = np.full((*state.live.shape, WANTED_TOKENS if self._guides else 0), -1)
        for index, guide in self._guides.items():
            for beam, tokens in enumerate(guide.wanted()):
                distinct = list(dict.fromkeys(tokens))
                self._wanted[index, beam, : len(distinct)] = distinct
        self.wanted_tokens = np.maximum(self._wanted, 0)

    def prioritise(self, candidates: Candidates, totals: Floats) -> tuple[Integers, Floats, Floats]:
        """The tokens, totals and priorities of the candidates, the wanted ones first."""
        state, tokens = self._state, candidates.tokens
        if not self._guides:
            return tokens, totals, totals
        assert candidates.attention is not None
        totals[(tokens[..., None] == self._wanted[:, :, None, :]).any(axis=3)] = -np.inf
        wanted_totals = state.totals[:, :, None] + candidates.wanted_log_probabilities
        wanted_totals[self._wanted < 0] = -np.inf
        tokens = np.concatenate([self.wanted_tokens, tokens], axis=2)
        totals = np.concatenate([wanted_totals, totals], axis=2)

        priorities = totals.copy()
        beam_counts = state.live.sum(axis=1).tolist()
        steps_left = (state.length_limits - state.lengths - 1).tolist()
        for index, guide in self._guides.items():
            job, beams = self._sentences[index].job, beam_counts[index]
            # A guide sees no more candidates than it would with no other sentence in the batch.
            own = np.s_[index, :beams, : WANTED_TOKENS + job.options.beam_size + 2]
            attention = candidates.attention[index, :beams, : len(job.source)]
            ranked = guide.rank(tokens[own], totals[own], attention, steps_left[index])
            ranked = np.where(totals[own] > -np.inf, ranked, -np.inf)
            priorities[index] = -np.inf
            priorities[own] = ranked if ranked.max() > -np.inf else totals[own]
        return tokens, totals, priorities

    def advance(self, going_on: Flags) -> None:
        """Tells the guides of the sentences that go on which beams have survived."""
        state = self._state
        for index, guide in self._guides.items():
            if going_on[index]:
                live = state.live[index]
                parents, tokens = state.parents[index, live], state.tokens[index, live]
                guide.advance(parents.tolist(), tokens.tolist())
