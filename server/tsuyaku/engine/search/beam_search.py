"""Beam search over a batch that sentences join and leave between steps."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tsuyaku.engine.jobs import Flags, Hypothesis, Job
from tsuyaku.engine.runner import Beams, Runner
from tsuyaku.engine.search.guidance import Guidance
from tsuyaku.engine.search.selection import Ranking, pick, promising, rank, survivors
from tsuyaku.engine.search.state import SearchState, Sentence
from tsuyaku_export.checkpoint import SpecialTokens

# A last word, a full stop and the end token often cost almost nothing, and earn a longer length.
GRACE_TOKENS = 3


def length_penalty(lengths: Any, exponents: Any, form: str) -> Any:
    return ((5 + lengths) / 6 if form == "paper" else lengths) ** exponents


class BeamSearch:
    def __init__(
        self, runner: Runner, tokens: SpecialTokens, unknown_token: int, length_form: str
    ) -> None:
        self._runner = runner
        self._start_token, self._end_token = tokens.target_start, tokens.target_end
        self._unknown_token = unknown_token
        self._length_form = length_form
        self.sentences: list[Sentence] = []
        self._state = SearchState.start([], self._start_token)

    def admit(self, jobs: Sequence[Job]) -> list[Sentence]:
        self._runner.admit([job.source for job in jobs])
        self._state.extend(SearchState.start(jobs, self._start_token))
        admitted = [Sentence(job) for job in jobs]
        self.sentences += admitted
        return admitted

    def drop(self, sentences: Iterable[Sentence]) -> None:
        dropped = set(sentences)
        self._remove(np.array([sentence in dropped for sentence in self.sentences], bool))

    def reset(self) -> None:
        self.sentences = []
        self._state = SearchState.start([], self._start_token)
        self._runner.reset()

    def step(self) -> list[Sentence]:
        """Extends every sentence by a token, and returns those that are done."""
        state = self._state
        ranking, guidance = self._rank_candidates()
        allowed = ranking.allowed
        if state.adaptive.any():
            kept = promising(ranking, state.tokens, state.lengths)
            allowed = allowed & (kept | ~state.adaptive[:, None])

        state.lengths = state.lengths + 1
        at_limit = state.lengths >= state.length_limits
        ending = (ranking.tokens == self._end_token) | at_limit[:, None]
        in_beam = np.arange(allowed.shape[1]) < state.beam_sizes[:, None]
        scores = ranking.totals / self._penalty(state.lengths, state.length_penalties)[:, None]
        for index in np.flatnonzero(allowed & ending & in_beam).tolist():
            sentence, place = divmod(index, scores.shape[1])
            self._finish(sentence, place, ranking, scores.item(index))

        going_on = allowed & ~ending
        hopeful = (going_on & self._could_place(ranking)).any(axis=1)
        self._advance(ranking, going_on)
        guidance.advance(hopeful)
        return self._remove(~hopeful)

    def _rank_candidates(self) -> tuple[Ranking, Guidance]:
        state = self._state
        guidance = Guidance(self.sentences, state)
        candidates = self._runner.step(
            Beams(
                state.tokens,
                state.parents,
                state.live,
                positions=state.lengths,
                candidate_count=int(state.beam_sizes.max()) + 2,  # it may end, or be unknown
                wanted_tokens=guidance.wanted_tokens,
                attention=bool((state.traced | state.guided).any()),
            )
        )
        if candidates.attention is not None:
            for index in np.flatnonzero(state.traced):
                sentence = self.sentences[index]
                attention = candidates.attention[index, :, : len(sentence.job.source)]
                sentence.trail.append((attention.copy(), state.parents[index].copy()))

        tokens = candidates.tokens
        empty = (tokens == self._end_token) & (state.lengths == 0)[:, None, None]
        forbidden = (tokens == self._unknown_token) | empty | ~state.live[:, :, None]
        totals = state.totals[:, :, None] + candidates.log_probabilities
        totals[forbidden] = -np.inf
        return rank(*guidance.prioritise(candidates, totals), state.beam_sizes), guidance

    def _could_place(self, ranking: Ranking) -> Flags:
        """Whether each candidate would beat the finished ones, if it ended soon and at no cost."""
        state = self._state
        lengths = state.lengths + GRACE_TOKENS * (state.beam_sizes > 1)  # greedy ends at once
        totals_to_beat = state.scores_to_beat * self._penalty(lengths, state.length_penalties)
        return ranking.totals > totals_to_beat[:, None]

    def _penalty(self, lengths: Any, exponents: Any) -> Any:
        return length_penalty(lengths, exponents, self._length_form)

    def _finish(self, index: int, place: int, ranking: Ranking, score: float) -> None:
        state, sentence = self._state, self.sentences[index]
        if score <= state.scores_to_beat[index]:
            return
        parent, last = ranking.parents[index, place], int(ranking.tokens[index, place])
        ended = last == self._end_token
        tokens = state.histories[index, parent, : state.lengths[index] - 1].tolist()
        tokens += [] if ended else [last]
        attention = sentence.attention_of(parent)[: len(tokens)] if sentence.trail else None
        total = ranking.totals[index, place].item()

        finished, wanted = sentence.finished, sentence.job.options.hypotheses
        finished.append(Hypothesis(tokens, total, score, ended, attention))
        finished.sort(key=lambda hypothesis: -hypothesis.score)
        del finished[wanted:]
        if len(finished) == wanted:
            state.scores_to_beat[index] = finished[-1].score

    def _advance(self, ranking: Ranking, going_on: Flags) -> None:
        state = self._state
        places, state.live = survivors(going_on, state.beam_sizes)
        state.parents = pick(ranking.parents, places)
        state.tokens = pick(ranking.tokens, places)
        state.totals = pick(ranking.totals, places)
        state.histories = pick(state.histories, state.parents)
        if state.lengths.max() > state.histories.shape[2]:
            state.histories = np.pad(state.histories, ((0, 0), (0, 0), (0, 32)))
        state.histories[np.arange(len(places)), :, state.lengths - 1] = state.tokens

    def _remove(self, leaving: Flags) -> list[Sentence]:
        if not leaving.any():
            return []
        left = [self.sentences[index] for index in np.flatnonzero(leaving).tolist()]
        # The last sentences fill the gaps, so that the runner moves as few caches as it can.
        count = len(leaving) - len(left)
        order = np.arange(count)
        order[leaving[:count]] = count + np.flatnonzero(~leaving[count:])
        self.sentences = [self.sentences[index] for index in order.tolist()]
        self._state.keep(order)
        self._runner.keep(order)
        return left
