"""Shuffles the pairs, and packs several into each row of a batch.

Every batch has the same shape, so the step compiles once, and almost none of it is padding.
Unlike batches sorted by length, each is a random sample of the corpus.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsuyaku_training.data.dataset import Dataset, Summary
from tsuyaku_training.model.loss import IGNORED

POOL_PAIRS = 2048  # are shuffled and packed at a time
MIN_WIDTH, WIDTH_MULTIPLE = 32, 8


class Position(NamedTuple):
    """A place in the stream of rows, which the seed alone decides. A run resumes from one."""

    epoch: int = 0
    pool: int = 0
    row: int = 0


@dataclass(frozen=True)
class Row:
    pairs: list[int]
    target_tokens: int  # those that are scored
    epochs: float  # completed, once this row is trained on
    next_position: Position


class TrainingBatch(NamedTuple):
    source: Tensor  # [B, S]
    source_segments: Tensor
    target: Tensor  # [B, T], each sentence from its start token on
    target_segments: Tensor
    labels: Tensor  # [B, T], each sentence up to its EOS


def row_widths(summary: Summary) -> tuple[int, int]:
    """S and T: room for the longest pair, in about the proportion in which the sides fill up."""
    ratio = min(max(summary.source_tokens / summary.target_tokens, 0.5), 2)
    target = max(MIN_WIDTH, summary.longest_target, round(summary.longest_source / max(ratio, 1)))
    target = math.ceil(target / WIDTH_MULTIPLE) * WIDTH_MULTIPLE
    source = max(summary.longest_source, round(target * ratio))
    return math.ceil(source / WIDTH_MULTIPLE) * WIDTH_MULTIPLE, target


def pack(lengths: NDArray[np.int64], widths: tuple[int, int]) -> list[list[int]]:
    """Puts each pair of `lengths` [pairs, 2] into a row, and returns the rows.

    A row takes pairs in their order while it has room for several, then the largest that fit.
    """
    sources, targets = lengths.T.astype(np.int16, order="C")
    sizes = sources + targets  # 0 once a pair is placed
    room_for_two = 2 * sizes.mean()
    rows = []
    for first in range(len(sizes)):
        if not sizes[first]:
            continue
        row, pair, (source_room, target_room) = [], first, widths
        while True:
            row.append(pair)
            sizes[pair] = 0
            source_room -= int(sources[pair])
            target_room -= int(targets[pair])
            fitting = sizes * ((sources <= source_room) & (targets <= target_room))
            takes_first = source_room + target_room > room_for_two
            pair = int((fitting > 0 if takes_first else fitting).argmax())
            if not fitting[pair]:
                break
        rows.append(row)
    return rows


def shuffled_pool(pairs: range, pool: int, pools: int, seed: Sequence[int]) -> NDArray[np.int64]:
    """One part of a permutation of `pairs` that takes no memory: i → (a · i + b) mod n."""
    generator, count = np.random.default_rng(seed), len(pairs)
    offset = int(generator.integers(count))
    while math.gcd(stride := int(generator.integers(1, count + 1)), count) != 1:
        pass
    places = np.arange(pool, count, pools)
    return pairs.start + (places * stride + offset) % count


class Batcher:
    def __init__(self, dataset: Dataset, start_token: int, seed: int) -> None:
        self.dataset, self.start_token, self.seed = dataset, start_token, seed
        self.forced_tokens = dataset.summary.forced_tokens
        self.widths = row_widths(dataset.summary)

    def rows(self, start: Position) -> Iterator[Row]:
        epoch, pool, first_row = start
        while True:
            pairs = self.dataset.pairs_of_epoch(epoch)
            pools = math.ceil(len(pairs) / POOL_PAIRS)
            generator = np.random.default_rng([self.seed, epoch, pool + 1])
            chosen = generator.permutation(shuffled_pool(pairs, pool, pools, [self.seed, epoch]))
            lengths = self.dataset.lengths(chosen)
            rows = pack(lengths, self.widths)
            generator.shuffle(rows)
            for done, row in enumerate(rows[first_row:], start=first_row + 1):
                epochs = epoch + (pool + done / len(rows)) / pools
                tokens = int(lengths[row, 1].sum()) - self.forced_tokens * len(row)
                yield Row(chosen[row].tolist(), tokens, epochs, Position(epoch, pool, done))
            epoch, pool, first_row = epoch + (pool + 1) // pools, (pool + 1) % pools, 0

    def batch(self, rows: Sequence[Row], device: torch.device) -> TrainingBatch:
        source, source_segments = np.zeros((2, len(rows), self.widths[0]), np.int64)
        target, target_segments = np.zeros((2, len(rows), self.widths[1]), np.int64)
        labels = np.full_like(target, IGNORED)
        for index, row in enumerate(rows):
            in_source = in_target = slice(0, 0)
            for segment, pair in enumerate(row.pairs, start=1):
                source_ids, target_ids = self.dataset[pair]
                in_source = slice(in_source.stop, in_source.stop + len(source_ids))
                in_target = slice(in_target.stop, in_target.stop + len(target_ids))
                source[index, in_source], source_segments[index, in_source] = source_ids, segment
                labels[index, in_target], target_segments[index, in_target] = target_ids, segment
                target[index, in_target] = [self.start_token, *target_ids[:-1].tolist()]
                labels[index, in_target][: self.forced_tokens] = IGNORED
        arrays = (source, source_segments, target, target_segments, labels)
        return TrainingBatch(
            *(torch.from_numpy(each).to(device, non_blocking=True) for each in arrays)
        )
