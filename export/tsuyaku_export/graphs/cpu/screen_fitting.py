"""Fits a screen to a sample of the decoder's states."""

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.graphs.cpu.screen import FINALISTS, GROUP_SIZE, Screen
from tsuyaku_export.graphs.output_layer import VOCABULARY_BLOCK, OutputLayerBuilder

HEAD_SHARE = 1 / 8  # of the vocabulary
RANK_SHARES = (3 / 8, 1 / 2)  # of the model size; at a higher rank a screen would save little
MAX_HEAD_TOKENS = 8192
SHRINKAGE = 1e-3  # of the covariance towards the identity, since the sample is small
SOFTMAX_STATES = 2048  # how many of the states the tokens' mean probabilities come from
CHUNK_STATES = 128


def fit_screen(
    layer: OutputLayerBuilder, states: NDArray[np.float32], rank_share: float = RANK_SHARES[0]
) -> Screen:
    """The main directions of the tail's rows, in the space where the states are whitened."""
    tokens = layer.allowed_tokens
    weight, bias = layer.rows(tokens), layer.bias[tokens]
    stride = -(-len(states) // SOFTMAX_STATES)
    probabilities = _mean_probabilities(states[::stride], weight, bias)

    # The head and the finalists fill whole blocks, and the tail whole groups.
    blocks = round(min(HEAD_SHARE * len(tokens), MAX_HEAD_TOKENS) / VOCABULARY_BLOCK)
    head, tail = np.split(np.argsort(-probabilities), [blocks * VOCABULARY_BLOCK - FINALISTS])
    padding = -len(tail) % GROUP_SIZE
    tail = np.pad(tail, (0, padding), "edge")

    size = states.shape[1]
    mean_state, covariance = states.mean(axis=0), np.cov(states.T)
    covariance += SHRINKAGE * covariance.trace() / size * np.eye(size)
    colouring = np.linalg.cholesky(covariance).astype(np.float32)  # states = mean + colouring · z
    tail_weight = weight[tail]
    # Likelier tokens count for more, though only a little: rare names must be found too.
    weighted = tail_weight * probabilities[tail, None] ** 0.25
    _, directions = np.linalg.eigh(colouring.T @ (weighted.T @ weighted) @ colouring)
    rank = 16 * -(-int(rank_share * size) // 16)
    directions = directions[:, -rank:]

    mean_logits = tail_weight @ mean_state + bias[tail]
    mean_logits[len(tail) - padding :] = -np.inf
    return Screen(
        head_tokens=tokens[head],
        tail_tokens=tokens[tail],
        mean_state=mean_state,
        projection=np.linalg.solve(colouring.T, directions).T,
        factors=tail_weight @ (colouring @ directions),
        mean_logits=mean_logits,
    )


def _mean_probabilities(
    states: NDArray[np.float32], weight: NDArray[np.float32], bias: NDArray[np.float32]
) -> NDArray[np.float32]:
    total = np.zeros(len(weight), np.float32)
    for start in range(0, len(states), CHUNK_STATES):
        values = states[start : start + CHUNK_STATES] @ weight.T
        values += bias
        values -= values.max(axis=1, keepdims=True)
        np.exp(values, out=values)
        total += (1 / values.sum(axis=1)) @ values
    total /= len(states)
    return total
