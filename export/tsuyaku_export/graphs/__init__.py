"""Builds the ONNX graphs straight from a checkpoint's weights. docs/graphs.md lists their ports."""

import onnx

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.cpu import packed
from tsuyaku_export.graphs.cuda import fixed
from tsuyaku_export.target import Target


def build_graphs(checkpoint: Checkpoint, target: Target) -> dict[str, onnx.ModelProto]:
    layout = packed if target.device == "cpu" else fixed
    return {
        "encoder": layout.build_encoder(checkpoint, target),
        "decoder": layout.build_decoder(checkpoint, target),
    }
