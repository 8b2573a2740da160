"""The training pairs as token ids on disk, mapped into memory and never read as a whole."""

import json
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tsuyaku_export.checkpoint import read_json, reading

TOKENS_FILE = "tokens.int32"  # each pair's source, then its target, both with EOS
OFFSETS_FILE = "offsets.int64"  # where each of those starts, and where the last one ends
SUMMARY_FILE = "summary.json"

EncodedPair = tuple[list[int], list[int]]


@dataclass
class Summary:
    draw_sizes: list[int] = field(default_factory=list)  # pairs in each version of the corpus
    source_tokens: int = 0
    target_tokens: int = 0
    longest_source: int = 0
    longest_target: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    forced_tokens: int = 0  # at the start of each target, which the model reads and never predicts


def write_dataset(
    draws: Iterable[tuple[Iterable[EncodedPair], Counter[str]]],
    folder: Path,
    forced_tokens: int = 0,
) -> Summary:
    """A draw is one augmented version of the corpus: its pairs, and the counts of those skipped."""
    summary = Summary(forced_tokens=forced_tokens)
    with (folder / TOKENS_FILE).open("wb") as tokens, (folder / OFFSETS_FILE).open("wb") as offsets:
        offsets.write(array("q", [0]))
        for pairs, skipped in draws:
            summary.draw_sizes.append(0)
            for source, target in pairs:
                summary.draw_sizes[-1] += 1
                summary.source_tokens += len(source)
                middle = summary.source_tokens + summary.target_tokens
                summary.target_tokens += len(target)
                summary.longest_source = max(summary.longest_source, len(source))
                summary.longest_target = max(summary.longest_target, len(target))
                tokens.write(array("i", source + target))
                offsets.write(array("q", [middle, middle + len(target)]))
            summary.skipped = dict(skipped)
    (folder / SUMMARY_FILE).write_text(json.dumps(asdict(summary), indent=2) + "\n")
    return summary


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.summary = summary = Summary(**read_json(folder / SUMMARY_FILE))
        with reading(folder / TOKENS_FILE) as path:
            size = summary.source_tokens + summary.target_tokens
            self.tokens = np.asarray(np.memmap(path, np.int32, "r", shape=size))
        with reading(folder / OFFSETS_FILE) as path:
            size = 2 * sum(summary.draw_sizes) + 1
            self.offsets = np.asarray(np.memmap(path, np.int64, "r", shape=size))

    def pairs_of_epoch(self, epoch: int) -> range:
        sizes = self.summary.draw_sizes
        draw = epoch % len(sizes)
        return range(sum(sizes[:draw]), sum(sizes[: draw + 1]))

    def lengths(self, pairs: NDArray[np.int64]) -> NDArray[np.int64]:
        """[pairs, 2]: of each source and target."""
        return np.diff(self.offsets[2 * pairs[:, None] + np.arange(3)])

    def __getitem__(self, pair: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        start, middle, end = self.offsets[2 * pair : 2 * pair + 3].tolist()
        return self.tokens[start:middle], self.tokens[middle:end]
