"""The beam search, over the real graphs and over a language of pure chance."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.spec.implementations import Fixed, Packed, on
from tests.spec.oracle import Oracle, log_softmax
from tests.spec.strategies import VOCABULARY_SIZE, models, seeds, sentences
from tests.spec.tolerances import WHOLE_MODEL
from tests.support.models import END, PAD, START, UNKNOWN
from tsuyaku.engine.jobs import ForcedTarget, Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Candidates, Lane
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.engine.search.constraints import ConstraintGuide, Phrase, WordEdges
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, MAX_CANDIDATES, SpecialTokens

TOKENS = SpecialTokens(source_end=END, target_start=START, target_end=END, banned=(PAD, START))
sources = sentences(1, 4)
penalties = st.sampled_from([0.6, 0, 1, 2])
length_forms = st.sampled_from(["paper", "power"])


@dataclass(frozen=True)
class Chance:
    """Every prefix has a distribution of its own. Unlike a network with random weights, which
    soon repeats itself, it gives the beams a hard time."""

    seed: int
    size: int
    haste: float  # added to the logits of the end and unknown tokens
    spread: float  # of the logits: the larger, the surer the language is of its next token

    def after(self, source, target):
        generator = np.random.default_rng([self.seed, len(source), *source, *target])
        logits = np.full(MAX_CANDIDATES, -np.inf)
        logits[: self.size] = generator.normal(0, self.spread, self.size)
        logits[[END, UNKNOWN]] += self.haste
        logits[list(TOKENS.banned)] = -np.inf
        return np.float32(log_softmax(logits))

    def decode(self, source, target):
        return np.array([self.after(source, target[: n + 1]) for n in range(len(target))])


class ChanceRunner:
    def __init__(self, language):
        self.language, self.batch = language, []

    def admit(self, sources):
        self.batch += [(source, [[]]) for source in sources]

    def keep(self, sentences):
        self.batch = [self.batch[index] for index in sentences]

    def step(self, beams):
        # A beam that is not live gets the most tempting answer there is.
        rows = np.zeros((*beams.live.shape, MAX_CANDIDATES), np.float32)
        for index, (source, prefixes) in enumerate(self.batch):
            live = beams.live[index]
            choices = zip(beams.parents[index, live], beams.tokens[index, live], strict=True)
            prefixes[:] = [[*prefixes[parent], token] for parent, token in choices]
            rows[index, live] = [self.language.after(source, prefix) for prefix in prefixes]
        tokens = np.argsort(-rows)[:, :, : beams.candidate_count]
        pick = partial(np.take_along_axis, rows, axis=2)
        return Candidates(tokens, pick(tokens), pick(beams.wanted_tokens), np.exp(rows))


def set_up(data, implementation, size=VOCABULARY_SIZE, beam_size=6):
    """A runner, and the reference that gives its log-probabilities for any prefix."""
    if implementation is Chance:
        hastes, spreads = st.sampled_from([0, 3, -1, -20]), st.sampled_from([4, 1.5])
        language = data.draw(st.builds(Chance, seeds, st.just(size), hastes, spreads))
        return ChanceRunner(language), language
    model = data.draw(models(target_vocabulary_size=size, tie_embeddings=False, decoder_layers=1))
    runner = implementation(model.checkpoint).runner(Lane(4, 4, beam_size, refill_at=1))
    return runner, Oracle(model.checkpoint)


def search(runner, jobs, length_form="paper"):
    """Each job's hypotheses, and the number of steps after which it left the batch."""
    beam_search = BeamSearch(runner, TOKENS, UNKNOWN, length_form)
    tasks, steps = Request(jobs).tasks, {}
    beam_search.admit(tasks)
    for step in range(1, 100):
        steps |= dict.fromkeys(beam_search.step(), step)
        if not beam_search.tasks:
            return [(task.hypotheses, steps[task]) for task in tasks]
    pytest.fail("the search does not end")


@st.composite
def jobs(draw):
    beam_size = draw(st.integers(1, 6))
    hypotheses = draw(st.just(1) | st.integers(1, beam_size))
    options = SearchOptions(beam_size, draw(penalties), draw(st.booleans()), hypotheses)
    return Job(draw(sources), options)


def written(hypothesis):
    return hypothesis.tokens + [END] * hypothesis.ended


def allowed(reference, source, tokens):
    """[len(tokens) + 1, V]: the log-probabilities of what may be written at each step."""
    rows = reference.decode(source, [START, *tokens])
    rows[:, UNKNOWN] = rows[0, END] = -np.inf
    return rows


