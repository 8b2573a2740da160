"""The sizes of the batches on the CPU."""

from math import prod

from tsuyaku.engine.runner import Lane
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS

CACHED_WEIGHTS = 2**24  # a decoder with fewer stays in the processor's cache
MAX_COPIED_WEIGHTS = 2**28  # a second copy of a larger decoder would cost too much memory


def decoder_weights(architecture: Architecture) -> int:
    shapes = architecture.weight_shapes()
    names = [name for name in shapes if name.startswith("decoder.")] + [architecture.output_name]
    return sum(prod(shapes[name]) for name in names)


def gains_from_spare_core(architecture: Architecture) -> bool:
    return CACHED_WEIGHTS <= decoder_weights(architecture) < MAX_COPIED_WEIGHTS


def cpu_lanes(architecture: Architecture) -> tuple[Lane, ...]:
    # A small model's steps are so short that it takes more sentences to repay their fixed cost.
    scale = 1 if decoder_weights(architecture) >= CACHED_WEIGHTS else 2
    # Sentences that start together and drain together need the narrowest KV caches. An SSRU has
    # none, so its batches are kept full instead, and can be smaller.
    refill_at, tokens = (3 / 4, 2048) if architecture.is_recurrent else (0, 3072)
    return (
        # Forced targets, of small requests and of large ones.
        Lane(4, source_tokens=96, beam_size=1, refill_at=1, request_sentences=16, scores=True),
        Lane(32, source_tokens=96, beam_size=1, refill_at=0, bulk_tokens=256, scores=True),
        # Small requests run apart from large ones, whose steps take ten times as long.
        Lane(40, source_tokens=96, beam_size=6, refill_at=1, request_sentences=16),
        # A greedy search has half the rows and cache columns of a beam, so its batches are larger.
        Lane(192 * scale, 96, beam_size=1, refill_at=refill_at, bulk_tokens=tokens * scale),
        Lane(128 * scale, 96, beam_size=6, refill_at=refill_at, bulk_tokens=2048 * scale),
        Lane(16, MAX_SOURCE_TOKENS, MAX_BEAM_SIZE, refill_at=0, bulk_tokens=1280),
    )
