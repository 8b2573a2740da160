"""The PyTorch model and the ONNX graphs behind one interface, so that a property is written once.

    encode(sources, filler)           -> for each sentence, the encoder's output [S, D]
    decode(sources, targets, filler)  -> for each sentence, log-probabilities [T, V]

The tokens of `filler` pad each sentence, and its length is added to the batch's width.
"""

from functools import cached_property
from itertools import count
from math import ceil

import numpy as np
import onnx
import pytest
import torch

from tests.spec.tolerances import WHOLE_MODEL
from tsuyaku.engine.cpu.ancestry import whole_columns
from tsuyaku.engine.cpu.output_layer import OutputLayer
from tsuyaku.engine.cpu.runner import PackedRunner
from tsuyaku.engine.cpu.sessions import CpuSessions
from tsuyaku.engine.cuda.buffers import BufferPlace
from tsuyaku.engine.cuda.runner import FixedRunner
from tsuyaku.engine.jobs import WANTED_TOKENS
from tsuyaku.engine.runner import Beams, Lane
from tsuyaku.engine.runtime import Sessions, cpu_session
from tsuyaku.loading.placement import choose_target
from tsuyaku_export.cuda_fields import ENCODER_FIELDS
from tsuyaku_export.graphs.cpu import packed
from tsuyaku_export.graphs.cpu.output import build_output
from tsuyaku_export.graphs.cuda import fixed
from tsuyaku_training.model.transformer import Transformer


def padded(rows, filler=(), width=None):
    """The rows as one array, and which of its places are real."""
    width = width or max(map(len, rows)) + len(filler)
    array = [[*row, *np.resize(filler or [0], width - len(row))] for row in rows]
    return np.array(array, np.int64), np.arange(width) < np.array([[len(row)] for row in rows])


def unpadded(array, rows):
    assert not np.isnan(array).any(), "NaN, be it only at a padded position"
    return [values[: len(row)] for values, row in zip(array, rows, strict=True)]


class PyTorch:
    noise = WHOLE_MODEL  # how far padding and batch mates may move a result

    def __init__(self, checkpoint):
        self.model = Transformer.from_checkpoint(checkpoint)
        self.banned = list(checkpoint.config.tokens.banned)

    @torch.no_grad()
    def encode(self, sources, filler=()):
        encoded = self.model.encode(*map(torch.tensor, padded(sources, filler)))
        return unpadded(encoded.numpy(), sources)

    @torch.no_grad()
    def decode(self, sources, targets, filler=()):
        source, source_mask = map(torch.tensor, padded(sources, filler))
        target, target_mask = map(torch.tensor, padded(targets, filler))
        logits = self.model(source, target, source_mask, target_mask)
        logits[:, :, self.banned] = -torch.inf
        return unpadded(logits.log_softmax(dim=-1).numpy(), targets)


