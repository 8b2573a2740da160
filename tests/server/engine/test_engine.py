import random
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from tests.support.models import (
    END,
    FAMILIES,
    PAD,
    UNKNOWN,
    biased_checkpoint,
    random_sources,
    tiny_checkpoint,
)
from tests.support.seeded import forced_jobs, seeded_marian
from tsuyaku.engine.cpu.processor import usable_cores
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cpu.spare_core import STEPS_BEFORE_LOADING, SpareCore
from tsuyaku.engine.jobs import ForcedTarget, Job, SearchOptions
from tsuyaku.engine.scheduling.budget import ThreadBudget
from tsuyaku.engine.search.selection import OPENING_TOKENS, Ranking, survives_pruning
from tsuyaku.errors import EngineError, InvalidRequestError
from tsuyaku.loading import placement as devices
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku.loading.publishing import publish_bundle
from tsuyaku.loading.trials import Trial
from tsuyaku_export.bundle import graph_files, write_graphs
from tsuyaku_export.graphs.arithmetic import quantise_rows


@pytest.fixture(scope="module")
def engine(tiny_model):
    with open_model(tiny_model, device="cpu") as model:
        yield model.engine


@pytest.mark.parametrize("shape", [*FAMILIES.values(), {"heads": 1}], ids=[*FAMILIES, "one head"])
def test_int8_results_are_identical_alone_shuffled_and_under_load(shape):
    generator = random.Random(0)
    jobs = [
        Job(
            source,
            SearchOptions(generator.choice([1, 4, 8]), exact_beam=index % 2 == 0),
            max_length=24,
        )
        for index, source in enumerate(random_sources(24, longest=100))
    ]
    with model_from_checkpoint(tiny_checkpoint(**shape), threads=2) as model:

        def alone(job):
            return model.engine.submit([job]).result()[0]

        expected = list(map(alone, jobs))
        order = generator.sample(range(len(jobs)), len(jobs))
        shuffled = model.engine.submit([jobs[index] for index in order]).result()
        assert shuffled == [expected[index] for index in order]
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(alone, jobs)) == expected


@pytest.mark.parametrize("language_token", [None, PAD])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_target_scores_the_same_in_one_step_as_in_a_search(family, language_token):
    targets = [[], *(target[:-1] for target in random_sources(19, seed=1, longest=50))]
    pairs = list(zip(random_sources(20), targets, strict=True))
    with model_from_checkpoint(tiny_checkpoint(**FAMILIES[family])) as model:
        engine = model.engine
        together = engine.score(pairs, 0.6, language_token).result()
        steps = engine.statistics().steps
        assert [engine.score([pair], 0.6, language_token).result()[0] for pair in pairs] == together
        assert engine.statistics().steps - steps == len(pairs)

        options, searched = SearchOptions(beam_size=1), []
        for source, target in pairs:  # a wrapped guide takes the search's lane
            guide = Mock(wraps=ForcedTarget([*target, END]))
            searched.append(Job(source, options, guide, len(target) + 1, language_token))
        assert engine.submit(searched).result() == together


def lend_spare_core(folder):
    """Returns a spare core that has seen enough lone steps to load, and the budget."""
    graphs, budget = graph_files(folder), ThreadBudget(2)
    spare_core = SpareCore(graphs, CpuSessions.open(graphs), budget)
    assert not any(spare_core.sessions_for(rows=8) for _ in range(STEPS_BEFORE_LOADING - 1))
    return spare_core, budget


def test_a_spare_core_serves_only_a_lone_batch_and_changes_no_result(tmp_path):
    checkpoint = tiny_checkpoint(model_size=256, feed_forward_size=1024, heads=4)
    write_graphs(checkpoint, devices.choose_target("cpu", "int8"), tmp_path)
    spare_core, budget = lend_spare_core(tmp_path)
    with budget:
        assert spare_core.sessions_for(rows=8) and not spare_core.sessions_for(rows=80)
        with budget:
            assert not spare_core.sessions_for(rows=8)

    sessions = CpuSessions.open(graph_files(tmp_path))
    jobs = [Job(source, max_length=20) for source in random_sources(2)]
    plain, lent = (
        Trial(PackedRunner(sessions, spare), checkpoint.config, UNKNOWN).run(jobs)
        for spare in (None, spare_core)
    )
    assert lent == plain


def test_a_spare_core_never_loads_a_bundle_that_has_been_replaced(tmp_path):
    target = devices.choose_target("cpu", "int8")
    publish_bundle(tiny_checkpoint(0), target, tmp_path / "model")
    spare_core, _ = lend_spare_core(tmp_path / "model")
    publish_bundle(tiny_checkpoint(1), target, tmp_path / "model")
    assert not spare_core.sessions_for(rows=8)


