"""The Transformer of "Attention Is All You Need", whose sections the docstrings cite.

A row of a batch may hold several sentences. Its `segments` tell them apart: 0 marks padding, and
n the tokens of the row's nth sentence. With one sentence a row, that is a mask of the real tokens.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsuyaku_export.architecture import FIRST_POSITIONS, Architecture
from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_training.model.dropout import NO_DROPOUT, Dropout, DropoutRates
from tsuyaku_training.model.positions import marian_sinusoids, relative_buckets, sinusoids
from tsuyaku_training.model.ssru import SSRU

MAX_POSITIONS = 2048

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    # max(0, x), in a form whose compiled gradient keeps no boolean mask: those are slow on a CPU.
    "relu": lambda x: (x + x.abs()) / 2,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
}


def causal_mask(length: int, device: torch.device | None = None) -> Tensor:
    """[T, T]: 0 where j ≤ i, and -∞ above the diagonal."""
    return torch.full((length, length), -torch.inf, device=device).triu(1)


def segment_mask(query_segments: Tensor, key_segments: Tensor) -> Tensor:
    """[B, 1, T, S]: 0 where the key is a real token of the query's sentence, and -∞ elsewhere."""
    queries, keys = query_segments[:, None, :, None], key_segments[:, None, None, :]
    return torch.where((queries == keys) & (keys != 0), 0.0, -torch.inf)


class AttentionWeights(nn.Module):
    """softmax(Q Kᵀ · scale + mask), §3.2.1."""

    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, queries: Tensor, keys: Tensor, mask: Tensor | None = None) -> Tensor:
        scores = queries @ keys.mT * self.scale
        if mask is not None:
            # A finite floor still gives weights of exactly 0, but no NaN in a wholly masked row.
            scores = scores + mask.clamp(min=torch.finfo(mask.dtype).min / 2)
        return scores.softmax(dim=-1)


class MultiHeadAttention(nn.Module):
    """§3.2.2."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__()
        self.heads = architecture.heads
        size, attention_size = architecture.model_size, self.heads * architecture.head_size
        self.query = nn.Linear(size, attention_size, architecture.biases)
        self.key = nn.Linear(size, attention_size, architecture.biases)
        self.value = nn.Linear(size, attention_size, architecture.biases)
        self.output = nn.Linear(attention_size, size, architecture.biases)
        self.weights = AttentionWeights(architecture.score_scale)
        self.dropout = Dropout(dropout.attention)

    def forward(
        self, x: Tensor, memory: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """x [B, T, D] attends to memory [B, S, D], or else to itself."""
        memory = x if memory is None else memory
        queries, keys, values = (  # [B, H, T or S, E]
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(x), self.key(memory), self.value(memory))
        )
        heads = self.dropout(self.weights(queries, keys, mask)) @ values
        return self.output(heads.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    """§3.3."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__()
        size, hidden_size = architecture.model_size, architecture.feed_forward_size
        self.expand = nn.Linear(size, hidden_size, architecture.biases)
        self.gate = (
            nn.Linear(size, hidden_size, architecture.biases) if architecture.gated else None
        )
        self.contract = nn.Linear(hidden_size, size, architecture.biases)
        self.activation = ACTIVATIONS[architecture.activation]
        self.dropout = Dropout(dropout.hidden)

    def forward(self, x: Tensor) -> Tensor:
        if self.gate is None:
            hidden = self.activation(self.expand(x))
        else:
            hidden = self.activation(self.gate(x)) * self.expand(x)
        return self.contract(self.dropout(hidden))


def make_norm(architecture: Architecture) -> nn.Module:
    kind = nn.LayerNorm if architecture.norm == "layer" else nn.RMSNorm
    return kind(architecture.model_size, architecture.norm_epsilon)