class Graphs:
    """Decodes through the engine's own runner: a token a step, with its caches."""

    noise = WHOLE_MODEL
    precision = "fp32"

    def __init__(self, checkpoint):
        self.checkpoint = checkpoint
        self.target = choose_target(self.device, self.precision)

    @cached_property
    def encoder_graph(self):
        return self.layout.build_encoder(self.checkpoint, self.target)

    @cached_property
    def encoder(self):
        return cpu_session(self.encoder_graph.SerializeToString())

    @cached_property
    def sessions(self):
        decoder = self.layout.build_decoder(self.checkpoint, self.target)
        return Sessions(self.encoder, cpu_session(decoder.SerializeToString()))

    def decode(self, sources, targets, filler=()):
        size = self.checkpoint.config.architecture.target_vocabulary_size
        # A beam reports on a few chosen tokens, so enough copies of it report on them all.
        wanted = np.resize(np.arange(size), (ceil(size / WANTED_TOKENS), WANTED_TOKENS))
        width = max(map(len, sources)) + len(filler)
        steps = max(map(len, targets))
        runner = self.runner(Lane(len(sources) + 1, max(width, steps // 2), len(wanted), 1))

        def force(rows):
            shape = len(rows), len(wanted)
            for position, tokens in enumerate(padded(rows, filler, steps)[0].T):
                beams = Beams(
                    tokens=np.broadcast_to(tokens[:, None], shape),
                    parents=np.zeros(shape, np.int64),
                    live=np.ones(shape, bool),
                    positions=np.full(len(rows), position),
                    candidate_count=1,
                    wanted_tokens=np.broadcast_to(wanted, (len(rows), *wanted.shape)),
                    attention=False,
                )
                reports = runner.step(beams).wanted_log_probabilities
                yield reports.reshape(len(rows), -1)[:, :size].copy()

        # A runner's padding is what earlier sentences left behind, as wide as the longest present.
        lodgers = [np.resize(filler, width).tolist()] if filler else []
        if filler:
            earlier = lodgers * (len(sources) + 1)
            runner.admit(earlier)
            list(force([[]] * len(earlier)))
            runner.keep(np.zeros(0, np.int64))
        runner.admit([*sources, *lodgers])
        results = np.stack(list(force([*targets, *[[]] * len(lodgers)])), axis=1)
        return unpadded(results[: len(targets)], targets)


class Packed(Graphs):
    """The CPU's layout."""

    device, layout = "cpu", packed

    @cached_property
    def output_layer(self):
        return OutputLayer(
            cpu_session(build_output(self.checkpoint, self.target).SerializeToString())
        )

    def runner(self, lane):
        return PackedRunner(CpuSessions(*self.sessions, self.output_layer))

    def encode(self, sources, filler=()):
        tokens, real = padded(sources, width=whole_columns(max(map(len, sources)) + len(filler)))
        rows = np.arange(real.sum())
        grid = np.resize(filler or [0], real.shape) % len(rows)  # any row may fill a gap
        grid[real] = rows
        sentences, places = np.array(np.nonzero(real))
        inputs = {"tokens": tokens[real], "grid": grid, "source_lengths": real.sum(axis=1)}
        inputs |= {"row_sentences": sentences, "row_places": places}
        [encoded] = self.encoder.run(["encoded"], inputs)
        return unpadded(encoded[grid], sources)


class PackedInt8(Packed):
    noise = 0
    precision = "int8"


class Fixed(Graphs):
    """CUDA's layout, run on the CPU."""

    device, layout = "cuda", fixed

    def runner(self, lane):
        return FixedRunner(self.sessions, lane, BufferPlace("cpu"), count(1))

    def encode(self, sources, filler=()):
        # This graph only fills caches, so tap what it projects into them.
        model = onnx.ModelProto()
        model.CopyFrom(self.encoder_graph)
        weight = "decoder.layers.0.cross_attention.key.weight"
        [tap] = [node.input[0] for node in model.graph.node if weight in "".join(node.input)]
        model.graph.output.add(name=tap)
        session = cpu_session(model.SerializeToString())

        tokens, real = padded(sources, filler)
        slots, lengths = np.arange(len(sources))[:, None], real.sum(axis=1, keepdims=True)
        fields = {"token": tokens, "slot": slots, "source_length": lengths}
        inputs = {
            port.name: np.zeros((*tokens.shape, port.shape[-1]), np.float32)
            for port in session.get_inputs()
            if "." in port.name
        }
        inputs["fields"] = np.stack(np.broadcast_arrays(*map(fields.get, ENCODER_FIELDS)), axis=2)
        inputs["source_positions"] = np.arange(tokens.shape[1])
        return unpadded(session.run([tap], inputs)[0], sources)


class FixedFp16(Fixed):
    precision = "fp16"


def on(*implementations):
    return pytest.mark.parametrize("implementation", implementations)


in_fp32 = on(PyTorch, Packed, Fixed)
in_fp32_and_int8 = on(PyTorch, Packed, PackedInt8, Fixed)
