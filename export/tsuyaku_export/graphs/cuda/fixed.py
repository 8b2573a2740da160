"""The graphs for CUDA: padded shapes and no work on the host, so that a step can be captured.

Each takes one small tensor from the host, whose last axis is laid out by `cuda_fields.py`.
All else stays on the device. A sentence has one KV cache for its K beams, in which a beam writes
its key and value into the column position · K + beam. With an SSRU, each beam has a cell instead.
"""

from itertools import islice

import numpy as np
import onnx

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.cuda_fields import DECODER_FIELDS, ENCODER_FIELDS
from tsuyaku_export.graphs.builder import Graph, Shape, Value
from tsuyaku_export.graphs.transformer import Cells, SelfAttention, StackBuilder
from tsuyaku_export.target import Target

ABSENT = ""  # an optional input that is left out


def build_encoder(checkpoint: Checkpoint, target: Target) -> onnx.ModelProto:
    stack = StackBuilder(checkpoint, target, "encoder")
    graph = stack.graph
    fields = _read_fields(graph, ENCODER_FIELDS, "S")
    positions = graph.input("source_positions", np.int64, ["S"])
    source_lengths = _per_sentence(graph, fields["source_length"])
    bias = ABSENT
    if stack.architecture.positions == "relative":
        relative = stack.relative_bias(positions, graph.Unsqueeze(positions, [1]))  # [S, S, H]
        bias = graph.Unsqueeze(graph.Transpose(relative, perm=[2, 0, 1]), [0])

    def self_attention(_: int, queries: Value, keys: Value, values: Value) -> Value:
        return _attend(stack, queries, keys, values, bias, source_lengths)

    encoded = stack.run(graph.Squeeze(fields["token"], [2]), positions, self_attention)
    # An index for each value gives each a GPU thread. ScatterND has one thread copy a whole slot.
    slots = graph.Add(fields["slot"], np.zeros(_cache_shape(stack, []), np.int64))  # [B, S, H·E]

    def write(name: str, entries: Value) -> None:
        updated = graph.ScatterElements(_cache(stack, name, ["slots", "S"]), slots, entries, axis=0)
        _update_in_place(stack, name, ["slots", "S"], updated)

    for layer in range(stack.architecture.decoder_layers):
        keys, values = stack.source_keys_and_values(encoded, layer)
        write(f"source_keys.{layer}", keys)
        write(f"source_values.{layer}", values)
    return graph.finish()


def build_decoder(checkpoint: Checkpoint, target: Target) -> onnx.ModelProto:
    stack = StackBuilder(checkpoint, target, "decoder")
    graph = stack.graph
    fields = _read_fields(graph, DECODER_FIELDS, "K")
    source_positions = graph.input("source_positions", np.int64, ["S"])
    source_lengths = _per_sentence(graph, fields["source_length"])
    context = (_cells if stack.architecture.is_recurrent else _cached_self_attention)(stack, fields)

    def cross_attention(layer: int, queries: Value) -> Value:
        keys = _cache(stack, f"source_keys.{layer}", ["B", "S"])
        values = _cache(stack, f"source_values.{layer}", ["B", "S"])
        if layer == stack.architecture.alignment_layer:
            mask = stack.mask(graph.Less(source_positions, fields["source_length"]))  # [B, K, S]
            weights = _alignment(stack, queries, keys, graph.Unsqueeze(mask, [1]))
            graph.output("attention", weights, np.float32, ["B", "K", "S"])
        return _attend(stack, queries, keys, values, ABSENT, source_lengths)

    tokens, positions = (graph.Squeeze(fields[name], [2]) for name in ("token", "position"))
    decoded = stack.run(tokens, positions, context, cross_attention)
    log_probabilities = stack.log_probabilities(decoded)
    count = graph.input("candidate_count", np.int64, [1])
    best, best_tokens = graph.node("TopK", [log_probabilities, count], 2)
    wanted = graph.GatherElements(log_probabilities, fields["wanted_tokens"], axis=2)
    # One tensor makes one download. fp32 holds every token id exactly.
    results = graph.Concat(graph.cast(best_tokens, np.float32), best, wanted, axis=2)
    graph.output("results", results, np.float32, ["B", "K", "2N+W"])
    return graph.finish()


def _read_fields(graph: Graph, widths: dict[str, int], places: str) -> dict[str, Value]:
    total = sum(widths.values())
    # An uneven Split would upload its sizes from host memory that a replay no longer owns.
    columns = iter(graph.split(graph.input("fields", np.int64, ["B", places, total]), [1] * total))
    return {
        name: next(columns) if width == 1 else graph.Concat(*islice(columns, width), axis=2)
        for name, width in widths.items()
    }


def _per_sentence(graph: Graph, field: Value) -> Value:
    """[B]: a field's value at the first token or beam of each sentence."""
    return graph.Squeeze(graph.Gather(field, 0, axis=1), [1])


