"""What the real CUDA provider does with a model, over the stand-in libraries. For example:

python -m tests.support.cuda.stub python -m tests.support.cuda.scenarios google-t5/t5-small
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from unittest.mock import patch

from tests.support.cuda import stub
from tests.support.cuda.checks import cuda_graphs
from tests.support.models import FAMILIES, tiny_checkpoint
from tsuyaku.engine.cuda.lanes import LIBRARY_BYTES, MEBIBYTE, WORKERS_PER_GPU, needed_bytes
from tsuyaku.engine.cuda.sessions import gpu_runners
from tsuyaku.engine.cuda.start import choose_lanes
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.errors import EngineError
from tsuyaku.loading.model import open_model
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE

# The base model's depth and head size, which decide the number and the choice of kernels.
SIZES = {"model_size": 128, "heads": 2, "encoder_layers": 6, "decoder_layers": 6}
LANE = Lane(slots=6, source_tokens=16, beam_size=4, refill_at=1)
SECONDS = 300  # after which a request counts as hung


def with_settings(settings, scenario, *arguments):
    stub.take_events()
    stub.take_peak_mb()
    with patch.dict(os.environ, settings):
        return scenario(*arguments)


def translate(model, sentences=1, beam_size=4, source_tokens=3):
    job = Job([5] * source_tokens, SearchOptions(beam_size), max_length=3)
    return model.engine.submit([job] * sentences).result(SECONDS)


def trace(family, precision):
    """The events of capturing a lane, of admitting three sentences, and of one step."""
    checkpoint = tiny_checkpoint(**FAMILIES[family], **SIZES)
    [runner] = gpu_runners(cuda_graphs(checkpoint, precision), 0, [LANE], preallocate=True).values()
    with closing(runner):
        start = stub.take_events()
        search = BeamSearch(runner, checkpoint.config.tokens, 1, "paper")
        search.admit(Request([Job([5, 6, 3])] * 3).tasks)
        admit = stub.take_events()
        search.step()
        return start, admit, stub.take_events()


def one_sentence(source):
    with open_model(source, device="cuda") as model:
        translate(model)
    return {"captures": stub.take_events().count("BeginCapture"), "peak_mb": stub.take_peak_mb()}


def every_beam_size(source):
    """Then fills every lane, from the one with the least scratch memory up, which reuses least."""
    with open_model(source, device="cuda") as model:
        answers = [len(translate(model, 2, size)) for size in range(1, MAX_BEAM_SIZE + 1)]
    with open_model(source, device="cuda") as model:
        architecture, precision = model.config.architecture, model.precision
        lanes = choose_lanes(architecture, precision, [0])
        for lane in reversed(lanes):
            for sentences in (1, 16, 2 * WORKERS_PER_GPU * lane.slots):
                translate(model, sentences, lane.beam_size, lane.source_tokens)
    # The stand-ins allocate nothing for cuBLAS or for graphs.
    estimate = needed_bytes(architecture, precision, lanes) - WORKERS_PER_GPU * LIBRARY_BYTES
    return {"answers": answers, "peak_mb": stub.take_peak_mb(), "estimate_mb": estimate / MEBIBYTE}


def reloads(source, count):
    """Replaces a model as the server does, while another model translates without a pause."""
    done = Event()

    def keep_busy(model):
        requests = 0
        while not done.is_set():
            requests += bool(translate(model))
        return requests

    with open_model(source, device="cuda") as other, ThreadPoolExecutor() as pool:
        stub.take_events()
        busy, others_mb = pool.submit(keep_busy, other), stub.allocated_mb()
        try:
            model, peaks, faults = open_model(source, device="cuda"), [], []
            held = [stub.allocated_mb() - others_mb]
            for _ in range(count):
                with model:
                    model = open_model(source, device="cuda")
                held.append(stub.allocated_mb() - others_mb)
                peaks.append(stub.take_peak_mb() - others_mb)
                faults += [event for event in stub.take_events() if "Fault" in event]
            model.engine.close()
        finally:
            done.set()
        requests = busy.result()
    left = stub.allocated_mb()
    return {
        "held_mb": held,
        "peak_mb": peaks,
        "left_mb": left,
        "faults": faults,
        "requests": requests,
    }


def memory_runs_out(source):
    """Another process takes the free memory after the model has opened, and gives it back."""
    with open_model(source, device="cuda") as model:
        translate(model)
        with patch.dict(os.environ, CUDA_STUB_MEMORY_MB=str(int(stub.allocated_mb()) + 2)):
            try:
                translate(model, sentences=500)
                message = None
            except EngineError as error:
                message = str(error)
        return message, len(translate(model, sentences=500))


if __name__ == "__main__":
    [name] = sys.argv[1:]
    small, preallocate = {"TSUYAKU_GPU_MEMORY_MB": "2048"}, {"TSUYAKU_GPU_PREALLOCATE": "1"}
    print("One sentence:", with_settings({}, one_sentence, name))
    print("Preallocated:", with_settings(preallocate, one_sentence, name))
    print("Full lanes:", with_settings({}, every_beam_size, name))
    print("In 2,048 MB:", with_settings(small, every_beam_size, name))
    print("Reloads in 2,048 MB:", with_settings(small | preallocate, reloads, name, 10))
