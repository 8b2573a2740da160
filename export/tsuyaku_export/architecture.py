"""The one description of a model's shape, read by the PyTorch model and the graph builders.

Tensor shapes, here and everywhere in the project:

    B  sentences in a batch         D  model size           V  vocabulary size
    S  source positions             H  attention heads      K  beams of a sentence
    T  target positions             E  head size            C  cache columns of a sentence
    R  rows: real tokens, packed    F  feed-forward size    N  candidate tokens of a row
"""

from math import prod
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

# The encodings whose last frequency is exactly 1 / 10000, with the position that each counts from.
FIRST_POSITIONS = {"sinusoidal_marian": 0, "sinusoidal_fairseq": 2}


class Settings(BaseModel):
    """An immutable value in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Architecture(Settings):
    """The defaults are the base model of "Attention Is All You Need"."""

    source_vocabulary_size: PositiveInt
    target_vocabulary_size: PositiveInt
    model_size: PositiveInt = 512
    feed_forward_size: PositiveInt = 2048
    heads: PositiveInt = 8
    attention_size: PositiveInt | None = None  # all heads together, if not model_size
    encoder_layers: PositiveInt = 6
    decoder_layers: PositiveInt = 6

    pre_norm: bool = False  # also ends each stack with a norm
    norm: Literal["layer", "rms"] = "layer"  # only "layer" has a bias
    norm_epsilon: float = Field(default=1e-5, gt=0, allow_inf_nan=False)
    biases: bool = True  # of the linear maps in the layers
    activation: Literal["relu", "gelu", "gelu_tanh", "swish"] = "relu"
    gated: bool = False  # the hidden layer is activation(gate(x)) * expand(x)

    # How the decoder sees the tokens before. The simpler simple recurrent unit, or SSRU, keeps one
    # cell of D values a layer in place of a KV cache (Kim et al., 2019).
    autoregression: Literal["self_attention", "ssru"] = "self_attention"
    zero_start: bool = False  # the decoder's first embedding is 0, not the start token's
    # A head of the last layer's cross-attention that was trained to align words.
    alignment_head: NonNegativeInt | None = None

    # "sinusoidal" alternates sines and cosines; "sinusoidal_halves" has all the sines first.
    # "sinusoidal_marian" has halves too, and its last frequency is exactly 1 / 10000.
    # "sinusoidal_fairseq" is Marian's, counted from 2.
    positions: Literal[
        "sinusoidal",
        "sinusoidal_halves",
        "sinusoidal_marian",
        "sinusoidal_fairseq",
        "relative",
        "none",
    ] = "sinusoidal"
    relative_buckets: PositiveInt = 32
    relative_max_distance: PositiveInt = 128

    tie_embeddings: bool = True  # the target embedding is the source embedding
    tie_output: bool = True  # the output projection is the target embedding
    logits_bias: bool = False

    scale_scores: bool = True  # by 1 / √E
    scale_embeddings: bool = True  # by √D
    scale_output: bool = False  # by 1 / √D

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        size = self.attention_size or self.model_size
        if size % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a size of {size}")
        if self.tie_embeddings and self.source_vocabulary_size != self.target_vocabulary_size:
            raise ValueError("tied embeddings need source and target vocabularies of one size")
        if self.positions in FIRST_POSITIONS and (self.model_size < 4 or self.model_size % 2):
            raise ValueError(f"{self.positions} needs an even model_size of at least 4")
        if self.positions == "relative" and self.is_recurrent:
            raise ValueError("relative positions need self-attention, which an SSRU replaces")
        if (self.alignment_head or 0) >= self.heads:
            raise ValueError(f"alignment_head must be from 0 to {self.heads - 1}")
        if self.relative_buckets < 4 or self.relative_max_distance <= self.relative_buckets // 2:
            raise ValueError("relative_buckets must be from 4 to twice relative_max_distance")
        return self

    @property
    def is_recurrent(self) -> bool:
        return self.autoregression == "ssru"

    @property
    def alignment_layer(self) -> int:
        """The decoder layer whose cross-attention follows the source best.

        Unless a head was trained for it, that is the last layer but one of a deep decoder.
        """
        is_last = self.alignment_head is not None or self.decoder_layers <= 2
        return self.decoder_layers - (1 if is_last else 2)

    @property
    def head_size(self) -> int:
        return (self.attention_size or self.model_size) // self.heads

    @property
    def score_scale(self) -> float:
        return self.head_size**-0.5 if self.scale_scores else 1.0

    @property
    def embedding_scale(self) -> float:
        return self.model_size**0.5 if self.scale_embeddings else 1.0

    @property
    def output_scale(self) -> float:
        return self.model_size**-0.5 if self.scale_output else 1.0

    @property
    def target_embedding_name(self) -> str:
        return "source_embedding.weight" if self.tie_embeddings else "target_embedding.weight"

    @property
    def output_name(self) -> str:
        return self.target_embedding_name if self.tie_output else "output.weight"

    @property
    def weight_count(self) -> int:
        return sum(map(prod, self.weight_shapes().values()))

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight of a checkpoint. Tied ones appear once; matrices are [outputs, inputs]."""
        size, hidden = self.model_size, self.feed_forward_size
        attention = self.heads * self.head_size
        shapes: dict[str, tuple[int, ...]] = {
            "source_embedding.weight": (self.source_vocabulary_size, size),
            self.target_embedding_name: (self.target_vocabulary_size, size),
            self.output_name: (self.target_vocabulary_size, size),
        }
        if self.logits_bias:
            shapes["logits_bias"] = (self.target_vocabulary_size,)

        def add_linear(name: str, inputs: int, outputs: int) -> None:
            shapes[f"{name}.weight"] = (outputs, inputs)
            if self.biases:
                shapes[f"{name}.bias"] = (outputs,)

        def add_norm(name: str) -> None:
            shapes[f"{name}.weight"] = (size,)
            if self.norm == "layer":
                shapes[f"{name}.bias"] = (size,)

        def add_attention(name: str) -> None:
            for projection in ("query", "key", "value"):
                add_linear(f"{name}.{projection}", size, attention)
            add_linear(f"{name}.output", attention, size)
            add_norm(f"{name}_norm")

        def add_ssru(name: str) -> None:
            shapes[f"{name}.input.weight"] = (size, size)  # never has a bias
            add_linear(f"{name}.forget", size, size)
            add_norm(f"{name}_norm")

        for stack, depth in (("encoder", self.encoder_layers), ("decoder", self.decoder_layers)):
            if self.positions == "relative":
                shapes[f"{stack}.relative_bias.weight"] = (self.relative_buckets, self.heads)
            for layer in (f"{stack}.layers.{index}" for index in range(depth)):
                if stack == "decoder" and self.is_recurrent:
                    add_ssru(f"{layer}.ssru")
                else:
                    add_attention(f"{layer}.self_attention")
                if stack == "decoder":
                    add_attention(f"{layer}.cross_attention")
                for projection in ("expand", "gate") if self.gated else ("expand",):
                    add_linear(f"{layer}.feed_forward.{projection}", size, hidden)
                add_linear(f"{layer}.feed_forward.contract", hidden, size)
                add_norm(f"{layer}.feed_forward_norm")
            if self.pre_norm:
                add_norm(f"{stack}.norm")
        return shapes
