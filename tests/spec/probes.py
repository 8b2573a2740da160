"""Models that show their insides, so that a graph can be examined through its ordinary outputs.

A glass model is pre-norm, and its norms change nothing: with ε = 2⁴⁰ and a gain of 2²⁰, RMSNorm
is x · 2²⁰ / √(x² + 2⁴⁰) = x to the last bit. All other weights are zero, so each stack's output is
its input. Setting the weights of one sublayer adds that sublayer's output, and nothing else.
"""

from dataclasses import replace

import numpy as np

from tests.support.models import END, tiny_checkpoint


def glass_model(size, weights=None, **options):
    vocabulary_size = max(size, END) + 1
    fields = {
        **dict.fromkeys(["source_vocabulary_size", "target_vocabulary_size"], vocabulary_size),
        **{"model_size": size, "heads": 1, "encoder_layers": 1, "decoder_layers": 1},
        **{"pre_norm": True, "norm": "rms", "norm_epsilon": 2.0**40, "positions": "none"},
        **{"scale_embeddings": False, "tie_output": False},
    }
    checkpoint = tiny_checkpoint(**fields | options)
    arrays = {
        name: np.full_like(array, 2.0**20 if name.endswith("norm.weight") else 0)
        for name, array in checkpoint.weights.items()
    }
    if "output.weight" in arrays:
        arrays["output.weight"] = np.eye(vocabulary_size, size)  # the last logit is always 0
    arrays = {name: np.float32(array) for name, array in (arrays | (weights or {})).items()}
    tokens = checkpoint.config.tokens.model_copy(update={"banned": ()})
    config = checkpoint.config.model_copy(update={"tokens": tokens})
    return replace(checkpoint, config=config, weights=arrays)


def look_through(implementation, checkpoint, stack, tokens):
    """[len(tokens), D]: what leaves that stack of a glass model."""
    if stack == "encoder":
        return implementation(checkpoint).encode([tokens])[0].astype(np.float64)
    [log_probabilities] = implementation(checkpoint).decode([[0]], [tokens])
    logits = log_probabilities.astype(np.float64) - log_probabilities[:, -1:]
    return logits[:, : checkpoint.config.architecture.model_size]


def position_table(implementation, stack, length, size, positions="sinusoidal"):
    """With embeddings of zero, the output is the encoding that the stack really adds."""
    return look_through(implementation, glass_model(size, positions=positions), stack, [0] * length)


def attention_model(stack, queries, keys, weights=None, **options):
    """Gives token i the ith row of queries and of keys [L, L], and the ith unit vector as its
    embedding and its value. Its output is then that vector plus its self-attention weights.
    """
    size = len(queries)
    projections = {"query": queries.T, "key": keys.T, "value": np.eye(size), "output": np.eye(size)}
    weights = (weights or {}) | {
        f"{stack}.layers.0.self_attention.{name}.weight": matrix
        for name, matrix in projections.items()
    }
    weights["source_embedding.weight"] = np.eye(max(size, END) + 1, size)
    return glass_model(size, weights, **options)


def attention_weights(implementation, stack, queries, keys, weights=None, **options):
    """[L, L], for the sentence that has each token once."""
    checkpoint, size = attention_model(stack, queries, keys, weights, **options), len(queries)
    return look_through(implementation, checkpoint, stack, [*range(size)]) - np.eye(size)
