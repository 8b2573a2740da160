"""Beam search over a batch that tasks join and leave between steps."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from tsuyaku.engine.jobs import Flags, Floats, Hypothesis, Integers
from tsuyaku.engine.requests import Task
from tsuyaku.engine.runner import Beams, Candidates, Runner
from tsuyaku.engine.search.guidance import Guidance
from tsuyaku.engine.search.selection import (
    Ranking,
    flat_places,
    has_no_rivals,
    line_numbers,
    next_beams,
    pick,
    rank,
    survives_pruning,
)
from tsuyaku.engine.search.state import SearchState
from tsuyaku_export.checkpoint import SPARE_CANDIDATES, SpecialTokens

# A live hypothesis is judged as if it were this much longer. A last word, a full stop and EOS often
# cost almost no probability, while the length penalty rewards them.
LOOKAHEAD_TOKENS = 3

OVERFLOW = (
    "the model's activations overflowed; try the precision fp32, "
    "or bf16 on a GPU of compute capability 8.0 or later"
)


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
        self.tasks: list[Task] = []  # in the order of the state's lines
        self._state = SearchState.start([], self._start_token)

    def admit(self, tasks: Sequence[Task]) -> None:
        jobs = [task.job for task in tasks]
        self._runner.admit([job.source for job in jobs])
        self._state = self._state.joined(SearchState.start(jobs, self._start_token))
        self.tasks += tasks

    def drop(self, tasks: Container[Task]) -> None:
        self._remove(np.array([task in tasks for task in self.tasks], bool))

    def reset(self) -> None:
        self.tasks = []
        self._state = SearchState.start([], self._start_token)
        self._runner.reset()

    def step(self) -> list[Task]:
        """Extends every task's beams by a token, and returns the tasks that are done."""
        guidance = Guidance(self.tasks, self._state)
        candidates = self._decode(guidance.wanted_tokens)
        tokens, cumulative = self._extend_beams(candidates)
        if self._only_the_likeliest_survive(cumulative):
            return self._take_likeliest(tokens, cumulative)
        beam_sizes, widest = self._state.beam_sizes, self._state.summary.beam_size
        ranking = rank(*guidance.prioritise(candidates, tokens, cumulative), beam_sizes, widest)
        still_searching = self._select(ranking)
        guidance.advance(still_searching)
        return self._remove(~still_searching)

    def _only_the_likeliest_survive(self, cumulative: Floats) -> bool:
        """True at every step of a greedy search, and at many of a small batch of adaptive beams."""
        summary = self._state.summary
        if cumulative.shape[1] > 1 or not summary.may_prune_to_one:
            return False
        return summary.beam_size == 1 or (not self._has_finished() and has_no_rivals(cumulative))

    def _take_likeliest(self, tokens: Integers, cumulative: Floats) -> list[Task]:
        """What ranking and `_select` would come to, in a third of the time."""
        state = self._state
        likeliest = line_numbers(len(tokens)), 0, cumulative.argmax(axis=2)
        state.tokens, state.cumulative_log_probabilities = tokens[likeliest], cumulative[likeliest]
        state.parents = np.zeros(state.tokens.shape, np.int64)
        state.count_step()
        state.record_tokens()
        allowed, ends = state.cumulative_log_probabilities > -np.inf, self._ends(state.tokens)
        leaving = ends | ~allowed
        if not np.count_nonzero(leaving):
            return []
        ranking = Ranking(state.parents, state.tokens, state.cumulative_log_probabilities, allowed)
        self._finish(ranking, allowed & ends)
        return self._remove(leaving[:, 0])

    def _select(self, ranking: Ranking) -> Flags:
        """Finishes or continues the ranked candidates, and returns which tasks still search.

        Take one task with a beam size of 2, no length penalty, and the beams "the cat" (cumulative
        log-probability -1.0) and "a cat" (-1.4). Its four best candidates might be:

            rank  candidate      cumulative   outcome
            0     the cat sat    -1.2         continues as beam 0
            1     the cat EOS    -1.9         finishes: it ends, and ranks within the beam size
            2     a cat sat      -2.0         continues as beam 1, unless recombined with rank 0
            3     a cat EOS      -2.3         dropped: it ends, but ranks outside the beam size

        The task is still searching, since -1.2 can beat the finished -1.9. Every mask below has a
        line for each task, and a column for each rank.
        """
        state = self._state

        # 1. The adaptive beam prunes and recombines.
        kept = ranking.allowed
        if state.summary.has_adaptive:
            survives = survives_pruning(ranking, state.tokens, state.lengths)
            kept = kept & (survives | ~state.adaptive[:, None])
        state.count_step()

        # 2. Candidates that end become finished hypotheses.
        ends = self._ends(ranking.tokens)
        if np.count_nonzero(kept & ends):
            within_beam = np.arange(kept.shape[1]) < state.beam_sizes[:, None]
            self._finish(ranking, kept & ends & within_beam)

        # 3. The best of the others are the next beams, if one of them can still win.
        continues = kept & ~ends
        self._advance(ranking, continues)
        if not self._has_finished():
            return state.live[:, 0]
        return np.logical_or.reduce(continues & self._can_beat_finished(ranking), axis=1)

    def _decode(self, wanted_tokens: Integers) -> Candidates:
        state = self._state
        candidates = self._runner.step(
            Beams(
                state.tokens,
                state.parents,
                state.live,
                state.positions,
                candidate_count=state.summary.beam_size + SPARE_CANDIDATES,
                wanted_tokens=wanted_tokens,
                attention=state.summary.needs_attention,
                screened=state.adaptive,
            )
        )
        for overflowed in candidates.overflowed:  # its worker drops it before the next step
            self.tasks[overflowed].request.fail(OVERFLOW)
        if candidates.attention is not None:
            for line in np.flatnonzero(state.returns_attention & (state.lengths >= 0)):
                task = self.tasks[line]
                attention = candidates.attention[line, :, : len(task.job.source)]
                task.attention_steps.append((attention.copy(), state.parents[line].copy()))
        return candidates

    def _extend_beams(self, candidates: Candidates) -> tuple[Integers, Floats]:
        """The tokens [B, K, N] and their cumulative log-probabilities, -inf where forbidden."""
        state, tokens = self._state, candidates.tokens
        cumulative = state.cumulative_log_probabilities[:, :, None] + candidates.log_probabilities
        cumulative[(tokens == self._unknown_token) | ~state.live[:, :, None]] = -np.inf
        if np.count_nonzero(state.lengths <= 0):
            would_be_empty = (tokens == self._end_token) & (state.lengths == 0)[:, None, None]
            cumulative[would_be_empty] = -np.inf
            # A language token is the only candidate of its step, and costs nothing.
            forced = np.flatnonzero(state.lengths < 0)
            tokens[forced, 0, 0] = state.language_tokens[forced]
            cumulative[forced] = -np.inf
            cumulative[forced, 0, 0] = 0
        return tokens, cumulative

    def _ends(self, tokens: Integers) -> Flags:
        """Whether a hypothesis would end with each of these tokens [B, ...]."""
        at_limit = self._state.lengths >= self._state.length_limits
        return (tokens == self._end_token) | at_limit[:, None]

    def _finish(self, ranking: Ranking, finishing: Flags) -> None:
        """Keeps each task's best hypotheses, as many as it asks for."""
        state = self._state
        lines, ranks = np.nonzero(finishing)
        if not len(lines):
            return
        lengths = state.lengths[lines]
        log_probabilities = ranking.cumulative_log_probabilities[lines, ranks]
        scores = log_probabilities / self._penalty(lengths, state.length_penalties[lines])
        parents, last_tokens = ranking.parents[lines, ranks], ranking.tokens[lines, ranks]
        columns = lines, lengths, parents, last_tokens, log_probabilities, scores
        for line, length, parent, last, log_probability, score in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            if score <= state.scores_to_beat[line]:
                continue
            task, ended = self.tasks[line], last == self._end_token
            tokens = state.histories[line, parent, : length - 1].tolist()
            tokens += [] if ended else [last]
            attention = _trace_attention(task, parent, len(tokens))
            finished, wanted = task.hypotheses, task.job.options.hypotheses
            finished.append(Hypothesis(tokens, log_probability, score, ended, attention))
            finished.sort(key=lambda hypothesis: -hypothesis.score)
            del finished[wanted:]
            if len(finished) == wanted:
                state.scores_to_beat[line] = finished[-1].score

    def _has_finished(self) -> bool:
        """Whether any task has a score that its live beams must beat."""
        return bool(np.count_nonzero(self._state.scores_to_beat > -np.inf))

    def _can_beat_finished(self, ranking: Ranking) -> Flags:
        """Whether each candidate would beat the finished ones, if it ended soon and at no cost."""
        state = self._state
        lookahead = LOOKAHEAD_TOKENS * (state.beam_sizes > 1)  # greedy stops at its first EOS
        lengths = np.maximum(state.lengths + lookahead, 1)
        threshold = state.scores_to_beat * self._penalty(lengths, state.length_penalties)
        return ranking.cumulative_log_probabilities > threshold[:, None]

    def _penalty(self, lengths: Any, exponents: Any) -> Any:
        return length_penalty(lengths, exponents, self._length_form)

    def _advance(self, ranking: Ranking, continues: Flags) -> None:
        state = self._state
        ranks, state.live = next_beams(continues, state.beam_sizes)
        chosen = flat_places(ranks, continues.shape[1])
        state.parents, state.tokens = ranking.parents.take(chosen), ranking.tokens.take(chosen)
        state.cumulative_log_probabilities = ranking.cumulative_log_probabilities.take(chosen)
        state.histories = pick(state.histories, state.parents)
        state.record_tokens()

    def _remove(self, leaving: Flags) -> list[Task]:
        if not np.count_nonzero(leaving):
            return []
        left = [self.tasks[line] for line in np.flatnonzero(leaving).tolist()]
        # The last tasks fill the gaps, so that the runner moves little of its KV cache.
        count = len(leaving) - len(left)
        order = np.arange(count)
        order[leaving[:count]] = count + np.flatnonzero(~leaving[count:])
        self.tasks = [self.tasks[line] for line in order.tolist()]
        self._state = self._state.kept(order)
        self._runner.keep(order)
        return left


def _trace_attention(task: Task, beam: int, length: int) -> Floats | None:
    """[length, S], following one of the latest step's beams back through its parents."""
    if not task.attention_steps:
        return None
    rows = []
    for attention, parents in reversed(task.attention_steps):
        rows.append(attention[beam])
        beam = parents[beam]
    return np.array(rows[::-1])[:length]