class Layer(nn.Module):
    """What the layers of both stacks have: residual connections, and a feed-forward network."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates, recurrent: bool) -> None:
        super().__init__()
        if recurrent:
            self.ssru = SSRU(architecture)
            self.ssru_norm = make_norm(architecture)
        else:
            self.self_attention = MultiHeadAttention(architecture, dropout)
            self.self_attention_norm = make_norm(architecture)
        self.feed_forward = FeedForward(architecture, dropout)
        self.feed_forward_norm = make_norm(architecture)
        self.dropout = Dropout(dropout.residual)
        self.pre_norm, self.recurrent = architecture.pre_norm, recurrent

    def add(self, x: Tensor, sublayer: Callable[[Tensor], Tensor], norm: nn.Module) -> Tensor:
        if self.pre_norm:
            return x + self.dropout(sublayer(norm(x)))
        return norm(x + self.dropout(sublayer(x)))

    def add_context(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """The first sublayer, through which a token sees the others of its own sentence."""
        if self.recurrent:
            return self.add(x, partial(self.ssru, mask=mask), self.ssru_norm)
        return self.add(x, partial(self.self_attention, mask=mask), self.self_attention_norm)


class EncoderLayer(Layer):
    """§3.1."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__(architecture, dropout, recurrent=False)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.add(self.add_context(x, mask), self.feed_forward, self.feed_forward_norm)


