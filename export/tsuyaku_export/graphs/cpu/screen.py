"""A cheaper output layer: exact for the frequent tokens, and screened for the rest.

The *head*, the most frequent tokens, is computed as in the whole layer. The *tail* is estimated by
a product of low rank, and only its best few tokens, the *finalists*, are then computed exactly. The
softmax runs over the head and the finalists. No row depends on another.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.arithmetic import Int8Arithmetic
from tsuyaku_export.graphs.builder import Graph, Value
from tsuyaku_export.graphs.cpu.output import top_tokens
from tsuyaku_export.graphs.output_layer import OutputLayerBuilder
from tsuyaku_export.target import Target

FINALISTS = 16
GROUP_SIZE = 32  # tail tokens that compete for one finalist
FEATURE_RANGE = 10.0  # standard deviations that int8 spans; real text reaches about 8


@dataclass(frozen=True)
class Screen:
    """tail logits ≈ (states - mean_state) · projectionᵀ · factorsᵀ + mean_logits."""

    head_tokens: NDArray[np.int64]
    tail_tokens: NDArray[np.int64]  # whole groups
    mean_state: NDArray[np.float32]  # [D]
    projection: NDArray[np.float32]  # [rank, D], onto features of unit variance
    factors: NDArray[np.float32]  # [tail, rank]
    mean_logits: NDArray[np.float32]  # [tail]
    # The typical log of the probability that the head and the finalists hold between them.
    log_coverage: float = 0.0


def build_screen(checkpoint: Checkpoint, target: Target, screen: Screen) -> onnx.ModelProto:
    graph, layer = Graph("screen"), OutputLayerBuilder(checkpoint, target)
    arithmetic = Int8Arithmetic(graph, target, {})
    states = graph.input("states", np.float32, ["R", len(screen.mean_state)])
    head = screen.head_tokens
    head_logits = arithmetic.logits(states, layer.weight(head), layer.bias[head])

    estimates = _estimate_tail(arithmetic, states, screen)
    groups = len(screen.tail_tokens) // GROUP_SIZE
    finalists = _best_of_best_groups(graph, estimates, groups)
    rows = arithmetic.look_up_dot(layer.weight(screen.tail_tokens), finalists, states, "tail")
    tail_logits = graph.Add(rows, graph.Gather(layer.bias[screen.tail_tokens], finalists))

    log_probabilities = graph.LogSoftmax(graph.Concat(head_logits, tail_logits, axis=1), axis=-1)
    best, places = top_tokens(graph, log_probabilities, len(head) + FINALISTS)
    # A place past the head is that of a finalist.
    finalist = graph.GatherElements(finalists, graph.Max(graph.Sub(places, len(head)), 0), axis=1)
    places = graph.Where(graph.Less(places, len(head)), places, graph.Add(finalist, len(head)))
    best_tokens = graph.Gather(np.concatenate([head, screen.tail_tokens]), places)
    graph.output("best_tokens", best_tokens, np.int64, ["R", "N"])
    best = graph.Add(best, np.float32(screen.log_coverage))
    graph.output("best_log_probabilities", best, np.float32, ["R", "N"])
    return graph.finish()


def _estimate_tail(arithmetic: Int8Arithmetic, states: Value, screen: Screen) -> Value:
    """[R, tail]. An estimate can bear one fixed scale for each side, which is the fastest."""
    graph = arithmetic.graph
    projection = graph.constant(screen.projection.T, "projection")
    features = graph.MatMul(graph.Sub(states, screen.mean_state), projection)
    scale, zero = np.float32(FEATURE_RANGE / 127), np.uint8(128)
    factor_scale = np.float32(np.abs(screen.factors).max() / arithmetic.signed_levels)
    factors = np.rint(screen.factors / factor_scale).astype(np.int8)
    return graph.MatMulIntegerToFloat(
        graph.QuantizeLinear(features, scale, zero),
        graph.constant(factors.T, "factors"),
        *(scale, factor_scale, zero, "", screen.mean_logits),
    )


def _best_of_best_groups(graph: Graph, values: Value, groups: int) -> Value:
    """[R, FINALISTS] places. Group g holds the places g, g + groups, g + 2 · groups and so on.

    With such strides, the groups' maxima are taken over whole vector registers at a time.
    """
    maxima = graph.ReduceMax(graph.Reshape(values, [0, GROUP_SIZE, groups]), [1], keepdims=0)
    _, best_groups = graph.node("TopK", [maxima, [FINALISTS]], 2, sorted=0)
    members = graph.Add(graph.Unsqueeze(best_groups, [2]), groups * np.arange(GROUP_SIZE))
    member_values = graph.GatherElements(values, graph.Flatten(members, axis=1), axis=1)
    by_group = graph.Reshape(member_values, [0, FINALISTS, GROUP_SIZE])
    return graph.Add(best_groups, graph.Mul(graph.ArgMax(by_group, axis=2, keepdims=0), groups))
