"""Rewrites weights, with no change to what they compute, to fit transformers' Marian or Pegasus."""

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import Checkpoint, Weights
from tsuyaku_export.graphs.positions import sinusoids

EPSILON = 1e-5  # of the norms of both
BANNED_LOGIT = -1e4  # a probability of 0, yet finite in fp16
TABLES = ("source_embedding.weight", "target_embedding.weight", "output.weight")
# The linear maps whose results are added to the residual stream. The others read from it.
WRITERS = (".output", ".contract")


def for_marian(checkpoint: Checkpoint) -> tuple[Architecture, Weights]:
    architecture, weights = _in_plain_form(checkpoint)
    _zero_the_start_embedding(weights, architecture)
    if architecture.positions == "sinusoidal":
        _put_sines_first(weights, architecture.model_size)
    return architecture, weights


def for_pegasus(checkpoint: Checkpoint, positions: int) -> tuple[Architecture, Weights]:
    """Makes every norm a LayerNorm with no gain or bias, by widening the residual stream a little.

    RMSNorm is LayerNorm without the centring. So the stream x becomes Mx, where M rotates it into
    the wider vectors of mean 0, on which the two agree. Each head is padded with zeros to match.
    """
    architecture, weights = _in_plain_form(checkpoint)
    size, heads = architecture.model_size, architecture.heads
    head_size = max(architecture.head_size, -(-size // heads)) + 2
    wide = heads * head_size
    rotation = np.linalg.qr(np.ones((wide, 1)), mode="complete").Q[:, 1 : size + 1]  # [wide, D]
    reading = rotation.T * (size / wide) ** 0.5  # turns LayerNorm(Mx) back into the norm of x
    writing = rotation * (wide / size * EPSILON / architecture.norm_epsilon) ** 0.5  # M
    if architecture.norm == "layer":
        writing = writing - writing.mean(axis=1, keepdims=True)
    pad_heads = np.kron(np.eye(heads), np.eye(head_size, architecture.head_size))

    rewritten = {
        name: weights[name] @ writing.T * architecture.embedding_scale for name in TABLES[:2]
    }
    for name in [*_linear_maps(weights), "output"]:
        bias_name = "logits_bias" if name == "output" else f"{name}.bias"
        weight, bias = weights[f"{name}.weight"], weights[bias_name]
        if name.endswith(WRITERS):
            weight = weight @ pad_heads.T if name.endswith(".output") else weight
            weight, bias = writing @ weight, writing @ bias
        else:
            norm = _norm_before(name)
            bias = bias + weight @ weights.get(f"{norm}.bias", np.zeros(size))
            weight = weight * weights[f"{norm}.weight"] @ reading
            rewritten |= {f"{norm}.weight": np.ones(wide), f"{norm}.bias": np.zeros(wide)}
            if "attention" in name:
                scale = (head_size / architecture.head_size) ** 0.5 if "query" in name else 1
                weight, bias = pad_heads @ weight * scale, pad_heads @ bias * scale
        rewritten |= {f"{name}.weight": weight, bias_name: bias}
    table = sinusoids(architecture, positions) * (architecture.positions != "none")
    for stack in ("encoder", "decoder"):
        rewritten[f"{stack}.embed_positions.weight"] = table @ writing.T
    changes = {"model_size": wide, "scale_embeddings": False, "tie_output": False}
    weights = {name: array.astype(np.float32) for name, array in rewritten.items()}
    return architecture.model_copy(update=changes), weights


def _in_plain_form(checkpoint: Checkpoint) -> tuple[Architecture, Weights]:
    """With every bias, the usual scales, and three tables of one size. Their last row is <pad>,
    which starts the decoder, as in OPUS-MT."""
    architecture, tokens = checkpoint.config.architecture, checkpoint.config.tokens
    weights = {name: array.astype(np.float32) for name, array in checkpoint.weights.items()}
    for name in _linear_maps(weights):
        weights.setdefault(f"{name}.bias", np.zeros(len(weights[f"{name}.weight"]), np.float32))
        if name.endswith("query") and not architecture.scale_scores:
            for kind in ("weight", "bias"):
                weights[f"{name}.{kind}"] *= architecture.head_size**0.5

    source = weights["source_embedding.weight"]
    target = weights[architecture.target_embedding_name]
    output = weights[architecture.output_name] * architecture.output_scale
    has_pad = tokens.target_start == len(target) - 1 and tokens.target_start in tokens.banned
    size = max(len(source), len(target)) + (not has_pad or len(source) > len(target))
    for name, table in zip(TABLES, (source, target, output), strict=True):
        weights[name] = np.pad(table, ((0, size - len(table)), (0, 0)))
        weights[name][-1] = target[tokens.target_start]
    bias = np.full(size, BANNED_LOGIT, np.float32)
    bias[: len(target)] = weights.get("logits_bias", 0)
    bias[list(tokens.banned)] = BANNED_LOGIT
    changes = {
        "source_vocabulary_size": size,
        "target_vocabulary_size": size,
        "logits_bias": True,
        "tie_output": architecture.tie_output and not architecture.scale_output,
    }
    return architecture.model_copy(update=changes), weights | {"logits_bias": bias}


def _zero_the_start_embedding(weights: Weights, architecture: Architecture) -> None:
    """CTranslate2 starts a Marian decoder from zeros, whatever the embedding holds.

    So the start's row is subtracted from every row, and each stack's first sublayer adds it back
    in its biases. All logits move by the same amount, which softmax ignores.
    """
    start = weights["target_embedding.weight"][-1].copy()
    for name in TABLES:
        weights[name] -= start
    offset = start * architecture.embedding_scale
    for stack in ("encoder", "decoder"):
        sublayer = f"{stack}.layers.0.self_attention"
        for name in ("query", "key", "value"):
            weights[f"{sublayer}.{name}.bias"] += weights[f"{sublayer}.{name}.weight"] @ offset
        weights[f"{sublayer}.output.bias"] += offset  # for the residual connection


def _put_sines_first(weights: Weights, size: int) -> None:
    """Reorders the residual stream's columns, as Marian's table of positions has them."""
    order: NDArray[np.int64] = np.r_[0:size:2, 1:size:2]
    for name, array in weights.items():
        owner = name.rpartition(".")[0]
        if owner.endswith((*WRITERS, "norm")):
            weights[name] = array[order]
        elif array.ndim == 2:
            weights[name] = array[:, order]


def _linear_maps(weights: Weights) -> list[str]:
    return [n.removesuffix(".weight") for n in weights if ".layers." in n and weights[n].ndim == 2]


def _norm_before(linear_map: str) -> str:
    if linear_map == "output":
        return "decoder.norm"
    if linear_map.endswith(("cross_attention.key", "cross_attention.value")):
        return "encoder.norm"
    return linear_map.rpartition(".")[0] + "_norm"