class DecoderLayer(Layer):
    """It has a third sublayer in the middle, which attends to the source, §3.1."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__(architecture, dropout, architecture.is_recurrent)
        self.cross_attention = MultiHeadAttention(architecture, dropout)
        self.cross_attention_norm = make_norm(architecture)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        memory: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        attend_to_source = partial(self.cross_attention, memory=memory, mask=memory_mask)
        x = self.add_context(x, mask)
        x = self.add(x, attend_to_source, self.cross_attention_norm)
        return self.add(x, self.feed_forward, self.feed_forward_norm)


class LayerStack(nn.Module):
    """The encoder, or if `causal` the decoder: positions (§3.5), then the layers."""

    sinusoids: Tensor

    def __init__(self, architecture: Architecture, dropout: DropoutRates, causal: bool) -> None:
        super().__init__()
        self.architecture, self.causal = architecture, causal
        layer = DecoderLayer if causal else EncoderLayer
        depth = architecture.decoder_layers if causal else architecture.encoder_layers
        self.layers = nn.ModuleList(layer(architecture, dropout) for _ in range(depth))
        self.norm = make_norm(architecture) if architecture.pre_norm else nn.Identity()
        self.dropout = Dropout(dropout.residual)
        if architecture.positions == "relative":
            self.relative_bias = nn.Embedding(architecture.relative_buckets, architecture.heads)
        elif (first := FIRST_POSITIONS.get(architecture.positions)) is not None:
            table = marian_sinusoids(MAX_POSITIONS, architecture.model_size, first)
            self.register_buffer("sinusoids", table, persistent=False)
        elif architecture.positions != "none":
            halves = architecture.positions == "sinusoidal_halves"
            table = sinusoids(MAX_POSITIONS, architecture.model_size, halves)
            self.register_buffer("sinusoids", table, persistent=False)

    def position_bias(self, length: int) -> Tensor:
        """[H, T, T], added to the scores of a model with relative positions."""
        positions = torch.arange(length, device=self.relative_bias.weight.device)
        buckets = relative_buckets(
            positions[None, :] - positions[:, None],
            self.architecture.relative_buckets,
            self.architecture.relative_max_distance,
            self.causal,
        )
        return self.relative_bias(buckets).permute(2, 0, 1)

    def forward(self, embeddings: Tensor, segments: Tensor, *memory_and_mask: Tensor) -> Tensor:
        x = embeddings * self.architecture.embedding_scale
        mask = segment_mask(segments, segments)
        positions = (mask[:, 0] == 0).tril(-1).sum(dim=-1)  # counted within each sentence
        if self.causal and self.architecture.zero_start:
            x = x * (positions > 0)[:, :, None]
        if self.architecture.positions == "relative":
            mask = mask + self.position_bias(x.shape[1])
        elif self.architecture.positions != "none":
            x = x + self.sinusoids[positions]
        if self.causal:
            mask = mask + causal_mask(x.shape[1], x.device)
        x = self.dropout(x)
        for layer in self.layers:
            x = layer(x, mask, *memory_and_mask)
        return self.norm(x)


class Transformer(nn.Module):
    """Its state_dict has the names and shapes of `Architecture.weight_shapes`."""

    def __init__(self, architecture: Architecture, dropout: DropoutRates = NO_DROPOUT) -> None:
        super().__init__()
        self.architecture = architecture
        size, target_size = architecture.model_size, architecture.target_vocabulary_size
        self.source_embedding = nn.Embedding(architecture.source_vocabulary_size, size)
        if not architecture.tie_embeddings:
            self.target_embedding = nn.Embedding(target_size, size)
        if not architecture.tie_output:
            self.output = nn.Linear(size, target_size, bias=False)
        has_bias = architecture.logits_bias
        self.logits_bias = nn.Parameter(torch.zeros(target_size)) if has_bias else None
        self.encoder = LayerStack(architecture, dropout, causal=False)
        self.decoder = LayerStack(architecture, dropout, causal=True)
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=size**-0.5)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, dropout: DropoutRates = NO_DROPOUT) -> Self:
        """In evaluation mode."""
        model = cls(checkpoint.config.architecture, dropout)
        model.load_state_dict({k: torch.tensor(v) for k, v in checkpoint.weights.items()})
        return model.eval()

    def to_checkpoint(self, template: Checkpoint) -> Checkpoint:
        """These weights, with the settings and vocabularies of `template`."""
        weights = {k: v.float().numpy(force=True).copy() for k, v in self.state_dict().items()}
        return replace(template, weights=weights)

    @property
    def output_weight(self) -> Tensor:
        """[V, D]. The paper shares one matrix between it and both embeddings, §3.4."""
        return self.get_parameter(self.architecture.output_name)

    def encode(self, source: Tensor, source_segments: Tensor | None = None) -> Tensor:
        """Token ids [B, S] to the memory [B, S, D]."""
        return self.encoder(
            self.source_embedding(source), _segments_or_ones(source_segments, source)
        )

    def decode(
        self,
        target: Tensor,
        memory: Tensor,
        source_segments: Tensor | None = None,
        target_segments: Tensor | None = None,
    ) -> Tensor:
        """Token ids [B, T], from the start token on, to the output projection's input [B, T, D]."""
        tied = self.architecture.tie_embeddings
        embeddings = (self.source_embedding if tied else self.target_embedding)(target)
        target_segments = _segments_or_ones(target_segments, target)
        memory_mask = segment_mask(target_segments, _segments_or_ones(source_segments, memory))
        states = self.decoder(embeddings, target_segments, memory, memory_mask)
        return states * self.architecture.output_scale

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        source_segments: Tensor | None = None,
        target_segments: Tensor | None = None,
    ) -> Tensor:
        """The logits [B, T, V] of the token after each of `target`."""
        memory = self.encode(source, source_segments)
        states = self.decode(target, memory, source_segments, target_segments)
        return functional.linear(states, self.output_weight, self.logits_bias)


def _segments_or_ones(segments: Tensor | None, rows: Tensor) -> Tensor:
    """Without segments, each row is one sentence with no padding."""
    return rows.new_ones(rows.shape[:2], dtype=torch.long) if segments is None else segments


@contextmanager
def recorded_attention(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Collects the weights [B, H, T, S] under names such as "decoder.layers.0.cross_attention"."""
    recorded: dict[str, Tensor] = {}

    def record(name: str, module: nn.Module, inputs: object, weights: Tensor) -> None:
        recorded[name] = weights.detach()

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            if isinstance(module, MultiHeadAttention):
                hooks.enter_context(module.weights.register_forward_hook(partial(record, name)))
        yield recorded
