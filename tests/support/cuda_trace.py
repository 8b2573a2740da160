"""Prints, as JSON, what the CUDA provider does with a model. Run over stand-in CUDA libraries."""

import ctypes
import json
import sys

from tests.support.models import FAMILIES, tiny_checkpoint
from tsuyaku.engine.cuda import sessions as cuda
from tsuyaku.engine.jobs import Job, SearchOptions
from tsuyaku.engine.runner import Lane
from tsuyaku.engine.search.beam_search import BeamSearch
from tsuyaku.loading.placement import choose_placement
from tsuyaku_export.graphs import build_graphs

# The base model's depth and head size, which decide the number and the choice of kernels.
SIZES = {"model_size": 128, "heads": 2, "encoder_layers": 6, "decoder_layers": 6}
LANE = Lane(slots=6, source_tokens=16, beam_size=4, refill_at=1)

stub = ctypes.CDLL("libcudastub.so")
stub.stub_events.restype = ctypes.c_char_p


def events():
    return stub.stub_events().decode().splitlines()


def trace(family, precision):
    checkpoint = tiny_checkpoint(**FAMILIES[family], **SIZES)
    target = choose_placement("cuda", precision, None).target
    graphs = {k: v.SerializeToString() for k, v in build_graphs(checkpoint, target).items()}
    events()
    [runner] = cuda.gpu_runners(graphs, 0, [LANE]).values()
    traces = {"start": events()}
    search = BeamSearch(runner, checkpoint.config.tokens, 1, "paper")
    search.admit([Job([5, 6, 3], SearchOptions())] * 3)
    traces["admit"] = events()
    search.step()
    return traces | {"step": events()}


if __name__ == "__main__":
    json.dump({case: trace(*case.split("-")) for case in sys.argv[1:]}, sys.stdout)
