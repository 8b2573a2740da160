"""The whole output layer as a graph of its own: decoder states in, the likeliest tokens out."""

import numpy as np
import onnx

from tsuyaku_export.checkpoint import MAX_CANDIDATES, Checkpoint
from tsuyaku_export.graphs.arithmetic import arithmetic_for
from tsuyaku_export.graphs.builder import Graph, Value
from tsuyaku_export.graphs.output_layer import VOCABULARY_BLOCK, OutputLayerBuilder
from tsuyaku_export.target import Target


def build_output(checkpoint: Checkpoint, target: Target) -> onnx.ModelProto:
    graph, layer = Graph("output"), OutputLayerBuilder(checkpoint, target)
    states = graph.input("states", np.float32, ["R", checkpoint.config.architecture.model_size])
    logits = arithmetic_for(graph, target, {}).logits(states, layer.weight(), layer.bias)
    log_probabilities = graph.LogSoftmax(logits, axis=-1)

    best, best_tokens = top_tokens(graph, log_probabilities, len(layer.bias))
    graph.output("best_tokens", best_tokens, np.int64, ["R", "N"])
    graph.output("best_log_probabilities", best, np.float32, ["R", "N"])

    wanted_tokens = graph.input("wanted_tokens", np.int64, ["R", "W"])
    wanted = graph.GatherElements(log_probabilities, wanted_tokens, axis=1)
    graph.output("wanted_log_probabilities", wanted, np.float32, ["R", "W"])
    return graph.finish()


def top_tokens(graph: Graph, values: Value, width: int) -> tuple[Value, Value]:
    """The N largest of each row of that width, and their places."""
    count = graph.input("candidate_count", np.int64, [1])
    if width <= VOCABULARY_BLOCK * MAX_CANDIDATES:
        return graph.node("TopK", [values, count], 2)
    # Exact, and much faster than TopK: the N best lie in the N blocks with the highest maxima.
    blocks = graph.Reshape(values, [0, -1, VOCABULARY_BLOCK])
    _, best_blocks = graph.node("TopK", [graph.ReduceMax(blocks, [2], keepdims=0), count], 2)
    finalists = graph.GatherND(blocks, graph.Unsqueeze(best_blocks, [2]), batch_dims=1)
    best, places = graph.node("TopK", [graph.Flatten(finalists, axis=1), count], 2)
    block = graph.GatherElements(best_blocks, graph.Div(places, VOCABULARY_BLOCK), axis=1)
    return best, graph.Add(graph.Mul(block, VOCABULARY_BLOCK), graph.Mod(places, VOCABULARY_BLOCK))