def _cached_self_attention(stack: StackBuilder, fields: dict[str, Value]) -> SelfAttention:
    graph, bias = stack.graph, _target_bias(stack, fields)
    first_columns = _per_sentence(graph, fields["column"])
    cache_lengths = _per_sentence(graph, fields["cache_length"])

    def append(name: str, entries: Value) -> Value:
        updated = graph.TensorScatter(_cache(stack, name, ["B", "C"]), entries, first_columns)
        _update_in_place(stack, name, ["B", "C"], updated)
        return updated

    def self_attention(layer: int, queries: Value, keys: Value, values: Value) -> Value:
        keys = append(f"target_keys.{layer}", keys)
        values = append(f"target_values.{layer}", values)
        return _attend(stack, queries, keys, values, bias, cache_lengths)

    return self_attention


def _cells(stack: StackBuilder, fields: dict[str, Value]) -> Cells:
    """A beam takes up its parent's cell. At position 0 it starts from zeros."""
    graph, dtype = stack.graph, stack.arithmetic.dtype
    shape: Shape = ["B", "K", stack.architecture.model_size]
    parents, is_first = graph.Squeeze(fields["parent"], [2]), graph.Equal(fields["position"], 0)

    def read(layer: int) -> Value:
        cells = graph.Flatten(graph.input(f"cells.{layer}", dtype, shape), axis=2)
        return graph.Where(is_first, stack.arithmetic.floats(0), graph.Gather(cells, parents))

    def write(layer: int, cell: Value) -> None:
        graph.output(f"new_cells.{layer}", cell, dtype, shape)

    return Cells(read, write)


def _target_bias(stack: StackBuilder, fields: dict[str, Value]) -> Value:
    """[B, 1 or H, K, C]: a beam sees its own column, and the earlier ones that its parent saw."""
    graph, dtype = stack.graph, stack.arithmetic.dtype
    columns = graph.input("columns", np.int64, ["C"])
    column_positions = graph.input("column_positions", np.int64, ["C"])
    masks = graph.input("masks", dtype, ["B", "K", "C"])

    inherited = graph.Gather(graph.Flatten(masks, axis=2), graph.Squeeze(fields["parent"], [2]))
    earlier = graph.Where(graph.Less(column_positions, fields["position"]), inherited, stack.masked)
    own = graph.Equal(columns, fields["column"])
    masks = graph.Where(own, stack.visible, earlier)
    graph.output("new_masks", masks, dtype, ["B", "K", "C"])

    bias = graph.Unsqueeze(masks, [1])
    if stack.architecture.positions != "relative":
        return bias
    position = graph.Gather(fields["position"], [0], axis=1)  # [B, 1, 1], the same for all beams
    relative = stack.relative_bias(column_positions, position)  # [B, 1, C, H]
    return graph.Add(bias, graph.Transpose(relative, perm=[0, 3, 1, 2]))


def _cache_shape(stack: StackBuilder, axes: Shape) -> Shape:
    return [*axes, stack.architecture.heads * stack.architecture.head_size]


def _cache(stack: StackBuilder, name: str, axes: Shape) -> Value:
    return stack.graph.input(name, stack.arithmetic.dtype, _cache_shape(stack, axes))


def _update_in_place(stack: StackBuilder, name: str, axes: Shape, updated: Value) -> None:
    """The runner binds `name` and `new_{name}` to one buffer, so that no cache is copied."""
    stack.graph.output(f"new_{name}", updated, stack.arithmetic.dtype, _cache_shape(stack, axes))


def _attend(
    stack: StackBuilder, queries: Value, keys: Value, values: Value, bias: Value, lengths: Value
) -> Value:
    """The kernel reads only the first `lengths` [B] keys, whatever the size of their buffer."""
    heads = stack.architecture.heads
    no_past = ABSENT, ABSENT
    return stack.graph.Attention(
        queries,
        keys,
        values,
        bias,
        *no_past,
        lengths,
        q_num_heads=heads,
        kv_num_heads=heads,
        scale=1.0,
    )


def _alignment(stack: StackBuilder, queries: Value, keys: Value, mask: Value) -> Value:
    """[B, K, S]: the alignment head's weights, or else the mean of all heads'.

    They are computed a second time, since the fused kernel does not output them.
    """
    graph, heads, head = stack.graph, stack.architecture.heads, stack.architecture.alignment_head
    queries = graph.Transpose(graph.Reshape(queries, [0, 0, heads, -1]), perm=[0, 2, 1, 3])
    keys = graph.Transpose(graph.Reshape(keys, [0, 0, heads, -1]), perm=[0, 2, 3, 1])
    weights = graph.Softmax(graph.Add(graph.MatMul(queries, keys), mask), axis=-1)
    # A product in place of ReduceMean, which would need cuDNN.
    shares = np.full(heads, 1 / heads) if head is None else np.arange(heads) == head
    by_head = graph.Transpose(weights, perm=[0, 2, 3, 1])
    mean = graph.MatMul(by_head, stack.arithmetic.floats(shares[:, None]))
    return graph.cast(graph.Squeeze(mean, [3]), np.float32)
