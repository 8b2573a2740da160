"""The sizes of the batches on a GPU, and the memory that they take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from tsuyaku.engine.runner import Lane
from tsuyaku_export.architecture import Architecture
from tsuyaku_export.checkpoint import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS

MEBIBYTE = 2**20

# A larger model's steps are so long that a second copy of its weights is better spent on slots.
MAX_WEIGHTS_OF_TWO_WORKERS = 2**30

# The beams, source tokens and least beam size of each lane. There is one for each length, since a
# slot has room for its lane's longest search. The last two also take beams wider than the default.
LANE_SHAPES = ((1024, 32, 1), (512, 64, 1), (256, 128, 8), (64, MAX_SOURCE_TOKENS, MAX_BEAM_SIZE))
LANE_SCALES = 64  # lanes shrink in steps of one part in this many
MIN_USEFUL_SLOTS = 32

ENCODER_TOKENS = 2048  # the most of one run
KEY_ALIGNMENT = 8  # fused attention needs a multiple of this many keys
LIBRARY_BYTES = 192 * MEBIBYTE  # allowed for a worker's cuBLAS handles and captured graphs


def cache_columns(lane: Lane) -> int:
    return ceil(lane.beam_size * lane.target_tokens / KEY_ALIGNMENT) * KEY_ALIGNMENT


def encoder_batch(lane: Lane, slots: int) -> int:
    return min(slots, max(1, ENCODER_TOKENS // lane.source_tokens))


def workers_per_gpu(architecture: Architecture) -> int:
    """With two, one does its share of the host's work while the other waits for the GPU."""
    return 2 if architecture.weight_count <= MAX_WEIGHTS_OF_TWO_WORKERS else 1


def full_lanes(default_beam_size: int) -> list[Lane]:
    """Each of them takes searches of the default beam, so none is allocated in vain."""
    lanes = []
    for beams, source_tokens, least_beam_size in LANE_SHAPES:
        beam_size = max(default_beam_size, least_beam_size)
        lanes.append(Lane(beams // beam_size, source_tokens, beam_size, refill_at=7 / 8))
    return lanes


def shrinking_lanes(default_beam_size: int) -> Iterator[list[Lane]]:
    """From the full lanes down to one slot each."""
    lanes = full_lanes(default_beam_size)
    for parts in range(LANE_SCALES, -1, -1):
        yield [replace(lane, slots=max(1, lane.slots * parts // LANE_SCALES)) for lane in lanes]


def is_tiny(lanes: Sequence[Lane]) -> bool:
    """Whether even short sentences would run in batches that leave most of a GPU idle."""
    return lanes[0].slots < MIN_USEFUL_SLOTS


def weight_bytes(architecture: Architecture, precision: str) -> int:
    # Tied or not, the graphs hold the target's embedding and the output projection apart.
    copies = architecture.tie_embeddings + architecture.tie_output
    table = architecture.target_vocabulary_size * architecture.model_size
    return (architecture.weight_count + copies * table) * _value_bytes(precision)


def needed_bytes(architecture: Architecture, precision: str, lanes: Sequence[Lane]) -> int:
    """An upper estimate for one GPU, with every lane of every worker at its full size."""
    lane_bytes = sum(_lane_bytes(architecture, _value_bytes(precision), lane) for lane in lanes)
    worker_bytes = LIBRARY_BYTES + weight_bytes(architecture, precision) + lane_bytes
    return workers_per_gpu(architecture) * worker_bytes


def _value_bytes(precision: str) -> int:
    return 4 if precision == "fp32" else 2


def _lane_bytes(architecture: Architecture, value_bytes: int, lane: Lane) -> int:
    """Its KV caches and its graphs' scratch memory, as if no other lane reused the latter."""
    width = architecture.heads * architecture.head_size
    # An SSRU's cell takes less than one column of keys and values.
    columns = lane.beam_size if architecture.is_recurrent else cache_columns(lane)
    beams = lane.slots * lane.beam_size
    cached_tokens = lane.slots * columns + (lane.slots + 1) * lane.source_tokens
    caches = 2 * architecture.decoder_layers * width * cached_tokens
    masks = (4 + 2 * architecture.heads) * beams * columns

    tokens = encoder_batch(lane, lane.slots) * lane.source_tokens
    activations = (tokens + beams) * (4 * architecture.feed_forward_size + 16 * width)
    activations += 3 * tokens * lane.source_tokens * architecture.heads
    activations += lane.slots * lane.source_tokens * width  # the alignment layer's transposed keys
    logits = beams * architecture.target_vocabulary_size  # which exist 3.5 times over, in fp32
    return (caches + masks + activations) * value_bytes + 14 * logits
