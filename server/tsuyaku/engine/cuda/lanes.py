"""The sizes of the batches on a GPU, and the memory that they take."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, prod

from tsuyaku.engine.runner import Lane
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS

MEBIBYTE = 2**20

# While one worker waits for the GPU, the other does its share of the host's work.
WORKERS_PER_GPU = 2

# One lane for each length bucket, since a slot has room for its lane's longest search.
FULL_LANES = (
    Lane(slots=256, source_tokens=32, beam_size=4, refill_at=3 / 4),
    Lane(slots=128, source_tokens=64, beam_size=4, refill_at=3 / 4),
    Lane(slots=32, source_tokens=128, beam_size=8, refill_at=3 / 4),
    Lane(slots=4, source_tokens=MAX_SOURCE_TOKENS, beam_size=MAX_BEAM_SIZE, refill_at=3 / 4),
)
LANE_SCALES = 64  # lanes shrink in steps of one part in this many

ENCODER_TOKENS = 2048  # the most of one run
KEY_ALIGNMENT = 8  # fused attention needs a multiple of this many keys
LIBRARY_BYTES = 192 * MEBIBYTE  # allowed for a worker's cuBLAS handles and captured graphs


def cache_columns(lane: Lane) -> int:
    return ceil(lane.beam_size * lane.target_tokens / KEY_ALIGNMENT) * KEY_ALIGNMENT


def encoder_batch(lane: Lane, slots: int) -> int:
    return min(slots, max(1, ENCODER_TOKENS // lane.source_tokens))


def fit_lanes(architecture: Architecture, precision: str, memory_bytes: int) -> list[Lane]:
    """The largest lanes that stay within that much of one GPU's memory, or else the smallest."""
    for parts in range(LANE_SCALES, -1, -1):
        lanes = [
            replace(lane, slots=max(1, lane.slots * parts // LANE_SCALES)) for lane in FULL_LANES
        ]
        if needed_bytes(architecture, precision, lanes) <= memory_bytes:
            break
    return lanes


def needed_bytes(architecture: Architecture, precision: str, lanes: Sequence[Lane]) -> int:
    """An upper estimate for one GPU, with every lane of every worker at its full size."""
    value_bytes = 4 if precision == "fp32" else 2
    weights = sum(map(prod, architecture.weight_shapes().values()))
    # Tied or not, the graphs hold the target's embedding and the output projection apart.
    weights += 2 * architecture.target_vocabulary_size * architecture.model_size
    lane_bytes = sum(_lane_bytes(architecture, value_bytes, lane) for lane in lanes)
    return WORKERS_PER_GPU * (LIBRARY_BYTES + weights * value_bytes + lane_bytes)


def _lane_bytes(architecture: Architecture, value_bytes: int, lane: Lane) -> int:
    """Its KV caches and its graphs' scratch memory, as if no other lane reused the latter."""
    width = architecture.heads * architecture.head_size
    columns, beams = cache_columns(lane), lane.slots * lane.beam_size
    cached_tokens = lane.slots * columns + (lane.slots + 1) * lane.source_tokens
    caches = 2 * architecture.decoder_layers * width * cached_tokens
    masks = (4 + 2 * architecture.heads) * beams * columns

    tokens = encoder_batch(lane, lane.slots) * lane.source_tokens
    activations = (tokens + beams) * (4 * architecture.feed_forward_size + 16 * width)
    activations += 3 * tokens * lane.source_tokens * architecture.heads
    activations += lane.slots * lane.source_tokens * width  # the alignment layer's transposed keys
    logits = beams * architecture.target_vocabulary_size  # which exist 3.5 times over, in fp32
    return (caches + masks + activations) * value_bytes + 14 * logits
