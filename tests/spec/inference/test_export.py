"""The graphs compute what PyTorch does, and both what the equations say."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.spec.implementations import (
    Fixed,
    FixedFp16,
    Packed,
    PackedInt8,
    PyTorch,
    in_fp32,
    in_fp32_and_int8,
    on,
)
from tests.spec.oracle import Oracle
from tests.spec.strategies import (
    VOCABULARY_SIZE,
    RandomModel,
    batches,
    costly,
    models,
    seeds,
    sentences,
)
from tests.spec.tolerances import WHOLE_MODEL, assert_all_close, assert_close
from tests.support.models import FAMILIES, START, tiny_checkpoint
from tsuyaku.engine.jobs import WANTED_TOKENS
from tsuyaku.engine.runner import Beams, Lane
from tsuyaku_export.checkpoint import MAX_SOURCE_TOKENS


def family(name, vocabulary_size=VOCABULARY_SIZE, **overrides):
    sizes = dict.fromkeys(["source_vocabulary_size", "target_vocabulary_size"], vocabulary_size)
    return RandomModel(
        tiny_checkpoint(**FAMILIES[name], **sizes, **overrides).config.architecture, seed=0
    )


LONGEST = np.random.default_rng(0).integers(VOCABULARY_SIZE, size=MAX_SOURCE_TOKENS).tolist()
RAGGED = [LONGEST[:19], LONGEST[20:23]], [[START, 4, 5], [START, 6, 7, 8, 9]]


@on(Packed, Fixed)
@given(model=models(), sources=st.lists(sentences(1, 40), min_size=1, max_size=6))
@example(model=family("t5"), sources=[[4], LONGEST])
def test_x1_the_encoder_equals_pytorchs(implementation, model, sources):
    expected = PyTorch(model.checkpoint).encode(sources)
    assert_all_close(implementation(model.checkpoint).encode(sources), expected, WHOLE_MODEL)


@in_fp32
@given(model=models(), batch=batches())
@example(model=family("paper"), batch=RAGGED)
@example(model=family("marian"), batch=RAGGED)
@example(model=family("firefox"), batch=RAGGED)
@example(model=family("t5"), batch=RAGGED)
def test_x0_the_whole_model_equals_the_oracle(implementation, model, batch):
    expected = map(Oracle(model.checkpoint).decode, *batch)
    assert_all_close(implementation(model.checkpoint).decode(*batch), expected, WHOLE_MODEL)


@pytest.mark.parametrize(("implementation", "step"), [(PackedInt8, 1 / 127), (FixedFp16, 2**-10)])
@costly
@given(model=models(model_size=32, feed_forward_size=32), batch=batches())
@example(model=family("t5"), batch=RAGGED)
@example(model=family("firefox", pre_norm=True), batch=RAGGED)
def test_x0_reduced_precision_stays_near_the_oracle(implementation, step, model, batch):
    subject = implementation(model.checkpoint)
    found = np.concatenate(subject.decode(*batch))
    expected = np.concatenate([*map(Oracle(model.checkpoint).decode, *batch)])
    # The share of the probability that has moved to other tokens.
    moved = np.abs(np.exp(found) - np.exp(expected)).sum(axis=1).mean() / 2
    # About a hundred operands are rounded in a row, and independent errors add in squares.
    assert moved < 10 * step * (2 if subject.target.seven_bit else 1)


LANE = Lane(slots=5, source_tokens=40, beam_size=4, refill_at=1)


class Turn(NamedTuple):
    """What happens to a batch before one step. The seed picks each beam's parent and token."""

    leaving: set[int]
    joining: list[list[int]]
    seed: int


turns = st.builds(
    Turn,
    st.sets(st.integers(0, 2 * LANE.slots), max_size=2),
    st.just([]) | st.lists(sentences(1, LANE.source_tokens), max_size=2),
    seeds,
)
histories = st.integers(1, 16).flatmap(lambda n: st.lists(turns, min_size=n, max_size=n))
BUSY = [
    Turn({step % 7}, [LONGEST[step : step + 1 + 7 * step % 40]] * (step % 3 == 0), step)
    for step in range(24)
]


RESULTS = "tokens", "log_probabilities", "wanted_log_probabilities", "attention"


