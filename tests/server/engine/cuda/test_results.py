"""What the CUDA graphs and their runner compute."""

from contextlib import closing
from itertools import count

import pytest

from tests.support.cuda import checks
from tests.support.models import FAMILIES, random_sources, tiny_checkpoint
from tsuyaku.engine.cuda.device import check_gpu
from tsuyaku.engine.cuda.runner import FixedRunner
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.scheduling.scheduler import Scheduler
from tsuyaku.engine.scheduling.worker import Batch
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.errors import DeviceError, EngineError
from tsuyaku.loading.model import model_from_checkpoint

LANES = [Lane(20, source_tokens=8, beam_size=4, refill_at=3 / 4), Lane(3, 32, 6, 3 / 4)]
OPTIONS = [SearchOptions(1), SearchOptions(attention=True), SearchOptions(6, hypotheses=3)]
JOBS = [
    Job(
        source,
        OPTIONS[index % 7 % 3],
        max_length=3 + index % 11,
        language_token=index % 2 * 9 or None,
    )
    for index, source in enumerate(random_sources(70, longest=10))
]
NARROW_JOBS = [job for job in JOBS if job.options.beam_size <= 4]


@pytest.fixture(params=[None, pytest.param(0, marks=pytest.mark.gpu)], ids=["cpu", "gpu"])
def gpu(request):
    """The CUDA graphs run on the CPU provider everywhere, and on a GPU where there is one."""
    if request.param is not None:
        try:
            check_gpu(request.param)
        except DeviceError as error:
            pytest.skip(str(error))
    return request.param


@pytest.mark.parametrize("family", FAMILIES)
def test_fixed_shapes_give_the_reference_results(family, gpu):
    """Sentences leave at different steps, so slots fall idle, are reused, and buckets change."""
    checkpoint = tiny_checkpoint(**FAMILIES[family])
    with model_from_checkpoint(checkpoint, precision="fp32") as model:
        expected = model.engine.submit(JOBS).result()
    with closing(checks.fixed_engine(checkpoint, "fp32", gpu, LANES)) as engine:
        results = engine.submit(JOBS).result()
    for hypotheses, references in zip(results, expected, strict=True):
        for found, reference in zip(hypotheses, references, strict=True):
            assert found.tokens == reference.tokens
            assert found.score == pytest.approx(reference.score, abs=1e-4)
            assert found.attention == pytest.approx(reference.attention, abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_half_precision_stays_near_fp32(family, gpu):
    checkpoint = tiny_checkpoint(**FAMILIES[family])
    assert 0 < checks.log_probability_error(checkpoint, "fp16", gpu, NARROW_JOBS[:12]) < 0.05


def test_a_lane_keeps_its_running_sentences_as_it_grows(gpu):
    checkpoint, lane = tiny_checkpoint(), checks.SMALL_LANE
    with model_from_checkpoint(checkpoint, precision="fp32") as model:
        expected = [best for best, *_ in model.engine.submit(NARROW_JOBS).result()]
    sessions, place = checks.sessions_on(checks.cuda_graphs(checkpoint, "fp32"), gpu)
    with closing(FixedRunner(sessions, lane, place, count(1))) as runner:
        found = checks.staggered_search(checkpoint, runner, NARROW_JOBS, lane.slots)
    assert [one.score for one in found] == pytest.approx([one.score for one in expected], abs=1e-4)


@pytest.mark.parametrize("gpu", [pytest.param(0, marks=pytest.mark.gpu)], indirect=True)
def test_replay_equals_eager_runs(gpu):
    assert checks.replay_error(tiny_checkpoint(), "fp32", gpu, NARROW_JOBS) < 1e-4


def test_a_residual_stream_past_fp16_does_not_overflow(gpu):
    checkpoint = tiny_checkpoint(**FAMILIES["t5"])
    checkpoint.weights["encoder.layers.0.feed_forward.contract.weight"] *= 2e5
    assert checks.log_probability_error(checkpoint, "fp16", gpu, NARROW_JOBS[:12]) < 0.05


@pytest.mark.parametrize("family", ["paper", "firefox"])
def test_an_overflow_fails_only_its_own_request_and_leaves_nothing_in_the_caches(family, gpu):
    checkpoint = tiny_checkpoint(**FAMILIES[family], tie_embeddings=False)
    checkpoint.weights["source_embedding.weight"][4] = 1e38
    with pytest.warns(RuntimeWarning, match="overflow"):
        graphs = checks.cuda_graphs(checkpoint, "fp32")
    lane = Lane(slots=2, source_tokens=8, beam_size=4, refill_at=1)
    sessions, place = checks.sessions_on(graphs, gpu)
    with closing(FixedRunner(sessions, lane, place, count(1))) as runner:
        scheduler = Scheduler([lane], workers=1)
        batch = Batch(scheduler, lane, BeamSearch(runner, checkpoint.config.tokens, 1, "paper"))

        def run_together(*sources):
            requests = [Request([Job(source, max_length=4)]) for source in sources]
            for request in requests:
                scheduler.add(request)
            while batch.step():
                pass
            return [request.future for request in requests]

        expected = [each.result() for each in run_together([5, 6], [7, 8])]
        overflowing, beside_it = run_together([4, 4], [7, 8])
        with pytest.raises(EngineError, match="overflowed"):
            overflowing.result()
        assert beside_it.result()[0][0].tokens == expected[1][0][0].tokens
        assert [each.result() for each in run_together([5, 6], [7, 8])] == expected
