"""What the real CUDA provider does with a model, over the stand-in libraries. For example:

python -m tests.support.cuda.stub python -m tests.support.cuda.scenarios google-t5/t5-small
"""

import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from threading import Event
from unittest.mock import patch

import numpy as np

from tests.support.cuda import stub
from tests.support.cuda.checks import cuda_graphs
from tests.support.models import FAMILIES, tiny_checkpoint
from tsuyaku.engine.cuda.lanes import LIBRARY_BYTES, MEBIBYTE, needed_bytes, workers_per_gpu
from tsuyaku.engine.cuda.sessions import gpu_runners
from tsuyaku.engine.cuda.start import choose_lanes
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.requests import Request
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.errors import EngineError
from tsuyaku.loading.model import model_from_checkpoint, open_model
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, SearchDefaults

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
        lanes, workers = choose_lanes(model.config, precision, [0]), workers_per_gpu(architecture)
        for lane in reversed(lanes):
            for sentences in (1, 16, 2 * workers * lane.slots):
                translate(model, sentences, lane.beam_size, lane.source_tokens)
    # The stand-ins allocate nothing for cuBLAS or for graphs.
    estimate = needed_bytes(architecture, precision, lanes) - workers * LIBRARY_BYTES
    return {"answers": answers, "peak_mb": stub.take_peak_mb(), "estimate_mb": estimate / MEBIBYTE}


@contextmanager
def logged_warnings():
    handler, messages = BufferingHandler(capacity=100), []
    logging.getLogger().addHandler(handler)
    yield messages
    logging.getLogger().removeHandler(handler)
    messages += [record.getMessage() for record in handler.buffer]


def default_beam(beam_size):
    """What a server allocates, and what sentences of every length at the default beam then use."""
    checkpoint = tiny_checkpoint()
    config = checkpoint.config.model_copy(update={"search": SearchDefaults(beam_size=beam_size)})
    checkpoint = replace(checkpoint, config=config)
    with (
        patch.dict(os.environ, TSUYAKU_GPU_PREALLOCATE="1"),
        model_from_checkpoint(checkpoint, device="cuda"),
    ):
        captures = stub.take_events().count("BeginCapture")
    lanes = choose_lanes(config, "fp16", [0])
    jobs = [Job([5] * length, SearchOptions(beam_size)) for length in (20, 50, 100, 200)]
    used = [next(lane for lane in lanes if lane.accepts(job)) for job in jobs]
    return {"lanes": lanes, "used": used, "captures": captures}


def planned_slots(sizes):
    """The lanes' slots for a model of those sizes, on the stand-in's card, and any warnings."""
    config = tiny_checkpoint().config.model_copy(update={"architecture": Architecture(**sizes)})
    with logged_warnings() as warnings:
        lanes = choose_lanes(config, "fp16", [0])
    return [lane.slots for lane in lanes], warnings


def chosen_device(source, device):
    with logged_warnings() as warnings, open_model(source, device=device) as model:
        translate(model)
    return model.device, warnings


def one_slot_overflows():
    """No kernel runs, so the results and the caches keep what is written into them here."""
    checkpoint = tiny_checkpoint()
    [runner] = gpu_runners(cuda_graphs(checkpoint, "fp16"), 0, [LANE], preallocate=True).values()
    with closing(runner):
        search = BeamSearch(runner, checkpoint.config.tokens, 1, "paper")
        requests = [Request([Job([5, 6, 3])]) for _ in range(3)]
        search.admit([request.tasks[0] for request in requests])
        buffers = runner._buffers
        buffers.restore({name: np.ones_like(state) for name, state in buffers.download().items()})
        for bucket in buffers.decoders[1:]:
            results = bucket.buffers["results"].numpy().copy()
            results[1] = np.nan
            bucket.buffers["results"].update_inplace(results)
        search.step()
        errors = [str(each.future.exception()) if each.is_done else None for each in requests]
        cleared = {
            tuple(np.flatnonzero(~state.any(axis=(1, 2)))) for state in buffers.download().values()
        }
        return errors, cleared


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