def play(runner, history, vocabulary_size):
    """Yields each live beam's source and whole prefix, the tokens it wanted, and its results."""
    batch = []  # each sentence's source, and the prefixes of its beams
    for leaving, joining, seed in history:
        generator = np.random.default_rng(seed)
        staying = [index for index in range(len(batch)) if index not in leaving]
        movers = iter(index for index in staying if index >= len(staying))
        order = [index if index in staying else next(movers) for index in range(len(staying))]
        runner.keep(np.array(order, np.int64))
        batch = [batch[index] for index in order]
        if joining := joining[: LANE.slots - len(batch)] or [[4]] * (not batch):
            runner.admit(joining)
            batch += [(source, [[]]) for source in joining]

        positions = np.array([len(prefixes[0]) for _, prefixes in batch])
        counts = np.where(positions > 0, generator.integers(LANE.beam_size, size=len(batch)) + 1, 1)
        shape = len(batch), counts.max()
        beams = Beams(
            tokens=generator.integers(vocabulary_size, size=shape),
            parents=generator.integers([[len(prefixes)] for _, prefixes in batch], size=shape),
            live=np.arange(shape[1]) < counts[:, None],
            positions=positions,
            candidate_count=LANE.beam_size + 2,
            wanted_tokens=generator.integers(vocabulary_size, size=(*shape, WANTED_TOKENS)),
            attention=True,
        )
        candidates = runner.step(beams)
        for index, (source, prefixes) in enumerate(batch):
            choices = zip(beams.parents[index], beams.tokens[index], strict=True)
            prefixes[:] = [[*prefixes[parent], token] for parent, token in choices][: counts[index]]
            for beam, prefix in enumerate(prefixes):
                results = {name: getattr(candidates, name)[index, beam].copy() for name in RESULTS}
                yield source, prefix, beams.wanted_tokens[index, beam], results


@on(Packed, Fixed)
@given(model=models(), history=histories)
@example(model=family("paper"), history=BUSY)
@example(model=family("firefox"), history=BUSY)
@example(model=family("t5", vocabulary_size=1500), history=BUSY)  # large enough to rank by blocks
def test_x2_cached_steps_equal_full_prefixes_under_any_history(implementation, model, history):
    runner = implementation(model.checkpoint).runner(LANE)
    played = play(runner, history, model.architecture.target_vocabulary_size)
    sources, prefixes, wanted, results = zip(*played, strict=True)
    expected = np.array([rows[-1] for rows in PyTorch(model.checkpoint).decode(sources, prefixes)])
    found = {name: [each[name] for each in results] for name in results[0]}

    best = np.sort(expected)[:, ::-1][:, : LANE.beam_size + 2]
    assert_close(found["log_probabilities"], best, WHOLE_MODEL)
    assert_close(np.take_along_axis(expected, np.array(found["tokens"]), 1), best, WHOLE_MODEL)
    of_wanted = np.take_along_axis(expected, np.array(wanted), 1)
    assert_close(found["wanted_log_probabilities"], of_wanted, WHOLE_MODEL)


@on(Packed, Fixed)
@costly
@given(model=models(), history=histories)
@example(model=family("paper", decoder_layers=3), history=BUSY[:4])
@example(model=family("firefox", decoder_layers=4), history=BUSY[:4])
@example(model=family("t5", decoder_layers=4), history=BUSY[:4])
def test_x5_the_attention_output_equals_the_oracles(implementation, model, history):
    oracle, runner = Oracle(model.checkpoint), implementation(model.checkpoint).runner(LANE)
    for source, prefix, _, results in play(runner, history[:6], VOCABULARY_SIZE):
        attention, padding = np.split(results["attention"], [len(source)])
        assert_close(attention, oracle.alignment(source, prefix)[-1], WHOLE_MODEL)
        assert not padding.any()


@in_fp32_and_int8
@costly
@given(model=models(), batch=batches(smallest=2))
@example(model=family("paper"), batch=RAGGED)
@example(model=family("firefox"), batch=RAGGED)
def test_x3_batch_mates_do_not_matter(implementation, model, batch):
    subject = implementation(model.checkpoint)
    alone = [subject.decode([source], [target])[0] for source, target in zip(*batch, strict=True)]
    assert_all_close(subject.decode(*batch), alone, subject.noise)
