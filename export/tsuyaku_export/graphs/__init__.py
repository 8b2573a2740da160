"""Builds the ONNX graphs straight from a checkpoint's weights. docs/graphs.md lists their ports."""

import onnx

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.cpu import output, packed
from tsuyaku_export.graphs.cuda import fixed
from tsuyaku_export.target import Target

BUILDERS = {
    "cpu": {
        "encoder": packed.build_encoder,
        "decoder": packed.build_decoder,
        "output": output.build_output,
    },
    "cuda": {"encoder": fixed.build_encoder, "decoder": fixed.build_decoder},
}


def build_graphs(checkpoint: Checkpoint, target: Target) -> dict[str, onnx.ModelProto]:
    builders = BUILDERS[target.device]
    return {name: build(checkpoint, target) for name, build in builders.items()}
