"""Lets the guides of a batch's tasks take part in one step of the search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from tsuyaku.engine.jobs import WANTED_TOKENS, Flags, Floats, Guide, Integers
from tsuyaku.engine.requests import Task
from tsuyaku.engine.runner import Candidates
from tsuyaku.engine.search.state import SearchState
from tsuyaku_export.checkpoint import SPARE_CANDIDATES

NO_TOKEN = -1


class Guidance:
    """With no guided task in the batch, it does nothing."""

    def __init__(self, tasks: Sequence[Task], state: SearchState) -> None:
        self._state = state
        self._tasks = tasks
        self._guides: dict[int, Guide] = {}
        self.wanted_tokens = np.zeros((*state.live.shape, 0), np.int64)
        if state.summary.has_guides:
            self._ask_guides()

    def _ask_guides(self) -> None:
        state = self._state
        self._guides = {
            line: guide
            for line in state.guided.nonzero()[0].tolist()
            if (guide := self._tasks[line].job.guide) is not None and state.lengths[line] >= 0
        }
        width = WANTED_TOKENS if self._guides else 0
        self._wanted = np.full((*state.live.shape, width), NO_TOKEN)
        for line, guide in self._guides.items():
            with self._failing_alone(line):
                for beam, tokens in enumerate(guide.wanted()):
                    distinct = list(dict.fromkeys(tokens))
                    self._wanted[line, beam, : len(distinct)] = distinct
        self.wanted_tokens = np.maximum(self._wanted, 0)

    def prioritise(
        self, candidates: Candidates, tokens: Integers, cumulative: Floats
    ) -> tuple[Integers, Floats, Floats]:
        """Puts the wanted tokens before the likeliest, and has each guide order its own.

        Returns the tokens, their cumulative log-probabilities and their priorities, [B, K, W + N].
        """
        if not self._guides:
            return tokens, cumulative, cumulative
        assert candidates.attention is not None
        state = self._state
        also_wanted = (tokens[..., None] == self._wanted[:, :, None, :]).any(axis=3)
        cumulative[also_wanted] = -np.inf
        so_far = state.cumulative_log_probabilities[:, :, None]
        wanted_cumulative = so_far + candidates.wanted_log_probabilities
        wanted_cumulative[self._wanted == NO_TOKEN] = -np.inf
        tokens = np.concatenate([self.wanted_tokens, tokens], axis=2)
        cumulative = np.concatenate([wanted_cumulative, cumulative], axis=2)

        priorities = cumulative.copy()
        beam_counts = state.live.sum(axis=1).tolist()
        steps_left = (state.length_limits - state.lengths - 1).tolist()
        for line, guide in self._guides.items():
            job, beams = self._tasks[line].job, beam_counts[line]
            # A guide sees no more candidates than it would with no other task in the batch.
            own = np.s_[line, :beams, : WANTED_TOKENS + job.options.beam_size + SPARE_CANDIDATES]
            attention = candidates.attention[line, :beams, : len(job.source)]
            with self._failing_alone(line):
                ranked = guide.rank(tokens[own], cumulative[own], attention, steps_left[line])
                ranked = np.where(cumulative[own] > -np.inf, ranked, -np.inf)
                priorities[line] = -np.inf
                priorities[own] = ranked if ranked.max() > -np.inf else cumulative[own]
        return tokens, cumulative, priorities

    def advance(self, still_searching: Flags) -> None:
        """Tells the guides which beams continue."""
        state = self._state
        for line, guide in self._guides.items():
            if still_searching[line]:
                live = state.live[line]
                parents, tokens = state.parents[line, live], state.tokens[line, live]
                with self._failing_alone(line):
                    guide.advance(parents.tolist(), tokens.tolist())

    @contextmanager
    def _failing_alone(self, line: int) -> Iterator[None]:
        """Makes a guide's failure that of its own request, not of the whole batch."""
        try:
            yield
        except Exception as error:
            self._tasks[line].request.fail("the constrained search failed", error)
