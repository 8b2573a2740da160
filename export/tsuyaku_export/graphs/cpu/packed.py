"""The graphs for the CPU: shapes follow the batch, and no linear map spends time on padding."""

import numpy as np
import onnx

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.builder import Graph, Shape, Value
from tsuyaku_export.graphs.cpu.attention import PackedAttention
from tsuyaku_export.graphs.transformer import Cells, SelfAttention, StackBuilder
from tsuyaku_export.target import Target


def build_encoder(checkpoint: Checkpoint, target: Target) -> onnx.ModelProto:
    stack = StackBuilder(checkpoint, target, "encoder")
    graph = stack.graph
    tokens = graph.input("tokens", np.int64, ["R"])
    attention = PackedAttention(stack, places="S")
    places = graph.Range(0, graph.Squeeze(attention.width), 1)
    bias = _source_mask(stack, places)
    if stack.architecture.positions == "relative":
        relative = stack.relative_bias(places, graph.Unsqueeze(places, [1]))  # [S, S, H]
        bias = graph.Add(bias, graph.Transpose(relative, perm=[2, 0, 1]))
    bias = attention.for_every_query(bias)

    def self_attention(_: int, queries: Value, keys: Value, values: Value) -> Value:
        kv_cache = attention.build_kv_cache(keys, values, stored=False)
        return attention.attend(queries, kv_cache, bias)[0]

    encoded = stack.run(tokens, attention.row_places, self_attention)
    graph.output("encoded", encoded, np.float32, ["R", stack.architecture.model_size])
    for layer in range(stack.architecture.decoder_layers):
        kv_cache = attention.build_kv_cache(*stack.source_keys_and_values(encoded, layer))
        for name, port in attention.ports("S", transposed=True).items():
            graph.output(f"source_{name}.{layer}", kv_cache[name], *port)
    return graph.finish()


def build_decoder(checkpoint: Checkpoint, target: Target) -> onnx.ModelProto:
    stack = StackBuilder(checkpoint, target, "decoder")
    graph = stack.graph
    tokens = graph.input("tokens", np.int64, ["R"])
    positions = graph.input("positions", np.int64, ["R"])
    attention = PackedAttention(stack, places="K")
    is_recurrent = stack.architecture.is_recurrent
    context = _cells(stack) if is_recurrent else _cached_self_attention(stack, attention)

    source_width = graph.Squeeze(graph.Shape("source_keys.0", start=3))
    source_ports = attention.ports("S", transposed=True)
    source_mask = attention.for_every_query(_source_mask(stack, graph.Range(0, source_width, 1)))

    def cross_attention(layer: int, queries: Value) -> Value:
        kv_cache = {
            name: graph.input(f"source_{name}.{layer}", *port)
            for name, port in source_ports.items()
        }
        mixed, weights = attention.attend(queries, kv_cache, source_mask)
        if layer == stack.architecture.alignment_layer:
            graph.output("attention", _alignment(stack, weights), np.float32, ["B", "K", "S"])
        return mixed

    decoded = stack.run(tokens, positions, context, cross_attention)
    graph.output("states", decoded, np.float32, ["R", stack.architecture.model_size])
    return graph.finish()


def _cached_self_attention(stack: StackBuilder, attention: PackedAttention) -> SelfAttention:
    graph = stack.graph
    vector_indices, scale_indices = _write_indices(graph, attention)
    bias = attention.for_every_query(_target_bias(stack))

    def self_attention(layer: int, queries: Value, keys: Value, values: Value) -> Value:
        entries, kv_cache = attention.entries(keys, values), {}
        for name, port in attention.ports("C", transposed=False).items():
            past = graph.input(f"target_{name}.{layer}", *port)
            indices = scale_indices if "scales" in name else vector_indices
            kv_cache[name] = graph.ScatterND(past, indices, entries[name])
            graph.output(f"new_{past}", kv_cache[name], *port)
        return attention.attend(queries, attention.transpose_keys(kv_cache), bias)[0]

    return self_attention


def _cells(stack: StackBuilder) -> Cells:
    """A row has the cells of all layers side by side."""
    graph, size = stack.graph, stack.architecture.model_size
    shape: Shape = ["R", stack.depth * size]
    cells = graph.split(graph.input("cells", np.float32, shape), [size] * stack.depth)
    new_cells: list[Value] = []

    def write(_: int, cell: Value) -> None:
        new_cells.append(cell)
        if len(new_cells) == stack.depth:
            graph.output("new_cells", graph.Concat(*new_cells, axis=1), np.float32, shape)

    return Cells(cells.__getitem__, write)


def _alignment(stack: StackBuilder, weights: Value) -> Value:
    """[B, H, K, S] to [B, K, S]: the alignment head's weights, or else the mean of all heads'."""
    if (head := stack.architecture.alignment_head) is not None:
        return stack.graph.Gather(weights, head, axis=1)
    return stack.graph.ReduceMean(weights, [1], keepdims=0)


def _source_mask(stack: StackBuilder, key_positions: Value) -> Value:
    """[B, 1, 1, S]: hides what lies past the end of each source."""
    graph = stack.graph
    lengths = graph.input("source_lengths", np.int64, ["B"])
    return stack.mask(graph.Less(key_positions, graph.Unsqueeze(lengths, [1, 2, 3])))


def _target_bias(stack: StackBuilder) -> Value:
    """[B, 1 or H, K, C]: a beam sees the columns of its ancestors."""
    graph = stack.graph
    key_positions = graph.input("key_positions", np.int64, ["B", "K", "C"])
    positions = graph.input("line_positions", np.int64, ["B", "1 or K"])
    mask = graph.Unsqueeze(stack.mask(graph.GreaterOrEqual(key_positions, 0)), [1])
    if stack.architecture.positions != "relative":
        return mask
    column_positions = graph.ReduceMax(key_positions, [1])  # the same for all beams that see it
    relative = stack.relative_bias(column_positions, graph.Unsqueeze(positions, [2]))
    return graph.Add(mask, graph.Transpose(relative, perm=[0, 3, 1, 2]))


def _write_indices(graph: Graph, attention: PackedAttention) -> tuple[Value, Value]:
    """Where each row and head writes in the vectors [B, H, C, E] and the scales [B, H, 1, C]."""
    columns = graph.input("row_columns", np.int64, ["R"])
    sentences, columns = (
        graph.Unsqueeze(each, [1, 2]) for each in (attention.row_sentences, columns)
    )
    heads = np.outer(np.arange(attention.heads), [0, 1, 0, 0])
    rows = graph.Add(graph.Mul(sentences, [1, 0, 0, 0]), graph.Mul(columns, [0, 0, 0, 1]))
    indices = graph.Reshape(graph.Add(rows, heads), [-1, 4])
    return graph.Gather(indices, [0, 1, 3], axis=1), graph.Unsqueeze(indices, [1])
