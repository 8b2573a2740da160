"""Writes a checkpoint as a CTranslate2 model, so that both systems run the same weights."""

from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec

from tsuyaku_export.checkpoint import MAX_TARGET_TOKENS, Checkpoint
from tsuyaku_export.graphs.positions import sinusoids

ACTIVATIONS = {
    "relu": Activation.RELU,
    "gelu": Activation.GELU,
    "gelu_tanh": Activation.GELUTanh,
    "swish": Activation.SWISH,
}


def convert(checkpoint: Checkpoint, folder: Path, quantization: str = "int8") -> None:
    """The model's tokens are the ids, written as text."""
    architecture, tokens = checkpoint.config.architecture, checkpoint.config.tokens
    weights = {name: array.astype(np.float32) for name, array in checkpoint.weights.items()}
    spec = TransformerSpec.from_config(
        (architecture.encoder_layers, architecture.decoder_layers),
        architecture.heads,
        pre_norm=architecture.pre_norm,
        activation=ACTIVATIONS[architecture.activation],
        ffn_glu=architecture.gated,
        relative_attention_bias=architecture.positions == "relative",
        rms_norm=architecture.norm == "rms",
    )

    def set_linear(linear: Any, sublayer: str, *projections: str) -> None:
        for kind in ("weight", "bias") if architecture.biases else ("weight",):
            parts = [weights[f"{sublayer}.{projection}.{kind}"] for projection in projections]
            setattr(linear, kind, np.concatenate(parts))

    def set_norm(norm: Any, name: str) -> None:
        norm.gamma = weights[f"{name}.weight"]
        if architecture.norm == "layer":
            norm.beta = weights[f"{name}.bias"]

    def set_attention(attention: Any, name: str, *groups: tuple[str, ...]) -> None:
        attention.queries_scale = architecture.score_scale
        set_norm(attention.layer_norm, f"{name}_norm")
        for linear, group in zip(attention.linear, [*groups, ("output",)], strict=True):
            set_linear(linear, name, *group)

    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.scale_embeddings = architecture.scale_embeddings
        if architecture.pre_norm:
            set_norm(stack.layer_norm, f"{side}.norm")
        if architecture.positions != "relative":
            encodings = sinusoids(architecture, MAX_TARGET_TOKENS)
            stack.position_encodings.encodings = encodings.astype(np.float32)
        for index, layer in enumerate(stack.layer):
            name, attention = f"{side}.layers.{index}", layer.self_attention
            set_attention(attention, f"{name}.self_attention", ("query", "key", "value"))
            if architecture.positions == "relative":
                attention.relative_attention_bias = weights[f"{side}.relative_bias.weight"]
                distance = architecture.relative_max_distance
                attention.relative_attention_max_distance = np.int32(distance)
            if side == "decoder":
                groups = ("query",), ("key", "value")
                set_attention(layer.attention, f"{name}.cross_attention", *groups)
            name += ".feed_forward"
            set_norm(layer.ffn.layer_norm, f"{name}_norm")
            set_linear(layer.ffn.linear_0, name, "gate" if architecture.gated else "expand")
            if architecture.gated:
                set_linear(layer.ffn.linear_0_noact, name, "expand")
            set_linear(layer.ffn.linear_1, name, "contract")

    spec.encoder.embeddings[0].weight = weights["source_embedding.weight"]
    spec.decoder.embeddings.weight = weights[architecture.target_embedding_name]
    spec.decoder.projection.weight = weights[architecture.output_name]
    if architecture.scale_output:
        spec.decoder.scale_outputs = architecture.output_scale
    if architecture.logits_bias:
        spec.decoder.projection.bias = weights["logits_bias"]

    spec.register_source_vocabulary(list(map(str, range(architecture.source_vocabulary_size))))
    spec.register_target_vocabulary(list(map(str, range(architecture.target_vocabulary_size))))
    spec.config.layer_norm_epsilon = architecture.norm_epsilon
    spec.config.bos_token = spec.config.decoder_start_token = str(tokens.target_start)
    spec.config.eos_token = str(tokens.target_end)
    spec.config.unk_token = str(checkpoint.target_vocabulary.unknown_id)
    spec.validate()
    spec.optimize(quantization)
    folder.mkdir()
    spec.save(str(folder))
