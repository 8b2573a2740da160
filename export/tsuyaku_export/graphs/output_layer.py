"""The output layer's weights, equalised so that int8 loses little."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.checkpoint import Checkpoint
from tsuyaku_export.graphs.arithmetic import LazyMatrix
from tsuyaku_export.target import Target

VOCABULARY_BLOCK = 64  # the logits are padded to a multiple of this
SAMPLE_ROWS = 16384  # enough to estimate each column's mean and spread


class OutputLayerBuilder:
    """logits = states · weightᵀ + bias, up to a constant for each state, which softmax ignores.

    A few columns of a trained output matrix are far larger than the rest, and would take up each
    row's whole int8 range. So in int8 the mean row is subtracted and each column is divided by its
    standard deviation. The decoder's last norm multiplies by `column_scales` to make up for that.
    """

    def __init__(self, checkpoint: Checkpoint, target: Target) -> None:
        architecture = checkpoint.config.architecture
        self._stored = checkpoint.weights[architecture.output_name]
        self._scale = np.float32(architecture.output_scale)
        self._equalised = target.precision == "int8"

        size = architecture.target_vocabulary_size
        # [V, padded]. Banned tokens and the padding get -inf.
        self.bias = np.full(size + -size % VOCABULARY_BLOCK, -np.inf, np.float32)
        self.bias[:size] = checkpoint.weights["logits_bias"] if architecture.logits_bias else 0
        self.bias[list(checkpoint.config.tokens.banned)] = -np.inf
        self.allowed_tokens = np.flatnonzero(self.bias > -np.inf)

    @cached_property
    def _sample(self) -> NDArray[np.float32]:
        stride = -(-len(self.allowed_tokens) // SAMPLE_ROWS)
        return self._stored[self.allowed_tokens[::stride]].astype(np.float32, copy=False)

    @cached_property
    def _mean_row(self) -> NDArray[np.float32]:
        return self._sample.mean(axis=0)

    @cached_property
    def column_scales(self) -> NDArray[np.float32]:
        """[D]."""
        if not self._equalised:
            return np.ones(self._stored.shape[1], np.float32)
        spread = self._sample.std(axis=0)
        return np.where(spread > 0, spread, np.float32(1))

    def rows(self, tokens: NDArray[np.int64]) -> NDArray[np.float32]:
        """[len(tokens), D]. The padding repeats the last token's row, which its bias hides."""
        rows = self._stored.take(tokens, axis=0, mode="clip").astype(np.float32, copy=False)
        if self._equalised:
            rows -= self._mean_row
        rows *= self._scale / self.column_scales
        return rows

    def weight(self, tokens: NDArray[np.int64] | None = None) -> LazyMatrix:
        """The rows of those tokens, or of all."""
        chosen = np.arange(len(self.bias)) if tokens is None else tokens
        return LazyMatrix(len(chosen), lambda part: self.rows(chosen[part]))
