"""The guide inside the real search, on a model that would write one token and nothing else."""

import pytest

from tests.support.models import END, biased_checkpoint, random_sources
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.search.constraints import ConstraintGuide, Phrase, WordEdges
from tsuyaku.loading.model import model_from_checkpoint

NO_EDGES = WordEdges(frozenset(), frozenset())
ANYWHERE = range(100)
FAVOURITE = 60  # the token that the model would write again and again


@pytest.fixture(scope="module")
def search():
    def run(phrases=(), beam_size=4, max_length=None, edges=NO_EDGES, **settings):
        options = SearchOptions(beam_size, hypotheses=beam_size)
        jobs = [
            Job(source, options, ConstraintGuide(phrases, END, edges, **settings), max_length)
            for source in random_sources(8)
        ]
        return [each.tokens for found in model.engine.submit(jobs).result() for each in found]

    with model_from_checkpoint(biased_checkpoint({FAVOURITE: 50}), threads=1) as model:
        yield run


def places(tokens, phrase):
    return [i for i in range(len(tokens)) if tuple(tokens[i : i + len(phrase)]) == phrase]


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize("source", [ANYWHERE, range(0)], ids=["attended", "never attended"])
def test_every_hypothesis_holds_every_phrase(search, beam_size, source):
    phrases = [(10, 11, 12), (10, 13), (20,), (20,), (30, 31), (40,), (50,)]
    for tokens in search([Phrase(each, source) for each in phrases], beam_size):
        assert all(len(places(tokens, each)) >= phrases.count(each) for each in phrases)


def test_phrases_are_written_even_when_no_step_is_to_spare(search):
    for tokens in search(
        [Phrase((10, 11, 12), range(0)), Phrase((20, 21), range(0))], max_length=6
    ):
        assert places(tokens, (10, 11, 12)) and places(tokens, (20, 21))


def test_a_phrase_can_be_held_to_once_and_to_an_order(search):
    phrases = [
        Phrase((10, 11), range(0), once=True),
        Phrase((FAVOURITE,), ANYWHERE, once=True, after=0),
    ]
    for tokens in search(phrases):
        [first], [second] = places(tokens, (10, 11)), places(tokens, (FAVOURITE,))
        assert first < second


def test_a_phrase_ends_its_word_unless_it_is_open_ended(search):
    letters = frozenset(range(5, 200))
    edges = WordEdges(letters, letters, separators=(4,))

    def following(phrase):
        found = search([phrase], edges=edges)
        return {
            token for tokens in found for token in tokens[places(tokens, (10, 11))[0] + 2 :][:1]
        }

    assert following(Phrase((10, 11), ANYWHERE)) == {4}
    assert following(Phrase((10, 11), ANYWHERE, open_ended=True)) & letters


def test_loops_are_cut_short(search):
    def loops(tokens):
        return any(
            places(tokens, tuple(tokens[start : start + period]) * 3)
            for period in (1, 2, 3)
            for start in range(len(tokens) - period)
        )

    assert any(map(loops, search()))
    assert not any(map(loops, search(max_repeats=2)))