def test_top_k_by_blocks_finds_what_plain_top_k_finds(monkeypatch):
    checkpoint = seeded_marian(5000, model_size=16, feed_forward_size=16, heads=1)
    jobs = forced_jobs(2, 5000, SearchOptions(16, hypotheses=16))
    results = []
    for candidates in (18, 5000):  # too many candidates for blocks to pay
        monkeypatch.setattr("tsuyaku_export.graphs.cpu.output.MAX_CANDIDATES", candidates)
        with model_from_checkpoint(checkpoint) as model:
            results.append(model.engine.submit(jobs).result())
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("length", "kept"),
    [(OPENING_TOKENS - 1, [1, 1, 1, 1, 0]), (OPENING_TOKENS, [1, 0, 1, 0, 0])],
)
def test_the_adaptive_beam_drops_the_distant_and_later_the_alike(length, kept):
    # The first two beams both end in 7, so their continuations by 5 are alike.
    ranking = Ranking(
        parents=np.array([[0, 1, 2, 1, 0]]),
        tokens=np.array([[5, 5, 5, 6, 8]]),
        cumulative_log_probabilities=np.array([[-2.0, -2.1, -2.2, -3.0, -3.3]]),
        allowed=np.ones((1, 5), bool),
    )
    survives = survives_pruning(ranking, np.array([[7, 7, 9]]), np.array([length]))
    assert survives.tolist() == [kept]


def test_seven_bit_graphs_stay_near_fp32(monkeypatch):
    monkeypatch.delenv("TSUYAKU_SEVEN_BIT", raising=False)
    sources = random_sources(8)
    pairs = [(source, source[:-1]) for source in sources]
    scores = {}
    for precision, saturates in (("fp32", False), ("int8", False), ("int8", True)):
        monkeypatch.setattr(devices, "int8_products_saturate", lambda s=saturates: s)
        with model_from_checkpoint(tiny_checkpoint(), precision=precision) as model:
            results = model.engine.score(pairs, 0).result()
        scores[precision, saturates] = [result.score for [result] in results]
    assert scores["int8", True] != scores["int8", False]
    assert scores["int8", True] == pytest.approx(scores["fp32", False], rel=0.02)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job([5], SearchOptions(beam_size=0)), "beam_size must be from 1 to 16, not 0"),
        (Job([5], SearchOptions(hypotheses=5)), "alternatives must be from 0 to 3"),
        (Job([5], SearchOptions(length_penalty=float("nan"))), "length_penalty must be from 0"),
        (Job([5] * 257), "has 257 tokens; the model takes 1 to 256"),
        (Job([]), "has 0 tokens"),
        (Job([5], max_length=529), "target sentence has 529 tokens"),
        (Job([10**6]), "ids must be from 0 to 119"),
    ],
)
def test_a_bad_job_is_refused_at_once(engine, job, message):
    with pytest.raises(InvalidRequestError, match=message):
        engine.submit([Job([5]), job])


def test_a_target_that_cannot_be_written_is_not_scored(engine):
    with pytest.raises(InvalidRequestError, match="cannot write"):
        engine.score([([5], [6, PAD])], 0)


@pytest.mark.parametrize("language_token", [None, 7])
def test_the_largest_job_runs_and_says_that_it_was_stopped(language_token):
    job = Job([5] * 256, SearchOptions(16, exact_beam=True), language_token=language_token)
    with model_from_checkpoint(biased_checkpoint({END: -1000})) as model:
        [[best]] = model.engine.submit([job]).result()
    assert (len(best.tokens), best.ended) == (527, False)


def test_closing_fails_what_is_unfinished(tiny_model):
    with open_model(tiny_model, device="cpu") as model:
        future = model.engine.submit([Job([5] * 200)] * 500)
    assert isinstance(future.exception(0), EngineError)
    assert not model.engine.healthy


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"pod/app/cpu.max": "250000 100000"}, 3),
        ({"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_follow_the_cgroup(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in (files | {"membership": "0::/pod/app\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path, tmp_path / "membership") == cores


@pytest.mark.parametrize("width", [2, 7, 64])
def test_no_pair_of_seven_bit_weights_can_saturate_a_16_bit_sum(width):
    weights = np.random.default_rng(0).standard_normal((300, width), np.float32)
    integers, _ = quantise_rows(weights, 127, bound_pairs=True)
    pairs = np.pad(integers.astype(int), ((0, 0), (0, width % 2))).reshape(300, -1, 2)
    for side in (pairs, -pairs):
        assert 255 * side.clip(min=0).sum(axis=2).max() < 2**15
    assert np.abs(integers).max() > 63