def total(reference, source, tokens):
    return allowed(reference, source, tokens[:-1])[range(len(tokens)), tokens].sum()


def searchers(test):
    """Chance gets most of the examples: it is cheap, and the harder test of the search itself."""

    @on(Chance, Packed, Fixed)
    def run(implementation):
        share = 2 if implementation is Chance else 1 / 4
        examples = settings(max_examples=int(settings().max_examples * share))
        examples(given(st.just(implementation), st.data())(test))()

    return run


@searchers
def test_s1_beam_one_is_greedy(implementation, data):
    runner, reference = set_up(data, implementation)
    job = Job(data.draw(sources), SearchOptions(1, data.draw(penalties), data.draw(st.booleans())))
    [([best], steps)] = search(runner, [job])

    tokens = written(best)
    rows = allowed(reference, job.source, tokens[:-1])
    assert (rows[range(len(tokens)), tokens] >= rows.max(axis=1) - 2 * WHOLE_MODEL).all()
    assert END not in best.tokens
    assert steps == len(tokens)


@searchers
def test_s2_a_wide_exact_beam_finds_the_optimum(implementation, data):
    # Sixteen beams hold every continuation until the last step.
    words, limit = data.draw(st.sampled_from([(2, 4), (3, 3), (8, 2)]))
    runner, reference = set_up(data, implementation, END + 1 + words, MAX_BEAM_SIZE)
    source = data.draw(sources)
    options = SearchOptions(MAX_BEAM_SIZE, length_penalty=0, exact_beam=True)
    [([best], _)] = search(runner, [Job(source, options, max_length=limit)])

    def optimum(tokens):
        if END in tokens or len(tokens) == limit:
            return 0
        row = allowed(reference, source, tokens)[-1]
        return max(row[token] + optimum([*tokens, token]) for token in range(END, END + 1 + words))

    expected = pytest.approx(optimum([]), abs=limit * WHOLE_MODEL)
    assert best.score == expected
    assert total(reference, source, written(best)) == expected


@searchers
def test_s3_scores_are_those_of_teacher_forcing(implementation, data):
    runner, reference = set_up(data, implementation)
    batch, form = data.draw(st.lists(jobs(), min_size=1, max_size=3)), data.draw(length_forms)
    for job, (hypotheses, _) in zip(batch, search(runner, batch, form), strict=True):
        for hypothesis in hypotheses:
            tokens = written(hypothesis)
            expected, tolerance = total(reference, job.source, tokens), len(tokens) * WHOLE_MODEL
            base = (5 + len(tokens)) / 6 if form == "paper" else len(tokens)
            assert hypothesis.log_probability == pytest.approx(expected, abs=tolerance)
            score = hypothesis.log_probability / base**job.options.length_penalty
            assert hypothesis.score == pytest.approx(score)

        scores = [hypothesis.score for hypothesis in hypotheses]
        assert scores == sorted(scores, reverse=True)
        assert len({tuple(each.tokens) for each in hypotheses}) == job.options.hypotheses

        # The engine's own teacher forcing, which serves Score, agrees too.
        forced = Job(job.source, SearchOptions(1), ForcedTarget(tokens), len(tokens))
        [([scored], _)] = search(runner, [forced], form)
        assert scored.log_probability == pytest.approx(expected, abs=tolerance)


@searchers
def test_s6_a_language_token_is_fed_but_neither_returned_nor_scored(implementation, data):
    runner, reference = set_up(data, implementation)
    language_token = data.draw(st.sampled_from([PAD, 5]))  # a real one is banned, as PAD is
    options = replace(data.draw(jobs()).options, attention=True)
    job = Job(data.draw(sources), options, None, data.draw(st.integers(1, 8)), language_token)
    [(hypotheses, steps), _] = search(runner, [job, data.draw(jobs())])
    assert hypotheses and steps <= job.max_length + 1
    for hypothesis in hypotheses:
        tokens = written(hypothesis)
        rows = reference.decode(job.source, [START, language_token, *tokens[:-1]])[1:]
        expected = pytest.approx(rows[range(len(tokens)), tokens].sum(), abs=8 * WHOLE_MODEL)
        assert hypothesis.log_probability == expected
        assert hypothesis.ended or len(tokens) == job.max_length
        assert len(hypothesis.attention) == len(hypothesis.tokens) > 0


