"""The interface between the search and a device: lanes, and the input and output of a step."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from tsuyaku.engine.jobs import Flags, Floats, ForcedTarget, Integers, Job
from tsuyaku_export.checkpoint import target_limit


@dataclass(frozen=True)
class Lane:
    """The bounds of one batch. Long or wide searches run apart, so as not to pad the others."""

    slots: int
    source_tokens: int
    beam_size: int
    # Large requests add sentences once theirs have drained to this share of what fits.
    refill_at: float
    # They add no more than hold this many source tokens, which bounds the memory of the caches.
    bulk_tokens: int = sys.maxsize
    request_sentences: int = sys.maxsize  # the largest request that may use this lane
    scores: bool = False  # takes only forced targets, a batch in one step of a ScoringRunner

    @property
    def target_tokens(self) -> int:
        return target_limit(self.source_tokens)

    @property
    def is_for_bulk(self) -> bool:
        return self.request_sentences == sys.maxsize

    def accepts(self, job: Job) -> bool:
        return (
            (not self.scores or isinstance(job.guide, ForcedTarget))
            and len(job.source) <= self.source_tokens
            and job.options.beam_size <= self.beam_size
            and job.decoder_positions <= self.target_tokens
        )


@dataclass(frozen=True)
class Beams:
    """One step's input. A sentence's live beams come first."""

    tokens: Integers  # [B, K], the latest of each beam
    parents: Integers  # [B, K], the beam of the step before that each continues
    live: Flags  # [B, K]
    positions: Integers  # [B]
    candidate_count: int  # N
    wanted_tokens: Integers  # [B, K, W], where W may be 0
    attention: bool  # whether anything will read Candidates.attention
    screened: Flags | None = None  # [B], where a screened output layer is exact enough


@dataclass(frozen=True)
class Candidates:
    """One step's output. What it holds for a beam that is not live is arbitrary."""

    tokens: Integers  # [B, K, N], likeliest first
    log_probabilities: Floats  # [B, K, N]
    wanted_log_probabilities: Floats  # [B, K, W]
    attention: Floats | None  # [B, K, S]
    overflowed: Sequence[int] = ()  # the sentences whose results were NaN, and are now arbitrary


class Runner(Protocol):
    """Holds a batch of sentences, with their caches."""

    def admit(self, sources: Sequence[Sequence[int]]) -> None:
        """Encodes the sources and appends them to the batch."""

    def step(self, beams: Beams) -> Candidates:
        """Decodes one token for every live beam."""

    def keep(self, sentences: Integers) -> None:
        """Drops all but those sentences, in that order. Only those past the new end move."""

    def reset(self) -> None:
        """Drops everything, whatever state a failure has left it in."""

    def trim(self) -> None:
        """May give back memory. Its worker calls it when the lane runs out of work."""

    def close(self) -> None:
        """Frees its memory. Its own worker calls it, as that stops."""


@runtime_checkable
class ScoringRunner(Runner, Protocol):
    def score(self, sources: Sequence[Sequence[int]], sequences: Sequence[Sequence[int]]) -> Floats:
        """[B, T]: the log-probability of each token of a sequence but its first, given those
        before it. The batch must be empty."""
