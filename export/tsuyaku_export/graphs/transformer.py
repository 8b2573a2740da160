"""The Transformer as ONNX nodes. How rows are laid out for attention is left to the caller."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS, Checkpoint
from tsuyaku_export.graphs.arithmetic import LazyMatrix, arithmetic_for
from tsuyaku_export.graphs.builder import Graph, Value
from tsuyaku_export.graphs.output_layer import OutputLayerBuilder
from tsuyaku_export.graphs.positions import relative_buckets, sinusoids
from tsuyaku_export.target import Target

SelfAttention = Callable[[int, Value, Value, Value], Value]  # layer, queries, keys, values
CrossAttention = Callable[[int, Value], Value]  # layer, queries


class Cells(NamedTuple):
    """Where each layer's SSRU finds the cell of the token before, and leaves the new one."""

    read: Callable[[int], Value]
    write: Callable[[int, Value], None]


# A pre-norm residual stream can outgrow fp16, as T5's does. Only norms read it, so it can be
# shrunk by shrinking all that is added to it, and ε to match, with no change to the result.
FP16_STREAM_SCALE = 1 / 32


class StackBuilder:
    """The encoder or the decoder, written into a graph of its own."""

    def __init__(
        self, checkpoint: Checkpoint, target: Target, name: Literal["encoder", "decoder"]
    ) -> None:
        self.name = name
        self.checkpoint = checkpoint
        self.architecture = architecture = checkpoint.config.architecture
        self.graph = Graph(name)
        self.arithmetic = arithmetic_for(self.graph, target, checkpoint.config.input_peaks)
        self.output_layer = OutputLayerBuilder(checkpoint, target)
        self.is_decoder = name == "decoder"
        self.depth = architecture.decoder_layers if self.is_decoder else architecture.encoder_layers
        shrink = architecture.pre_norm and target.precision == "fp16"
        self.stream_scale = FP16_STREAM_SCALE if shrink else 1.0
        # Far enough down for a weight of exactly 0, yet finite: a masked row gives no NaN.
        self.masked = self.arithmetic.floats(-3e4 if target.precision == "fp16" else -1e30)
        self.visible = self.arithmetic.floats(0)

    @property
    def _last_decoder_norm(self) -> str:
        if self.architecture.pre_norm:
            return "decoder.norm"
        return f"decoder.layers.{self.architecture.decoder_layers - 1}.feed_forward_norm"

    def run(
        self,
        tokens: Value,
        positions: Value,
        context: SelfAttention | Cells,
        cross_attention: CrossAttention | None = None,
    ) -> Value:
        """Embeds the tokens and applies every layer: [...] to [..., D]."""
        x = self._embed(tokens, positions)
        for layer in range(self.depth):
            if isinstance(context, Cells):
                x = self._ssru(x, layer, context)
            else:
                x = self._self_attention(x, layer, context)

            if cross_attention:
                name = f"{self.name}.layers.{layer}.cross_attention"
                [queries] = self._project(self._sublayer_input(x, name), name, ["query"])
                x = self._add_residual(x, cross_attention(layer, queries), name, "output")

            x = self._feed_forward(x, f"{self.name}.layers.{layer}.feed_forward")
        return self._norm(x, f"{self.name}.norm") if self.architecture.pre_norm else x

    def source_keys_and_values(self, encoded: Value, layer: int) -> list[Value]:
        """What that decoder layer attends to. The encoder computes it, once for all steps."""
        return self._project(encoded, f"decoder.layers.{layer}.cross_attention", ["key", "value"])

    def mask(self, visible: Value) -> Value:
        return self.graph.Where(visible, self.visible, self.masked)

    def relative_bias(self, key_positions: Value, query_positions: Value) -> Value:
        """[..., H], where the two arguments broadcast to [...]."""
        offsets = np.arange(-MAX_TARGET_TOKENS, MAX_TARGET_TOKENS)
        buckets = relative_buckets(self.architecture, offsets, causal=self.is_decoder)
        table = self._weight(f"{self.name}.relative_bias.weight")[buckets]
        rows = self.graph.Sub(key_positions, self.graph.Sub(query_positions, MAX_TARGET_TOKENS))
        return self.graph.Gather(self.arithmetic.floats(table, "relative_bias"), rows)

    def log_probabilities(self, decoded: Value) -> Value:
        """[..., V] in fp32, padded to whole blocks. Banned tokens and the padding get -inf."""
        layer = self.output_layer
        logits = self.arithmetic.logits(decoded, layer.weight(), layer.bias)
        return self.graph.LogSoftmax(logits, axis=-1)

    def _weight(self, name: str) -> NDArray[np.float32]:
        return self.checkpoint.weights[name].astype(np.float32, copy=False)

    def _embed(self, tokens: Value, positions: Value) -> Value:
        architecture, graph = self.architecture, self.graph
        name = architecture.target_embedding_name if self.is_decoder else "source_embedding.weight"
        stored = self.checkpoint.weights[name]
        scale = np.float32(architecture.embedding_scale * self.stream_scale)
        table = LazyMatrix(len(stored), lambda rows: stored[rows] * scale)
        x = self.arithmetic.look_up(table, tokens, name)
        if self.is_decoder and architecture.zero_start:
            factors = self.arithmetic.floats(np.arange(MAX_TARGET_TOKENS)[:, None] > 0, "started")
            x = graph.Mul(x, graph.Gather(factors, positions))
        if architecture.positions in ("relative", "none"):
            return x
        encodings = sinusoids(architecture, MAX_TARGET_TOKENS) * self.stream_scale
        return graph.Add(x, graph.Gather(self.arithmetic.floats(encodings, "sinusoids"), positions))

    def _self_attention(self, x: Value, layer: int, attend: SelfAttention) -> Value:
        name = f"{self.name}.layers.{layer}.self_attention"
        projections = self._project(self._sublayer_input(x, name), name, ["query", "key", "value"])
        return self._add_residual(x, attend(layer, *projections), name, "output")

    def _ssru(self, x: Value, layer: int, cells: Cells) -> Value:
        """c ← g · c + (1 - g) · x W, where g = σ(x Wf + bf). The sublayer's output is ReLU(c)."""
        graph, name = self.graph, f"decoder.layers.{layer}.ssru"
        maps = {f"{name}.forget": 1.0, f"{name}.input": self.stream_scale}
        both = self._linear(self._sublayer_input(x, name), maps)
        forget, entering = graph.split(both, [self.architecture.model_size] * 2)
        gate = graph.Sigmoid(forget)
        cell = graph.Add(entering, graph.Mul(gate, graph.Sub(cells.read(layer), entering)))
        cells.write(layer, cell)
        return self._sublayer_output(graph.Add(x, graph.Relu(cell)), name)

    def _feed_forward(self, x: Value, name: str) -> Value:
        architecture, normed = self.architecture, self._sublayer_input(x, name)
        if architecture.gated:
            gate, hidden = self._project(normed, name, ["gate", "expand"])
            return self._add_residual(
                x, self.graph.Mul(self._activate(gate), hidden), name, "contract"
            )
        [hidden] = self._project(normed, name, ["expand"])
        if architecture.activation == "relu":
            return self._add_residual(x, hidden, name, "contract", relu=True)
        return self._add_residual(x, self._activate(hidden), name, "contract")

    def _activate(self, x: Value) -> Value:
        match self.architecture.activation:
            case "relu":
                return self.graph.Relu(x)
            case "gelu":
                return self.graph.Gelu(x)
            case "gelu_tanh":
                return self.graph.Gelu(x, approximate="tanh")
            case "swish":
                return self.graph.QuickGelu(x, alpha=1.0)  # x · sigmoid(αx), in one kernel

    def _sublayer_input(self, x: Value, sublayer: str) -> Value:
        return self._norm(x, f"{sublayer}_norm") if self.architecture.pre_norm else x

    def _sublayer_output(self, x: Value, sublayer: str) -> Value:
        return x if self.architecture.pre_norm else self._norm(x, f"{sublayer}_norm")

    def _add_residual(
        self, x: Value, inner: Value, sublayer: str, projection: str, *, relu: bool = False
    ) -> Value:
        """The sublayer's last linear map, the residual connection, and the norm if it follows."""
        update = self._linear(inner, {f"{sublayer}.{projection}": self.stream_scale}, relu=relu)
        return self._sublayer_output(self.graph.Add(x, update), sublayer)

    def _project(self, x: Value, sublayer: str, projections: Sequence[str]) -> list[Value]:
        """Several linear maps of one input, as one product. Queries come scaled by 1 / √E."""
        scales = {
            f"{sublayer}.{name}": self.architecture.score_scale if name == "query" else 1.0
            for name in projections
        }
        sizes = [len(self.checkpoint.weights[f"{name}.weight"]) for name in scales]
        return self.graph.split(self._linear(x, scales), sizes)

    def _linear(self, x: Value, scales: dict[str, float], *, relu: bool = False) -> Value:
        """The maps that `scales` names, each multiplied by its scale, side by side."""
        weights = {name: self._weight(f"{name}.weight") * scale for name, scale in scales.items()}
        biases = [self._bias(name, len(weights[name])) * scale for name, scale in scales.items()]
        weight, bias = np.concatenate(list(weights.values())), np.concatenate(biases)
        name = f"{next(iter(scales))}.weight"
        return self.arithmetic.linear(x, weight, bias if bias.any() else None, name, relu=relu)

    def _bias(self, name: str, size: int) -> NDArray[np.float32]:
        has_bias = f"{name}.bias" in self.checkpoint.weights
        return self._weight(f"{name}.bias") if has_bias else np.zeros(size, np.float32)

    def _norm(self, x: Value, name: str) -> Value:
        epsilon = self.architecture.norm_epsilon * self.stream_scale**2
        scales = self.output_layer.column_scales if name == self._last_decoder_norm else 1
        gain = self.arithmetic.floats(self._weight(f"{name}.weight") * scales, f"{name}.weight")
        if self.architecture.norm == "rms":
            return self.graph.RMSNormalization(x, gain, epsilon=epsilon)
        bias = self.arithmetic.floats(self._weight(f"{name}.bias") * scales, f"{name}.bias")
        return self.graph.LayerNormalization(x, gain, bias, epsilon=epsilon)