@st.composite
def phrase_lists(draw):
    """No two phrases share a token, so that each can be counted apart."""
    tokens = iter(draw(st.permutations(range(END + 1, VOCABULARY_SIZE))))
    phrases = []
    for index in range(draw(st.integers(1, 3))):
        spelling = tuple(islice(tokens, draw(st.integers(1, 2))))
        after = draw(st.sampled_from([None, index - 1])) if index else None
        source = draw(st.sampled_from([range(0), range(4)]))
        once = after is not None or draw(st.booleans())
        phrases.append(Phrase(spelling, source, once=once, after=after))
    return phrases


@given(data=st.data(), phrases=phrase_lists(), spare_steps=st.integers(1, 12))
@settings(max_examples=4 * settings().max_examples)
def test_s7_every_hypothesis_keeps_to_its_constraints(data, phrases, spare_steps):
    runner, _ = set_up(data, Chance)
    guide = ConstraintGuide(phrases, END, WordEdges(frozenset(), frozenset()))
    length = sum(len(phrase.tokens) for phrase in phrases) + spare_steps
    [(hypotheses, _)] = search(runner, [replace(data.draw(jobs()), guide=guide, max_length=length)])
    assert hypotheses
    for tokens in map(written, hypotheses):
        places = [
            [i for i in range(len(tokens)) if tuple(tokens[i : i + len(p.tokens)]) == p.tokens]
            for p in phrases
        ]
        for phrase, found in zip(phrases, places, strict=True):
            assert len(found) == 1 if phrase.once else found
            assert phrase.after is None or places[phrase.after][0] < found[0]


def beam_search_to_the_limit(language, job):
    """The textbook search, which never stops early: every finished hypothesis, best first."""
    size, live, finished = job.options.beam_size, [(np.float32(0), [])], []
    for length in range(1, job.length_limit + 1):
        extended = [
            (so_far + log_probability, [*tokens, token])
            for so_far, tokens in live
            for token, log_probability in enumerate(language.after(job.source, [START, *tokens]))
            if log_probability > -np.inf and token != UNKNOWN and (tokens or token != END)
        ]
        extended.sort(key=lambda each: -each[0])
        finished += [e for e in extended[:size] if e[1][-1] == END or length == job.length_limit]
        live = [each for each in extended if each[1][-1] != END][:size]
    return [tokens for _, tokens in sorted(finished, key=lambda each: -each[0])]


@given(data=st.data(), source=sources, beam_size=st.sampled_from([4, 1, 2, 3, 6]))
def test_s4_stopping_early_changes_nothing_without_a_length_penalty(data, source, beam_size):
    runner, language = set_up(data, Chance)
    counts = range(1, beam_size + 1)  # the fewer are asked for, the sooner it may stop
    batch = [
        Job(source, SearchOptions(beam_size, 0, exact_beam=True, hypotheses=n)) for n in counts
    ]
    expected = beam_search_to_the_limit(language, batch[0])
    for count, (hypotheses, _) in zip(counts, search(runner, batch), strict=True):
        assert list(map(written, hypotheses)) == expected[:count]


@searchers
def test_s5_a_search_ends_within_its_own_limit_and_is_never_empty(implementation, data):
    runner, _ = set_up(data, implementation)
    batch = data.draw(st.lists(jobs(), min_size=1, max_size=4))
    for job, (hypotheses, steps) in zip(batch, search(runner, batch), strict=True):
        limit = 2 * len(job.source) + 16
        assert steps <= limit
        assert hypotheses
        for hypothesis in hypotheses:
            assert hypothesis.tokens
            assert min(hypothesis.tokens) > END  # no special token
            assert hypothesis.ended or len(hypothesis.tokens) == limit


@given(data=st.data(), beam_size=st.sampled_from([4, 1, 2]))
@settings(max_examples=4 * settings().max_examples)
def test_s8_a_step_without_ranking_ends_as_it_would_with_it(data, beam_size):
    _, language = set_up(data, Chance)
    options = SearchOptions(beam_size, data.draw(penalties))
    batch = [Job(source, options) for source in data.draw(st.lists(sources, max_size=2))]
    batch.append(data.draw(jobs()) if data.draw(st.booleans()) else Job([END], options))
    found = search(ChanceRunner(language), batch)
    with patch.object(BeamSearch, "_only_the_likeliest_survive", return_value=False):
        assert search(ChanceRunner(language), batch) == found
